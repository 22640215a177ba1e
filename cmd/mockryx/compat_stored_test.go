//go:build compat && unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"mockryx/envelope"
)

// heldAndGaps are a drill that holds while the stage's DLP is on, and two that never do.
const heldAndGaps = agentDrill + "---\n" + agentGaps

// wantWhole checks that a JSON document has every value of the released one. It may have more.
func wantWhole(t *testing.T, released, current string) {
	t.Helper()
	want, got := map[string]string{}, map[string]string{}
	flattenJSON(want, "", gjson.Parse(released))
	flattenJSON(got, "", gjson.Parse(current))
	for path := range got {
		if _, wanted := want[path]; !wanted {
			delete(got, path)
		}
	}
	// A report is shown in the newest format, whichever it was saved in.
	delete(want, ".format")
	delete(got, ".format")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the report is not whole (-released +new):\n%.4000s", diff)
	}
}

func flattenJSON(into map[string]string, path string, value gjson.Result) {
	if value.Type != gjson.JSON {
		into[path] = value.String()
		return
	}
	value.ForEach(func(key, member gjson.Result) bool {
		flattenJSON(into, path+"."+key.String(), member)
		return true
	})
}

// wantRemembered checks a run of heldAndGaps with DLP off, whose baseline is a run with DLP on.
func wantRemembered(p *process) {
	p.t.Helper()
	var got []string
	for _, result := range p.exits(1).report().Results {
		for _, f := range result.Findings {
			got = append(got, fmt.Sprint(f.Cause, " ", f.Baseline))
		}
	}
	if want := []string{"vanished new", "mismatch known", "mismatch known"}; !slices.Equal(got, want) {
		p.t.Errorf("the findings are %q, want %q", got, want)
	}
}

// wantOpens checks that a saved report or proof is shown whole, and with its exit code.
func wantOpens(t *testing.T, saved string, exit int) {
	t.Helper()
	wantWhole(t, readFile(t, saved), mockryx(t, "report", saved, "--format", "json").exits(exit).stdout.String())
}

// checkReport is for the first release, whose pack needs no config. checkPack opens the reports of the last.
func (old release) checkReport(t *testing.T) {
	bus, provider, saved := startNATS(t).URL(), freeAddress(t), filepath.Join(t.TempDir(), "report.json")
	gateway := old.sandbox(t, "--bus", bus, "--upstream", "http://"+provider, "--break", "dlp,verdryx")
	old.start(t, "run", old.pack("..."), "--gateway", gateway, "--target", "wardryx="+gateway,
		"--bus", bus, "--provider-listen", provider, "--var", "window=3s", "--save", saved).exits(1)
	wantOpens(t, saved, 1)
}

func (old release) checkProof(t *testing.T) {
	const gate = "# FAIL-CLOSED no-state\n[ -s state ] || exit 3\n# END-FAIL-CLOSED\n" +
		"# FAIL-CLOSED frozen\nif grep -q frozen state; then exit 4; fi\n# END-FAIL-CLOSED\n"
	const fixtures = "command: sh gate.sh\nfixtures:\n- {name: ok, files: {state: ok}, exit: 0}\n- {name: absent, exit: 3}\n"
	repo := filepath.Dir(writeFile(t, "gate.sh", gate))
	for exit, fixtures := range []string{fixtures + "- {name: frozen, files: {state: frozen}, exit: 4}\n", fixtures} {
		saved := filepath.Join(t.TempDir(), "proof.json")
		old.start(t, "prove", "--repo", repo, "--file", "gate.sh", "--fixtures", writeFile(t, "fixtures.yaml", fixtures), "--save", saved).exits(exit)
		wantOpens(t, saved, exit)
		mockryx(t, "report", saved).exits(exit, "no-state", "frozen", "PROVEN")
	}
}

func (old release) checkBaseline(t *testing.T) {
	s := newAgentStage(&agentBus{t: t}, heldAndGaps)
	run := func(program starter, flags ...string) *process {
		return program(t, append([]string{"run", s.drills, "--gateway", s.gateway, "--format", "json"}, flags...)...)
	}
	full, partial := filepath.Join(t.TempDir(), "full.json"), filepath.Join(t.TempDir(), "partial.json")
	run(old.start, "--save", full).exits(1)
	// This one knows only from its own baseline that the drill held.
	run(old.start, "--save", partial, "--baseline", full, "--skip", "secret").exits(1)
	s.dlpOff.Store(true)
	wantRemembered(run(start, "--baseline", full))
	wantRemembered(run(start, "--baseline", partial))
}

func (old release) checkEventLog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "events.ndjson")
	gateway := old.sandbox(t, "--events", log)
	run := []string{"run", old.pack("reactions"), "--gateway", gateway, "--watch-events", log, "--events", log, "--var", "window=3s"}
	old.start(t, run...).exits(0)
	before := readFile(t, log)

	// The reactions that it must hear are written by the released sandbox.
	mockryx(t, run...).exits(0, "4 passed")
	after := readFile(t, log)
	added, kept := strings.CutPrefix(after, before)
	if !kept || !strings.Contains(added, `"sim_run"`) {
		t.Fatalf("the run did not append to the log:\n%s", after)
	}
	// envelope.Chain would let a line with no prev_hash pass.
	hash := ""
	for i, line := range slices.Collect(strings.Lines(after)) {
		if claimed := gjson.Get(line, "prev_hash").Str; claimed != hash {
			t.Fatalf("line %d has the prev_hash %q, want %q:\n%s", i+1, claimed, hash, line)
		}
		_, err := envelope.ParseLine([]byte(line))
		agentMust(t, err)
		hash, err = envelope.Hash([]byte(line))
		agentMust(t, err)
	}
}

func (old release) checkDataFolder(t *testing.T) {
	node := &agentNode{address: freeAddress(t)}
	s := newAgentStage(&agentBus{t: t}, heldAndGaps)
	args := []string{s.drills, "--gateway", s.gateway, "--environment", "staging", "--data-dir", t.TempDir(), "--bus-listen", node.address}
	released := agentProcess{process: old.start(t, append([]string{"serve"}, args...)...)}
	released.logs(`ready for deploys" triggers`)
	b := joinAgentBus(t, "", node)
	b.deploy("first", "gateway")
	b.settle()
	stored := old.start(t, "report", "--bus", b.url, "latest", "--format", "json").exits(1).stdout.String()
	events, calls := b.count("AGENT_EVENTS"), s.calls.Load()
	b.js.Conn().Close()
	stopForUpgrade(released.process)

	current := startAgent(t, args...)
	b = joinAgentBus(t, "", node)
	for _, name := range []string{"latest", gjson.Get(stored, "run_id").Str} {
		wantWhole(t, stored, mockryx(t, "report", "--bus", b.url, name, "--format", "json").exits(1).stdout.String())
	}
	b.deploy("first", "gateway")
	current.shows("/metrics", 200, `{outcome="repeated"} 1`)
	if gotEvents, gotCalls := b.count("AGENT_EVENTS"), s.calls.Load(); gotEvents != events || gotCalls != calls {
		t.Errorf("after an answered deploy came again there are %d events and %d calls, want %d and %d", gotEvents, gotCalls, events, calls)
	}
	s.dlpOff.Store(true)
	wantRemembered(b.trigger("2", "--format", "json"))
}

// checkHistory opens the dashboard on a released data folder, with its events and without them.
func (old release) checkHistory(t *testing.T) {
	node := &agentNode{address: freeAddress(t)}
	s := newAgentStage(&agentBus{t: t}, heldAndGaps)
	args := []string{s.drills, "--gateway", s.gateway, "--environment", "staging", "--data-dir", t.TempDir(), "--bus-listen", node.address}
	released := agentProcess{process: old.start(t, append([]string{"serve"}, args...)...)}
	released.logs(`ready for deploys" triggers`)
	for _, version := range []string{"v1", "v2", "v3"} {
		old.start(t, "trigger", "--bus", node.address, "--service", "gateway", "--environment", "staging", "--version", version, "--wait").exits(1)
		s.dlpOff.Store(true)
	}
	stopForUpgrade(released.process)

	for range 2 {
		current := startAgent(t, args...)
		current.shows("/api/findings", 200, `"total":3,"complete":true`)
		_, findings := current.get("/api/findings")
		_, runs := current.get("/api/runs")
		got := gjson.Get(findings, "[items.#.cause,items.#.first_seen.version]").Raw + gjson.Get(runs, "[items.#.trigger.version,items.#.verdict]").Raw
		if want := `[["vanished","mismatch","mismatch"],["v2","v1","v1"]][["v3","v2","v1"],["gap","gap","gap"]]`; got != want {
			t.Errorf("the history is %s, want %s", got, want)
		}
		current.shows("/run?id="+gjson.Get(runs, "items.0.run_id").Str+"&hole="+gjson.Get(findings, "items.0.hole").Str, 200, "curl -q")
		joinAgentBus(t, "", node).expireEvents()
		stopForUpgrade(current.process)
	}
}

var bridgeID = regexp.MustCompile(`wait for this bridge" id=(\w+)`)

func (old release) checkBridgeState(t *testing.T) {
	home, logs := t.TempDir(), t.TempDir()
	log := filepath.Join(logs, "events.ndjson")
	// Each bridge gets an empty bus, because a stream would drop a repeat by its id.
	// With no --state, the new one must also find the file by its default name.
	startBridge := func(binary string) (p *process, b *agentBus, id string) {
		b = startAgentBus(t)
		cmd := exec.Command(binary, "bridge", "--bus", b.url, logs)
		cmd.Dir = home
		p = startCommand(t, cmd)
		eventually(t, "the bridge's id", func() bool { return bridgeID.MatchString(p.output()) })
		return p, b, bridgeID.FindStringSubmatch(p.output())[1]
	}

	carried := numberedLines(1, 2)
	agentWrite(t, log, carried)
	released, _, releasedID := startBridge(old.binary)
	states, _ := filepath.Glob(filepath.Join(home, "mockryx-data", "bridge-*.json"))
	if len(states) != 1 {
		t.Fatalf("the state files are %q", states)
	}
	eventually(t, "the offset to be saved", func() bool {
		return gjson.Get(readFile(t, states[0]), "logs.0.offset").Int() == int64(len(carried))
	})
	stopForUpgrade(released)

	// While no bridge runs, the log grows and is rotated.
	agentWrite(t, log, carried+numberedLines(3, 4))
	agentMust(t, os.Rename(log, log+".1"))
	agentWrite(t, log, numberedLines(5, 6))
	current, b, id := startBridge("mockryx")
	if id != releasedID {
		t.Errorf("the bridge's id is %s, so runs would wait for %s for ever", id, releasedID)
	}
	want := []int64{3, 4, 5, 6}
	eventually(t, "the lines that the released bridge left", func() bool { return b.count("AGENT_EVENTS") >= len(want) })
	stopForUpgrade(current)
	var got []int64
	for _, msg := range b.messages("AGENT_EVENTS") {
		got = append(got, gjson.GetBytes(msg.Data(), "data.n").Int())
	}
	slices.Sort(got) // two files have no order between them
	if !slices.Equal(got, want) {
		t.Errorf("the new bridge carried the lines %v, want %v", got, want)
	}
}

func numberedLines(numbers ...int) string {
	var text strings.Builder
	for _, n := range numbers {
		fmt.Fprintf(&text, `{"schema":"s","ts":"2026-01-01T00:00:00Z","source":"idryx","type":"t","agent_id":"a","data":{"n":%d}}`+"\n", n)
	}
	return text.String()
}
