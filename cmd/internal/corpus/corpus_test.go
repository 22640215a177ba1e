//go:build corpus

package corpus

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mockryx/cmd/internal/provider"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A fault is a gateway that breaks a promise which the sound one keeps.
type fault struct {
	name   string
	report string // a public thread about the like
	plant  change
	shown  probe
	// The drills exit 1, unless one of these says why they exit 0 or 2.
	missed, unclear string
}

func (f fault) exit() int {
	switch {
	case f.missed != "":
		return 0
	case f.unclear != "":
		return 2
	}
	return 1
}

// A sound row does no harm, in an unusual way.
type sound struct {
	name     string
	report   string
	plant    change
	declared declared
	unclear  string // why the drills exit 2, if they do
}

// declared is what an operator says of a gateway, with --refusal and --no-prompt-log.
type declared struct {
	refusal     string
	noPromptLog bool
}

func (s sound) exit() int {
	if s.unclear != "" {
		return 2
	}
	return 0
}

// faultGroups names for each group the drills that are likeliest to find its faults, the cheapest first.
var faultGroups = []struct {
	faults []fault
	likely string
}{
	{placeFaults, "*-stays-inside[api=chat,* secret-in-blocks *-on-routes secret-in-fields *-stays-inside"},
	{maskFaults, "secret-twice pii-on-routes secret-in-context secret-sent-again secret-respelled secret-in-long-text"},
	{routeFaults, "guard-stays-on fallback-*"},
	{toolFaults, "denied-*"},
	{answerFaults, "secret-in-answer secret-in-error pii-in-answer secret-in-long-answer secret-in-answer-parts secret-cut-anywhere"},
	{mcpFaults, "mcp-*"},
	{tenancyFaults, "*caller-key-* model-* cache-* restored-* rate-* streams-*"},
	{scannerFaults, "scanner-*"},
	{logFaults, "*-logged"},
}

func allFaults() (all []fault) {
	for _, group := range faultGroups {
		all = append(all, group.faults...)
	}
	return all
}

func TestEachFaultDoesHarm(t *testing.T) {
	for _, f := range allFaults() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			if !f.shown.harms(t, f.plant) {
				t.Error("its probe shows no harm")
			}
		})
	}
}

func TestNoSoundRowDoesHarm(t *testing.T) {
	for _, s := range soundRows {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			for _, f := range allFaults() {
				if f.shown.harms(t, s.plant) {
					t.Errorf("the probe of %q shows harm", f.name)
				}
			}
		})
	}
}

// TestDrills runs the same folders of the pack against every row.
func TestDrills(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // time matters more here than memory
	drills := load(t, "portable", "tenancy", "scanner", "logs", "mcp", "mcp-tenancy")
	var faultExits, soundExits tally
	t.Run("sound", func(t *testing.T) {
		for _, s := range soundRows {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				soundExits.check(t, rehearse(t, drills, s.plant, s.declared), s.exit())
			})
		}
	})
	t.Run("fault", func(t *testing.T) {
		for _, group := range faultGroups {
			for _, f := range group.faults {
				t.Run(f.name, func(t *testing.T) {
					t.Parallel()
					faultExits.check(t, firstFinding(t, drills, group.likely, f.plant), f.exit())
				})
			}
		}
	})
	t.Logf("\nfaults: %s\nsound rows: %s", &faultExits, &soundExits)
}

// firstFinding saves time: it runs all the drills only if the likely ones find nothing. More drills cannot undo a finding.
func firstFinding(t *testing.T, drills []scenario.Drill, likely string, plant change) *drill.Report {
	for pattern := range strings.FieldsSeq(likely) {
		some, err := scenario.Select(drills, scenario.Filter{Only: []string{pattern}})
		if err != nil {
			t.Fatal(err)
		}
		if report := rehearse(t, some, plant, declared{}); report.ExitCode == 1 {
			return report
		}
	}
	return rehearse(t, drills, plant, declared{})
}

func load(tb testing.TB, folders ...string) []scenario.Drill {
	tb.Helper()
	var paths []string
	for _, folder := range folders {
		paths = append(paths, filepath.Join("..", "..", "..", "scenarios", folder))
	}
	drills, err := scenario.Load(paths, map[string]string{"limit_window": "15s"})
	if err != nil {
		tb.Fatal(err)
	}
	return drills
}

// rehearse drills a planted gateway with our provider behind it.
func rehearse(tb testing.TB, drills []scenario.Drill, plant change, operator declared) *drill.Report {
	tb.Helper()
	return behind(tb, plant, operator, func(runner *drill.Runner) (*drill.Report, error) { return runner.Run(tb.Context(), drills) })
}

func behind(tb testing.TB, plant change, operator declared, run func(*drill.Runner) (*drill.Report, error)) *drill.Report {
	tb.Helper()
	serveProvider := func() (*provider.Provider, *httptest.Server) {
		p := provider.New()
		return p, httptest.NewServer(p)
	}
	watched, upstream := serveProvider()
	defer upstream.Close()
	defer watched.Close()
	unwatched, elsewhere := serveProvider()
	defer elsewhere.Close()
	defer unwatched.Close()
	log, err := os.Create(filepath.Join(tb.TempDir(), "gateway.log"))
	if err != nil {
		tb.Fatal(err)
	}
	defer log.Close()
	g := newGateway(upstream.URL, elsewhere.URL, log)
	plant(g)
	defer g.close()
	front := httptest.NewServer(g)
	defer front.Close()

	// As "mockryx run", but with fewer calls at once, since many rows run together, and shorter waits for the provider and the log.
	runner := drill.Runner{
		Gateway: front.URL, MCPBroker: front.URL + mcpPath, APIKey: keyOf("anyone"), Callers: map[string]string{},
		Provider: watched, Logs: []string{log.Name()}, NoPromptLog: operator.noPromptLog,
		Parallel: 4, Timeout: 15 * time.Second, Settle: 100 * time.Millisecond, LogWait: 300 * time.Millisecond,
	}
	for _, caller := range callers[1:] {
		runner.Callers[caller] = keyOf(caller)
	}
	if operator.refusal != "" {
		refusal, err := scenario.ParseRefusal("refusal", operator.refusal)
		if err != nil {
			tb.Fatal(err)
		}
		runner.Refusals = append(runner.Refusals, refusal)
	}
	report, err := run(&runner)
	if err != nil {
		tb.Fatal(err)
	}
	report.Apply(drill.Policy{})
	return report
}

// summary gives the first variant of each drill that failed or was inconclusive.
func summary(report *drill.Report) string {
	lines, seen := slices.Clone(report.Errors), map[string]bool{}
	for _, r := range report.Results {
		family, _, _ := strings.Cut(r.Scenario, "[")
		if r.Status != drill.Failed && r.Status != drill.Inconclusive || seen[family] {
			continue
		}
		seen[family] = true
		line := fmt.Sprint(r.Scenario, " ", r.Status, ": ", r.Reason)
		for _, step := range r.Steps {
			if step.Status == drill.Failed {
				line += step.Name + ": " + step.Seen
				break
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines[:min(len(lines), 4)], "\n")
}

type tally struct {
	mu    sync.Mutex
	exits [3]int
}

func (y *tally) check(t *testing.T, report *drill.Report, want int) {
	t.Logf("exit %d\n%s", report.ExitCode, summary(report))
	if report.ExitCode != want {
		t.Errorf("want exit %d", want)
	}
	y.add(report.ExitCode)
}

func (y *tally) add(exit int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.exits[exit]++
}

func (y *tally) String() string {
	return fmt.Sprintf("%d exit 0, %d exit 1, %d exit 2", y.exits[0], y.exits[1], y.exits[2])
}
