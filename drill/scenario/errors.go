package scenario

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"mockryx/internal/nearmiss"
)

// An Error is one fault in a scenario file.
type Error struct {
	At      Position
	Message string
	Hint    string

	line  string // the source line
	width int    // how much of it to underline
}

func (e *Error) Error() string {
	head := printable(e.At.String() + ": " + e.Message)
	if e.line == "" {
		if e.Hint != "" {
			head += "; " + printable(e.Hint)
		}
		return head
	}
	// Minified JSON is one long line: show the part around the fault. Secrets are
	// looked for in a wider part, since their key may stand outside what is shown.
	line, column := around([]rune(e.line), e.At.Column-1, 4000)
	line, column = around([]rune(printable(withoutSecrets(string(line)))), column, 60)

	number := fmt.Sprint(e.At.Line)
	carets := strings.Repeat(" ", column) + strings.Repeat("^", max(min(e.width, len(line)-column), 1))
	return fmt.Sprintf("%s\n  %s | %s\n  %*s | %s", head, number, string(line), len(number), "",
		strings.TrimRight(carets+" "+printable(e.Hint), " "))
}

// around returns the text within reach of a column, and that column in it.
func around(line []rune, column, reach int) ([]rune, int) {
	column = min(max(column, 0), len(line))
	start := max(column-reach, 0)
	return line[start:min(start+2*reach, len(line))], column - start
}

var secretValue = regexp.MustCompile(`(?i)((?:token|secret|password|api[-_]?key|fuse-key|authorization|cookie)["']?: +["']?)([^$,}"'][^,}"']*)`)

// withoutSecrets stars out the values of keys that are named like secrets, column for column.
func withoutSecrets(line string) string {
	return secretValue.ReplaceAllStringFunc(line, func(pair string) string {
		parts := secretValue.FindStringSubmatch(pair)
		return parts[1] + strings.Repeat("*", utf8.RuneCountInString(parts[2]))
	})
}

// printable keeps a file's control characters off the terminal, column for column.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s)
}

// Errors is every fault of a load, in file order.
type Errors []*Error

func (list Errors) Error() string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = e.Error()
	}
	return strings.Join(texts, "\n")
}

func nearest(word string, choices []string) (string, bool) { return nearmiss.Nearest(word, choices) }

// suggest names the one near choice, or else all of them.
func suggest(word string, choices []string) string {
	if choice, ok := nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	if len(choices) == 0 {
		return ""
	}
	return "use one of: " + strings.Join(choices, ", ")
}
