package redact

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	secretValue = regexp.MustCompile(`(?i)((?:` + secretMemberName + `)["']?: *["']?)([^$,}"' ][^,}"']*)`)
	// yamlWord is a key, or else any other run of text between YAML's own marks.
	yamlWord = regexp.MustCompile(`(^ *(?:- +)+|"?[\w.$<-]+"?:(?: |$))|([^\s{}\[\],]+)`)
)

// NamedValues stars out, in a line of YAML or JSON, the values of keys that are named like secrets.
// Every column stays where it was.
func NamedValues(line string) string { return starOut(secretValue, line) }

// AllValues is [NamedValues] for a line in which any value may be a secret.
func AllValues(line string) string { return starOut(yamlWord, line) }

// starOut keeps the first group of each match, and hides the second.
func starOut(pattern *regexp.Regexp, line string) string {
	var out strings.Builder
	end := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(line, -1) {
		if from, to := at[4], at[5]; from >= 0 {
			out.WriteString(line[end:from] + strings.Repeat("*", utf8.RuneCountInString(line[from:to])))
			end = to
		}
	}
	return out.String() + line[end:]
}
