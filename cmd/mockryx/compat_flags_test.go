//go:build compat && unix

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	helpCommand = regexp.MustCompile(`(?m)^  (\S+)`)
	helpFlag    = regexp.MustCompile(`(?m)^  (?:-(\w), |    )--(\S+)((?: \S+)*)  .*$`)
	// A default that is told in prose is help text, and may be reworded.
	helpDefault = regexp.MustCompile(`\(default (".*"|\S+)\)$`)
)

// A flagShape is what a caller can rely on.
type flagShape struct {
	Shorthand, Default string
	TakesValue         bool
}

// readHelp returns the subcommands and the flags that a command's help lists.
func readHelp(t *testing.T, program starter, command []string) (subcommands []string, flags map[string]flagShape) {
	t.Helper()
	help := program(t, append([]string{"help"}, command...)...).exits(0).stdout.String()
	_, list, _ := strings.Cut(help, "\nAvailable Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for _, match := range helpCommand.FindAllStringSubmatch(list, -1) {
		subcommands = append(subcommands, match[1])
	}
	_, list, _ = strings.Cut(help, "\nFlags:") // with the global flags, if any
	flags = map[string]flagShape{}
	for _, match := range helpFlag.FindAllStringSubmatch(list, -1) {
		// "[=" marks an optional value, which is not taken from the next argument.
		shape := flagShape{Shorthand: match[1], TakesValue: match[3] != "" && !strings.Contains(match[3], "[=")}
		if value := helpDefault.FindStringSubmatch(match[0]); value != nil {
			shape.Default = strings.Trim(value[1], `"`)
		}
		flags[match[2]] = shape
	}
	if len(flags) == 0 || len(flags) != strings.Count(list, "\n  -")+strings.Count(list, "\n      --") {
		t.Fatalf("cannot read every flag in the help of %q:\n%s", command, help)
	}
	return subcommands, flags
}

func (old release) checkFlags(t *testing.T) { old.checkCommand(t, nil) }

// checkCommand checks a command's flags, and then its subcommands.
func (old release) checkCommand(t *testing.T, command []string) {
	name := strings.Join(append([]string{"mockryx"}, command...), " ")
	oldCommands, oldFlags := readHelp(t, old.start, command)
	commands, flags := readHelp(t, start, command)
	for flag, want := range oldFlags {
		got, exists := flags[flag]
		what := name + " --" + flag
		if !exists {
			wantSame(t, what, "a flag", "gone")
			continue
		}
		wantSame(t, what+": default", want.Default, got.Default)
		wantSame(t, what+": takes a value", fmt.Sprint(want.TakesValue), fmt.Sprint(got.TakesValue))
		if want.Shorthand != "" { // a new one breaks no caller
			wantSame(t, what+": shorthand", want.Shorthand, got.Shorthand)
		}
	}
	for _, subcommand := range oldCommands {
		if slices.Contains(commands, subcommand) {
			old.checkCommand(t, append(slices.Clone(command), subcommand))
		} else {
			wantSame(t, name+" "+subcommand, "a command", "gone")
		}
	}
}
