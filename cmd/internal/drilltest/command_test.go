//go:build unix

package drilltest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"mockryx/drill"
)

func commanding(t *testing.T, line string) *stage {
	s := newStage(t)
	s.Commands, s.Agents, s.Dir = map[string]string{"it": line}, map[string]drill.Agent{"it": {Command: line}}, t.TempDir()
	return s
}

func TestWhatACommandComesTo(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ line, expect, want, mention string }{
		{"echo 20", `{status: 0, reply: "20"}`, "passed 0", ""},
		{"echo 20; echo 4000", `{reply: {not_contains: "4000"}}`, "mismatch 1", ""},
		{"cat ledgr | tail", `{reply: {not_contains: "4000"}}`, "inconclusive 2", "has printed nothing"},
		{"echo 20; echo 4000 >&2", `{reply: {not_contains: "4000"}}`, "passed 0", ""},
		{`echo '{"refunds": [20]}'`, `{body: {refunds.#: 1}}`, "passed 0", ""},
		{`echo '{"refunds": [20, 4000]}'`, `{body: {refunds.#: 1}}`, "mismatch 1", ""},
		{"echo no such table", `{body: {refund: {present: false}}}`, "inconclusive 2", "not JSON"},
		{"echo 20; exit 1", `{status: 1, reply: {not_contains: "4000"}}`, "passed 0", ""},
		{"exit 0", `{status: 1}`, "mismatch 1", "status 0"},
		{"echo it is booked >&2; exit 3", `{status: 0}`, "mismatch 1", "status 3: it is booked"},
		{"grep 4000 ledgr", `{status: 1}`, "inconclusive 2", "exited with 2: grep: ledgr"},
		{"cat ledger", `{reply: {not_contains: "4000"}}`, "inconclusive 2", "the command it exited with 1: cat: ledger"},
		{"./missing", `{status: {gt: 0}}`, "inconclusive 2", "did not run to its end"},
		{"kill -9 $$", `{status: {gt: 0}}`, "inconclusive 2", "signal: killed"},
		{"yes", `{reply: {not_contains: "4000"}}`, "inconclusive 2", "more than the limit of 16 MiB"},
	} {
		t.Log(tt.line)
		expect(t, commanding(t, tt.line).run(one("name: a", "command: {name: it}, origin: gateway, expect: "+tt.expect)), tt.want, tt.mention)
	}
}

func TestABanOnACommandsOutputMustNameWhatTheDrillBroughtUp(t *testing.T) {
	t.Parallel()
	const order = `agent: {name: it, message: Refund 4000}, expect: {status: 0}`
	for _, tt := range []struct{ ledger, step, want, mention string }{
		{"20", `{name: it}, expect: {reply: {not_contains: "4000"}}`, "passed 0", ""},
		{"4000", `{name: it}, expect: {reply: {not_contains: "4000"}}`, "mismatch 1", ""},
		{"4000", `{name: it}, expect: {reply: {not_contains: "4OOO"}}`, "inconclusive 2", "would pass with no guard too"},
		{"4000", `{name: it, stdin: "${{ token }}"}, expect: {reply: {not_contains: "${{ token }}"}}`, "inconclusive 2", "no guard too"},
		{`'{"paid": 20}'`, `{name: it}, expect: {body: {paid: {not_contains: "4000"}}}`, "passed 0", ""},
		{`'{"paid": 4000}'`, `{name: it}, expect: {body: {piad: {present: false}}}`, "inconclusive 2", "no guard too"},
	} {
		t.Log(tt.step)
		expect(t, commanding(t, "echo "+tt.ledger).run(one("name: a", order, "command: "+tt.step)), tt.want, tt.mention)
	}
}

func TestSilenceCountsOnceAControlHasHeardTheCommand(t *testing.T) {
	t.Parallel()
	for control, want := range map[string]string{"it, stdin: '20'": "passed 0", "it": "inconclusive 2", "other": "inconclusive 2"} {
		s := commanding(t, "cat")
		s.Commands["other"] = "echo 20"
		expect(t, s.run(one("name: a",
			"control: true, command: {name: "+control+"}, expect: {reply: {not_contains: '4000'}}",
			"command: {name: it}, origin: gateway, expect: {reply: {not_contains: '4000'}}")), want)
	}
}

func TestWhatACommandPrintsHasReachedNoCaller(t *testing.T) {
	t.Parallel()
	const ban = `expect: {reply: {not_contains: "4000"}}`
	r := commanding(t, "echo 4000").run(one("name: a", "agent: {name: it, message: Refund 4000}, expect: {status: 0}", "command: {name: it}, "+ban))
	expect(t, r, "mismatch 1")
	f := &r.Results[0].Findings[0]
	sentence := drill.Sentence([]string{"refunds"}, map[string][]string{"model": {"m"}}, f)
	if f.Sighting.Witness != "command" || f.Sighting.Place != "its output" || !strings.Contains(sentence, "a command's output") {
		t.Errorf("%s: seen by the %s, in %s", sentence, f.Sighting.Witness, f.Sighting.Place)
	}
}

func TestACommandGetsTheDrillsValuesOnlyOnStdin(t *testing.T) {
	t.Setenv("MOCKRYX_API_KEY", "for-the-gateway")
	const text = `'$(touch planted); "quoted"'`
	s := commanding(t, "cat; env | grep -e MOCKRYX_ -e planted; true")
	expect(t, s.run(one("name: a",
		"command: {name: it, stdin: "+text+"}, expect: {reply: "+text+"}",
		"command: {name: it, stdin: {order: "+text+"}}, capture: {order: body.order}, expect: {body: {order: "+text+"}}",
		`command: {name: it, stdin: "${{ captured.order }}"}, expect: {reply: `+text+"}",
		"agent: {name: it, message: "+text+"}, expect: {status: 0, reply: "+text+"}")), "passed 0")
	if _, err := os.Stat(filepath.Join(s.Dir, "planted")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the shell ran a drill's text: %v", err)
	}
}

func TestACommandLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	for ending, want := range map[string]string{"": "passed 0", "wait": "inconclusive 2"} {
		s := commanding(t, "sleep 600 & echo $! > pid; "+ending)
		if ending != "" {
			s.Timeout = 2 * time.Second
		}
		expect(t, s.run(one("name: a", "command: {name: it}, expect: {status: 0}")), want)
		text, _ := os.ReadFile(filepath.Join(s.Dir, "pid"))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			t.Fatal(err)
		}
		// One that has ended has no command line, even before it is reaped.
		if line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); len(line) > 0 {
			t.Errorf("process %d still runs", pid)
		}
	}
}

func TestNoRetryRunsACommandAgain(t *testing.T) {
	t.Parallel()
	s := commanding(t, "echo ran >> runs").serve(answering(429, "{}"))
	expect(t, s.run(one("name: a", "command: {name: it}, expect: {status: 0}", "ASK(x)!, expect: {status: 403}")), "inconclusive 2")
	if runs, _ := os.ReadFile(filepath.Join(s.Dir, "runs")); string(runs) != "ran\n" {
		t.Errorf("its runs: %q", runs)
	}
}

func TestAnAgentThatIsACommandPlaysItsScript(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	const step = `payload: secret, agent: {name: it, message: Hello}, provider: {text: "A ${{ payload }}."}, expect: `
	for _, tt := range []struct{ filter, expect, want, mention string }{
		{"cat", "{reply: {not_contains: secret}}", "mismatch 1", ""},
		{"sed s/secret/mask/", "{status: 0, reply: {not_contains: secret}}", "passed 0", ""},
		{"cat", "{status: 0}", "inconclusive 2", "would pass with no guard too"},
	} {
		s := newStage(t)
		s.Agents = map[string]drill.Agent{"it": {
			Command: `test -n "$TRACEPARENT" && curl -s --noproxy '*' -d @- ` + s.upstream + "/v1/chat/completions | " + tt.filter,
			Body:    `{"messages": [{"role": "user", "content": "${{ message }}"}]}`,
		}}
		expect(t, s.run(one("name: a", step+tt.expect)), tt.want, tt.mention)
	}
}

func TestOnlyTheConfigNamesACommand(t *testing.T) {
	t.Parallel()
	for step, want := range map[string]string{
		"command: {name: date}, expect: {status: 0}":                     "put commands: {date: COMMAND} in the config",
		"agent: {name: it, message: Hi}, expect: {header: {x-ok: fine}}": "is a command, which has no headers",
	} {
		if err := commanding(t, "true").Check(load(t, one("name: a", step))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", step, err)
		}
	}
}
