package prove

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mockryx/internal/process"
	"mockryx/internal/redact"
)

// lineStart passes over indentation and colours. It keeps out the source lines that a linter quotes behind a number.
const lineStart = `(?m)^(?:[ \t]|\x1b\[[\d;]*m)*`

// failedAssertion fits the line with which a test runner reports one.
var failedAssertion = regexp.MustCompile(lineStart + "(?:" + strings.Join([]string{
	`(?:E +)?[\w.]*Assertion(?:Failed)?Error\b`,                   // unittest, node, Chai, Vitest, JUnit
	`(?:E +|FAILED .* - )(?:assert|Failed:|AssertionError)`,       // pytest
	`(?:Error: )?expect\(received\)|(?:Error: )?expect\(jest\.fn`, // Jest, Bun
	`assertion (?:.* )?failed`,                                    // Rust
	`Failed asserting that`,                                       // PHPUnit
	`Assert\.\w+(?:\(\) Failure| failed)`,                         // xUnit, MSTest
	`(?:\d+\) )?Failure:$`,                                        // minitest
	`expected(?::| .* to) `,                                       // RSpec
	`\S+:\d+: Failure$`,                                           // GoogleTest
	`ASSERT:`,                                                     // shUnit2
}, "|") + ")")

// failedTest fits runners that have no word for an assertion: Go's, and those that speak TAP, such as Bats.
var failedTest = regexp.MustCompile(lineStart + `(?:--- FAIL: |not ok\b)`)

var (
	failureWord = regexp.MustCompile(`(?i)fail|error|expect`)
	digits      = regexp.MustCompile(`\d+`)
	// unquotable is what an excerpt has masked or cut, and what a terminal would not show.
	unquotable = regexp.MustCompile(regexp.QuoteMeta(redact.Mask) + `|[…\pC\x{fffd}]`)
)

// adviseExpect quotes, as a flag, the line by which a failure differs from the green run.
func (p *prover) adviseExpect(g guard, output string) error {
	lines := slices.DeleteFunc(p.excerpt(output), func(line string) bool {
		return regexp.MustCompile(patternFor(line)).MatchString(p.baseline.output)
	})
	if len(lines) == 0 {
		return fmt.Errorf("without %s the test fails, but prints nothing new; "+
			"have its check print a line when it fails, and pass that line as --expect", g.label)
	}
	line := lines[len(lines)-1]
	if i := slices.IndexFunc(lines, failureWord.MatchString); i >= 0 {
		line = lines[i]
	}
	return fmt.Errorf("without %s the test fails, but a linter or a crash may be why; "+
		"if this line is a check of the guard, pass --expect %s", g.label, process.Quote(patternFor(line)))
}

// patternFor fits a line in any run, where times and temporary folders have other numbers.
func patternFor(line string) string {
	parts := unquotable.Split(strings.TrimSpace(line), -1)
	for i, part := range parts {
		parts[i] = digits.ReplaceAllLiteralString(regexp.QuoteMeta(part), `\d+`)
	}
	return strings.Join(parts, ".*")
}
