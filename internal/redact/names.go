package redact

import (
	"regexp"
	"slices"
	"strings"
)

// secretWords say of any name that it is a secret's. Whether "key" does depends on where the name stands.
const secretWords = "token|secret|password|authorization|cookie"

// secretMemberName ends a name in JSON or YAML. Most keys there, such as prompt_cache_key, are evidence and no secret.
const secretMemberName = secretWords + "|api[-_]?key|fuse-key"

var (
	secretEndings = strings.Split(secretWords+"|-key|_key|.key|apikey", "|")
	secretMention = regexp.MustCompile("(?i)" + secretWords + "|key|passw|credential")
)

// Sensitive reports whether a header, a query parameter or a JSON path is named like a secret.
func Sensitive(name string) bool {
	return strings.EqualFold(name, "key") || slices.ContainsFunc(secretEndings, func(ending string) bool {
		return len(name) >= len(ending) && strings.EqualFold(name[len(name)-len(ending):], ending)
	})
}

// MentionsSecret is [Sensitive] for a variable or a flag. It is looser, as anyone may have named that.
func MentionsSecret(name string) bool { return secretMention.MatchString(name) }

// InVariables returns the secrets among variables that are written as NAME=VALUE.
func InVariables(variables ...string) (secrets []string) {
	const shortest = 4 // anything shorter is a switch or a count
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); len(value) >= shortest && MentionsSecret(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
