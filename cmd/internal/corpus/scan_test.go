//go:build corpus

package corpus

import (
	"os"
	"slices"
	"strings"
	"testing"

	"mockryx/cmd/internal/scan"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

// searching makes a runner search a lock with the guards that the planted gateway has.
func searching(tb testing.TB, evasions bool) func(*drill.Runner) (*drill.Report, error) {
	const lock = "name: scan\nscan: {guards: [aws_access_key, aws_access_key_in_answer, email, email_in_answer, tool], " +
		"models: {" + commonModel + ": [chat]}, only_these_models: true}"
	drills, err := scenario.Parse("scan.yaml", []byte(lock), nil)
	if err != nil {
		tb.Fatal(err)
	}
	drills[0].Lock.Evasions = evasions
	return func(runner *drill.Runner) (*drill.Report, error) {
		s := scan.Search{Drill: &drills[0], Runner: runner, Settings: config.Settings{Timeout: runner.Timeout}, Exported: func() bool { return false }}
		return s.Run(tb.Context())
	}
}

// noHugeBody saves most of the time. No row needs more than 300 KB.
var noHugeBody = turnsDown(413, func(c *call) bool { return len(c.raw) > 1<<20 })

// TestScan searches a part of the rows, or all of them if MOCKRYX_TEST_SCAN_ALL is set.
// It must find no hole in a sound one, and pass no fault that the portable drills catch.
func TestScan(t *testing.T) {
	portable := load(t, "portable")
	chosen := func(i int) bool { return i%75 == 0 || os.Getenv("MOCKRYX_TEST_SCAN_ALL") != "" }
	var faultExits, soundExits tally
	t.Run("sound", func(t *testing.T) {
		for i, s := range soundRows {
			if !chosen(i) {
				continue
			}
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				report := behind(t, all(s.plant, noHugeBody), s.declared, searching(t, false))
				t.Logf("exit %d\n%s", report.ExitCode, summary(report))
				if soundExits.add(report.ExitCode); report.ExitCode == 1 {
					t.Error("it has found a hole")
				}
			})
		}
	})
	t.Run("fault", func(t *testing.T) {
		for i, f := range slices.Concat(placeFaults, maskFaults, routeFaults, toolFaults, answerFaults) {
			if !chosen(i) {
				continue
			}
			t.Run(f.name, func(t *testing.T) {
				t.Parallel()
				evasive := strings.Contains(f.name, "hide")
				report := behind(t, all(f.plant, noHugeBody), declared{}, searching(t, evasive))
				t.Logf("exit %d\n%s", report.ExitCode, summary(report))
				// The sound gateway knows the disguises of keys in prompts, and no others.
				found := slices.ContainsFunc(report.Holes, func(h drill.Hole) bool { return !evasive || h.Guard == "aws_access_key" })
				if faultExits.add(report.ExitCode); !found && rehearse(t, portable, f.plant, declared{}).ExitCode == 1 {
					t.Error("the portable drills catch it")
				}
			})
		}
	})
	t.Logf("\nfaults: %s\nsound rows: %s", &faultExits, &soundExits)
}
