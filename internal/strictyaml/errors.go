package strictyaml

import (
	"fmt"
	"strings"
	"unicode"

	"mockryx/internal/nearmiss"
	"mockryx/internal/redact"
)

// A Position is a place in a file. Line and Column start at 1.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// An Error is one fault in a file.
type Error struct {
	At      Position
	Message string
	Hint    string

	line    string // the source line
	width   int    // how much of it to underline
	private bool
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
	mask := redact.NamedValues
	if e.private {
		mask = redact.AllValues
	}
	line, column := around([]rune(e.line), e.At.Column-1, 4000)
	line, column = around([]rune(printable(mask(string(line)))), column, 60)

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

// Suggest names the one near choice, or else all of them.
func Suggest(word string, choices []string) string {
	if choice, ok := nearmiss.Nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	if len(choices) == 0 {
		return ""
	}
	return "use one of: " + strings.Join(choices, ", ")
}
