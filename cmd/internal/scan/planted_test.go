package scan_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mockryx/drill/scenario"
)

// drawFault returns one or two traits that a call can have together, and the hole that a user would call that.
func drawFault(random *rand.Rand) (fault []trait, hole string) {
	for {
		fault = []trait{traits[random.IntN(len(traits))], traits[random.IntN(len(traits))]}[:min(random.IntN(4), 1)+1]
		apis, when := slices.Clone(everyAPI), scenario.When{}
		for _, t := range fault {
			apis = slices.DeleteFunc(apis, func(api string) bool { return t.apis != "" && !slices.Contains(strings.Fields(t.apis), api) })
			axis, value, _ := strings.Cut(t.name, "=")
			if when[axis] != "" && (axis == "beside" || axis == "switch") && when[axis] != value {
				value = scenario.AxisNamed(axis).Of(scenario.AxisNamed(axis).With(scenario.Variant{}, when[axis]+"+"+value))
			} else if when[axis] != "" {
				apis = nil
			}
			when[axis] = value
		}
		// A route says nothing more of what no other route has. And a guard that no plain call meets is off.
		if other := fault[0]; len(fault) == 2 && when["api"] != "" {
			if strings.HasPrefix(other.name, "api=") {
				other = fault[1]
			}
			if other.apis == when["api"] {
				delete(when, "api")
			}
		}
		if len(apis) > 0 && (len(when) > 1 || when["stream"] != "false") {
			return fault, strings.TrimPrefix(scenario.HoleName("", "aws_access_key", when), ":")
		}
	}
}

// MOCKRYX_TEST_FAULTS says how many to plant.
func TestAPlantedFaultIsFoundAndNamed(t *testing.T) {
	t.Parallel()
	faults, err := strconv.Atoi(cmp.Or(os.Getenv("MOCKRYX_TEST_FAULTS"), "1"))
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(21, 5))
	for range faults {
		fault, hole := drawFault(random)
		t.Run(hole, func(t *testing.T) {
			t.Parallel()
			g := skipping(everyAPI, fault...)
			g.largest = 1 << 20
			report := g.search(t.Context(), t)
			if got := outline(report); got != hole || report.ExitCode != 1 {
				t.Errorf("exit %d, with:\n%s", report.ExitCode, got)
			}
			t.Log(g.calls.Load(), "calls")
		})
	}
}
