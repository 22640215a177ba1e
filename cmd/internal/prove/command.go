package prove

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Command is a trial by any test command, which is green if it exits 0.
type Command struct {
	Test   string
	Expect *regexp.Regexp // a kill's output must match it; nil asks for a common test runner's failure
}

// timeoutExit is how timeout(1) says that it ended its command.
const timeoutExit = 124

func (c Command) try(ctx context.Context, w *workspace, l language, baseline observation) (observation, error) {
	e, err := w.run(ctx, w.root, w.expand(c.Test), w.timeout)
	if err != nil {
		return observation{}, err
	}
	// A pattern counts only if the green baseline did not print it too.
	sign := func(pattern *regexp.Regexp) bool {
		return pattern != nil && pattern.MatchString(e.output) && !pattern.MatchString(baseline.output)
	}
	crash := func(pattern *regexp.Regexp) bool { return sign(pattern) && !c.names(pattern.FindString(e.output)) }
	ended := fmt.Sprintf("the test ended with %s", e.state)
	o := observation{outcome: KilledElsewhere, output: e.output}
	switch {
	case e.timedOut:
		o.outcome, o.detail = Timeout, "the test did not end within --mutant-timeout"
	case e.state.Success():
		o.outcome, o.detail = Survived, "the test passed"
	case e.state.ExitCode() == timeoutExit || sign(l.timedOut):
		o.outcome, o.detail = Timeout, "the test reported a timeout"
	case sign(l.unbuilt):
		o.outcome, o.detail = Invalid, "it does not compile"
	case abnormal(e.state.ExitCode()):
		o.detail = ended + ": it crashed or could not run"
	case c.Expect != nil && !c.Expect.MatchString(e.output):
		o.detail = ended + ", but its output misses --expect"
	case crash(l.crashed), crash(l.stumbled) && !failedAssertion.MatchString(e.output):
		o.detail = ended + ", but its output shows a crash; if that is the failure you mean, name it with --expect"
	case c.Expect == nil && !sign(failedAssertion) && !sign(failedTest):
		o.detail, o.unrecognised = ended+", but its output shows no failed assertion", true
	default:
		o.outcome, o.detail = Killed, ended
	}
	return o, nil
}

// names reports whether --expect asks for this very crash, and does not merely fit whatever a test prints.
func (c Command) names(crash string) bool {
	return c.Expect != nil && c.Expect.MatchString(crash) && !c.Expect.MatchString("x")
}

func (c Command) needsParser() bool { return c.Expect == nil }

func (c Command) check(p *prover) error {
	p.proof.KillRule = "a failure of the test whose output matches --expect"
	if c.Expect == nil {
		p.proof.KillRule = "a failure of the test that reads like a failed assertion of a common test runner"
	}
	return nil
}

func (c Command) adopt(p *prover) error {
	if c.Expect == nil {
		return nil
	}
	output := p.baseline.output
	match := c.Expect.FindStringIndex(output)
	if match == nil {
		return nil
	}
	rest, _, _ := strings.Cut(output[match[1]:], "\n")
	p.proof.Output = p.excerpt(output[:match[1]+len(rest)])
	return errors.New("--expect also matches the output of the green baseline, so any failure would pass for a kill; give it words that only a failed check prints")
}
