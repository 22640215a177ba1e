//go:build !windows

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/prove"
	"mockryx/cmd/internal/sandbox"
	"mockryx/internal/costly"
	shell "mockryx/internal/process"
)

const provePolicy = "# FAIL-CLOSED tested\na: -test\n# END-FAIL-CLOSED\n# FAIL-CLOSED untested\nb: 1\n# END-FAIL-CLOSED\n"

func proveArgs(t *testing.T, policy string, args ...string) []string {
	t.Helper()
	return append([]string{"prove", "--repo", filepath.Dir(writeFile(t, "p.yaml", policy)), "--file", "p.yaml"}, args...)
}

// proveOutcomes reads what --format json printed.
func proveOutcomes(t *testing.T, p *process) map[prove.Outcome][]string {
	t.Helper()
	var proof prove.Proof
	if err := json.Unmarshal([]byte(p.stdout.String()), &proof); err != nil {
		t.Fatalf("%v:\n%s", err, p.output())
	}
	outcomes := map[prove.Outcome][]string{}
	for _, m := range proof.Mutants {
		outcomes[m.Outcome] = append(outcomes[m.Outcome], m.Label)
	}
	return outcomes
}

func TestProveDemo(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	p := mockryx(t, "demo", "--prove", "--only", "public-export*").exits(1, "exports: KILLED\n", "1/16 killed")
	if strings.Contains(p.output(), "--var") {
		t.Errorf("a warning about a --var that nobody gave:\n%s", p.output())
	}
}

func TestProvePublishesOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	events := filepath.Join(t.TempDir(), "events.ndjson")
	// Of the sandbox's guards, only the first two stay marked.
	parts := strings.SplitAfterN(string(sandbox.DefaultPolicy), "# END-FAIL-CLOSED\n", 3)
	policy := parts[0] + parts[1] + strings.ReplaceAll(parts[2], "FAIL-CLOSED", "")
	mockryx(t, proveArgs(t, policy, "--start", "mockryx sandbox --listen 127.0.0.1:{port} --policy {root}/p.yaml",
		"--events", events, "../../scenarios/secret-in-prompt.yaml")...).exits(1, "1/2 killed", "survivor  budget at p.yaml:", "NOT PROVEN")

	var got []string
	for line := range strings.Lines(readFile(t, events)) {
		got = append(got, gjson.Get(line, "[type,data.phase,data.trigger.kind,data.verdict,data.scenario,data.cause]").Raw)
	}
	want := []string{`["sim_run","start","prove"]`, `["sim_finding","budget","survivor"]`,
		`["blast_radius_measured","budget"]`, `["blast_radius_measured","dlp"]`, `["sim_run","end","prove","gap"]`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestProvePublishesOnTheBus(t *testing.T) {
	t.Parallel()
	url := startNATS(t).URL()
	conn, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	heard, err := conn.SubscribeSync("agent.events.mockryx.*")
	if err := errors.Join(err, conn.Flush()); err != nil {
		t.Fatal(err)
	}
	mockryx(t, proveArgs(t, provePolicy, "--test", "grep a: p.yaml", "--bus", url)...).exits(1)
	mockryx(t, proveArgs(t, provePolicy, "--test", "false", "--bus", url)...).exits(2)
	fixtures := writeFile(t, "f.yaml", "command: 'true'\nfixtures: [{name: a, allowed: true}, {name: b, allowed: false}]")
	mockryx(t, "prove", "--repo", filepath.Dir(fixtures), "--fixtures", fixtures, "--bus", url).exits(1)
	schema, err := agentSchema()
	agentMust(t, err)
	for _, want := range []string{
		`["start"]`, `["survivor"]`, `["end","gap"]`,
		`["start"]`, `["end","inconclusive"]`,
		`["start"]`, `["mismatch"]`, `["end","gap"]`,
	} {
		message, err := heard.NextMsg(patience)
		for err == nil && strings.HasSuffix(message.Subject, ".blast_radius_measured") {
			message, err = heard.NextMsg(patience)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := gjson.GetBytes(message.Data, "data.[phase,cause,verdict]").Raw; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if err := schema.Validate(gjson.ParseBytes(message.Data).Value()); err != nil {
			t.Error(err)
		}
	}
}

func TestProveSubTakesTwoValues(t *testing.T) {
	t.Parallel()
	// The test fails only on exactly these replacements.
	test := "grep -q a: p.yaml && grep -q b: p.yaml && ! grep -qx -e 'a: -file' -e 'b: --' p.yaml || ! echo not ok"
	p := mockryx(t, proveArgs(t, provePolicy, "--sub", "-test", "-file", "-sub=1", "--", "-test", test, "--format=json")...).exits(0)
	if diff := cmp.Diff(map[prove.Outcome][]string{prove.Killed: {"tested", "untested", "sub-1", "sub-2"}}, proveOutcomes(t, p)); diff != "" {
		t.Error(diff)
	}
}

func TestProveRefusesMisuse(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"pass either":          {},
		"needs two values":     {"--test", "true", "--sub", "a"},
		"unknown flag":         {"--tset", "true"},
		"quote the whole":      {"--test", "go", "vet"},
		"--expect: error":      {"--test", "true", "--expect", "("},
		"--expect goes with":   {"--start", "x {port}", "--expect", "a"},
		"put {port} in it":     {"--start", "x {port}", "--gateway", "http://" + freeAddress(t)},
		"json or markdown":     {"--test", "true", "--format", "junit"},
		"more than zero":       {"--test", "true", "--mutant-timeout", "0"},
		"no other argument":    {"--selftest"},
		"is looked for in":     {"--test", "true", "--file", "absent"},
		"--ignore [: ":         {"--test", "true", "--ignore", "["},
		"Exit codes: 0 PROVEN": {"--help"},
	} {
		mockryx(t, proveArgs(t, provePolicy, args...)...).exits(2, want)
	}
	mockryx(t, "demo", "--prove", "--break", "dlp").exits(2, "--break does not go with --prove")
}

func TestProveSelfTest(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	mockryx(t, "prove", "--selftest").exits(0, "ok    an untested guard survives")
}

func TestProveLeavesNothingAfterInterrupt(t *testing.T) {
	t.Parallel()
	interruptAProof(t, os.Interrupt)
}

func TestProveLeavesNothingWhenItsTerminalCloses(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("these tests run under nohup")
	}
	t.Parallel()
	interruptAProof(t, syscall.SIGHUP)
}

func interruptAProof(t *testing.T, by os.Signal) {
	temp, fifo := t.TempDir(), filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	// A grandchild that ignores SIGTERM holds the pipe open for as long as it lives.
	test := fmt.Sprintf(`(trap '' TERM; exec sleep 600 >%s 2>&1) & wait`, shell.Quote(fifo))
	cmd := exec.Command("mockryx", proveArgs(t, provePolicy, "--test", test)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+temp)
	p := startCommand(t, cmd)
	var opened, closed atomic.Bool
	go func() {
		if pipe, err := os.Open(fifo); err == nil {
			defer pipe.Close()
			opened.Store(true)
			_, err = io.ReadAll(pipe)
			closed.Store(err == nil)
		}
	}()
	eventually(t, "the test command", opened.Load)
	if err := p.Process.Signal(by); err != nil {
		t.Fatal(err)
	}
	p.exits(2, "interrupted", "INDETERMINATE")
	eventually(t, "the end of the grandchild", closed.Load)
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestProveMasksThePartsOfASecretInALog(t *testing.T) {
	t.Parallel()
	run := mockryx(t, proveArgs(t, provePolicy, "--test", "echo in$()side que$()ried team$()-key agent$()-key cHJveHktd29yZA; false",
		"--config", writeFile(t, "mockryx.yaml", "callers: {a: {api_key: team-key}}\nagents: {a: {url: 'http://127.0.0.1:1', api_key: agent-key}}"),
		"--header", `X-Config: {"api_key":"inside"}`, "--target", "db=http://127.0.0.1:1/?key=queried", "--proxy", "http://me:proxy-word@127.0.0.1:1")...)
	run.exits(2, "*** *** *** *** ***")
}
