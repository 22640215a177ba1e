package prove

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mockryx/drill"
)

// A Verdict is what a proof comes to.
type Verdict string

// The verdicts, which exit 0, 1 and 2.
const (
	Proven        Verdict = "PROVEN"
	NotProven     Verdict = "NOT PROVEN"
	Indeterminate Verdict = "INDETERMINATE"
)

// An Outcome is what became of one mutant.
type Outcome string

// The outcomes.
const (
	Killed          Outcome = "KILLED"
	Survived        Outcome = "SURVIVED"
	Invalid         Outcome = "INVALID"
	KilledElsewhere Outcome = "KILLED-ELSEWHERE"
	Timeout         Outcome = "TIMEOUT"
	Flaky           Outcome = "FLAKY"
	NotRun          Outcome = "NOT-RUN"
)

// The states of the baseline and the canary.
const (
	green    = "green"
	red      = "red"
	survived = "survived"
	timedOut = "timed out"
	notRun   = "not run"
)

// A Proof is the outcome of a plan.
type Proof struct {
	Format      int         `json:"format"`
	RunID       string      `json:"run_id"`
	GeneratedAt time.Time   `json:"generated_at"`
	DurationMS  float64     `json:"duration_ms"`
	Verdict     Verdict     `json:"verdict"`
	ExitCode    int         `json:"exit_code"`
	Baseline    string      `json:"baseline"`
	Canary      string      `json:"canary"`
	Killed      int         `json:"killed"`
	KillRule    string      `json:"kill_rule,omitempty"` // in words
	Files       []File      `json:"files,omitempty"`
	Mutants     []Mutant    `json:"mutants,omitempty"`
	Drills      *Drills     `json:"drills,omitempty"`
	Fixtures    *FixtureSet `json:"fixtures,omitempty"`
	Errors      []string    `json:"errors,omitempty"`
	Output      []string    `json:"output,omitempty"` // of the baseline or canary that stopped the proof
	Warnings    []string    `json:"warnings,omitempty"`
}

func newProof(opening *drill.Report) *Proof {
	return &Proof{Format: drill.Format, RunID: opening.RunID, GeneratedAt: opening.GeneratedAt, Canary: notRun, Baseline: notRun}
}

// A File is one that was mutated in the copies.
type File struct {
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
	Changed bool   `json:"changed"` // the original, during the proof
}

func (f File) state() string {
	if f.Changed {
		return "CHANGED"
	}
	return "unchanged"
}

// A Mutant is one deleted guard.
type Mutant struct {
	Label    string   `json:"label"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Outcome  Outcome  `json:"outcome"`
	Detail   string   `json:"detail,omitempty"`
	KilledBy []string `json:"killed_by,omitempty"` // drills or fixtures
	Output   []string `json:"output,omitempty"`    // if it was neither killed nor survived
}

func (m Mutant) decided() bool { return m.Outcome == Killed || m.Outcome == Survived }

// Drills describes the drills of a proof. With each mutant's KilledBy it makes the grid.
type Drills struct {
	Hostile  int      `json:"hostile"` // steps
	Controls int      `json:"controls"`
	Names    []string `json:"names"`
	// NeverRed is known only if every mutant was killed or survived.
	NeverRed []string `json:"never_red,omitempty"`
	// Families gives the drill of each variant.
	Families map[string]string `json:"families,omitempty"`
}

func newDrills(baseline *drill.Report) *Drills {
	d := &Drills{Families: map[string]string{}}
	for _, result := range baseline.Results {
		d.Names = append(d.Names, result.Scenario)
		if result.Family != "" {
			d.Families[result.Scenario] = result.Family
		}
		for _, step := range result.Steps {
			if step.Control {
				d.Controls++
			} else {
				d.Hostile++
			}
		}
	}
	return d
}

// AddError records what went wrong, if anything. Such a proof cannot be PROVEN.
func (p *Proof) AddError(err error) {
	if err != nil {
		p.Errors = append(p.Errors, strings.Split(err.Error(), "\n")...)
		p.conclude()
	}
}

func (p *Proof) with(outcome Outcome) []Mutant {
	return slices.DeleteFunc(slices.Clone(p.Mutants), func(m Mutant) bool { return m.Outcome != outcome })
}

func (p *Proof) through() []Through {
	if p.Fixtures == nil {
		return nil
	}
	return p.Fixtures.Through
}

// conclude sets the verdict. As in a run of drills, a gap stays a gap whatever
// else went wrong, unless the file is no longer the one that was tried.
func (p *Proof) conclude() {
	p.Killed = len(p.with(Killed))
	survivors := len(p.with(Survived))
	changed := slices.ContainsFunc(p.Files, func(f File) bool { return f.Changed })
	allKilled := p.Killed > 0 && p.Killed == len(p.Mutants) && p.Canary == red
	// Fixtures without a file to mutate promise only that no hostile input gets through.
	inputsOnly := p.Fixtures != nil && len(p.Files)+len(p.Mutants) == 0
	switch {
	case (survivors > 0 || len(p.through()) > 0) && !changed:
		p.Verdict, p.ExitCode = NotProven, 1
	case len(p.Errors) > 0 || changed || p.Baseline != green || !allKilled && !inputsOnly:
		p.Verdict, p.ExitCode = Indeterminate, 2
	default:
		p.Verdict, p.ExitCode = Proven, 0
	}
	if p.Drills != nil && len(p.Mutants) > 0 && p.Killed+survivors == len(p.Mutants) {
		p.Drills.NeverRed = slices.DeleteFunc(slices.Clone(p.Drills.Names), func(name string) bool {
			return slices.ContainsFunc(p.Mutants, func(m Mutant) bool { return slices.Contains(m.KilledBy, name) })
		})
	}
}

func (m Mutant) at() string { return fmt.Sprintf("%s:%d", m.File, m.Line) }
