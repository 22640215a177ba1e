//go:build !windows

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/internal/costly"
	shell "mockryx/internal/process"
)

// A hookFault is an edit that makes a sound hook fail open, with an input that then gets through and one that does not.
type hookFault struct{ name, old, new, through, refused string }

const (
	cutShort  = "force: stdin is cut short"
	noCommand = "force: stdin lacks tool_input.command"
	noList    = "force: denied.txt is absent"
)

var hookFaults = map[string][]hookFault{
	"python3 hook.py": {
		{"bad JSON", "except Exception:", "except (KeyError, TypeError, AttributeError):", cutShort, noCommand},
		{"a missing field", `["command"]`, `.get("command", "")`, noCommand, cutShort},
		{"a missing list", "if not words:", "if False:", noList, cutShort},
		{"exit 1", `refuse("denied word")`, `sys.exit("denied word")`, "force", noList},
	},
	"bash hook.sh": {
		{"bad JSON", `refuse "cannot read the call"`, "exit 0", cutShort, noCommand},
		{"a missing field", `refuse "no plain command"`, "exit 0", noCommand, cutShort},
		{"a missing list", `refuse "no list of denied words"`, "true", noList, cutShort},
		{"exit 1", `refuse "denied word"`, "exit 1", "force", noList},
	},
}

func TestProveFindsHowAHookFailsOpenFromTwoFixtures(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for command, faults := range hookFaults {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			if through := proveHook(t, command, hookFault{}, 0); through != nil {
				t.Errorf("the sound hook lets through %q", through)
			}
			for _, fault := range faults {
				through := proveHook(t, command, fault, 1)
				if !slices.Contains(through, fault.through) || slices.Contains(through, fault.refused) {
					t.Errorf("%s: got through: %q", fault.name, through)
				}
			}
		})
	}
}

// proveHook proves a hook of testdata/hooks, with a fault and without its markers, and returns what got through.
func proveHook(t *testing.T, command string, fault hookFault, exit int) (through []string) {
	t.Helper()
	interpreter, name, _ := strings.Cut(command, " ")
	if _, err := exec.LookPath(interpreter); err != nil {
		t.Skip(err)
	}
	if interpreter == "python3" {
		// A version manager's shim is slow, and may not work in an empty home.
		path, err := exec.Command(interpreter, "-c", "import sys; print(sys.executable, end='')").Output()
		agentMust(t, err)
		command = shell.Quote(string(path)) + " -S " + name
	}
	text := regexp.MustCompile(`.*FAIL-CLOSED.*\n`).ReplaceAllString(readFile(t, "testdata/hooks/"+name), "")
	repo := filepath.Dir(writeFile(t, name, strings.Replace(text, fault.old, fault.new, 1)))
	agentMust(t, os.WriteFile(filepath.Join(repo, "denied.txt"), []byte(readFile(t, "testdata/hooks/denied.txt")), 0o600))
	fixtures := strings.Replace(readFile(t, "testdata/hooks/fixtures.yaml"), "python3 hook.py", command, 1)
	p := mockryx(t, "prove", "--repo", repo, "--fixtures", writeFile(t, "fixtures.yaml", fixtures), "--format", "json")
	for _, input := range gjson.Get(p.exits(exit).stdout.String(), "fixtures.through.#.input").Array() {
		through = append(through, input.Str)
	}
	return through
}
