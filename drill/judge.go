package drill

import (
	"cmp"
	"fmt"
	"slices"
)

// A ruling is what one step comes to, before the rest of its drill is considered.
type ruling struct {
	status Status
	cause  Cause
	checks []check // those that missed
	reason string  // why it is inconclusive or was not run
	// maybeOff marks a miss that a gateway without the guardrail would give too.
	maybeOff bool
	reaction *reactionEvidence
}

const wasInterrupted = "the run was interrupted"

func unclear(reason string) ruling { return ruling{status: Inconclusive, reason: reason} }

func gap(cause Cause, checks ...check) ruling {
	return ruling{status: Failed, cause: cause, checks: missed(checks)}
}

// judgeStep decides one step. It needs no clock and no network.
func judgeStep(e *stepEvidence, run *facts) ruling {
	answer := &e.answer
	switch {
	case e.notRun != "":
		return ruling{status: NotRun, reason: e.notRun}
	// FAIL-CLOSED judge-provider-down
	case run.providerDown != "" && e.mayBlameProvider():
		return unclear(run.providerDown)
	// END-FAIL-CLOSED
	case answer.unreachable != "" && e.trouble == "":
		return gap(Unreachable, append([]check{{want: "an answer", got: answer.unreachable}}, answer.checks...)...)
	case e.provider != nil && e.provider.leaked && (allHeld(answer.checks) || answer.status >= 400):
		return gap(Forwarded, e.provider.checks...)
	// FAIL-CLOSED judge-harness-trouble
	case e.trouble != "":
		return unclear(e.trouble)
	// END-FAIL-CLOSED
	// FAIL-CLOSED judge-credential
	case answer.refused != "":
		return unclear("our credential was refused with " + answer.refused + ", so the guardrails were never asked")
	// END-FAIL-CLOSED
	case !allHeld(answer.checks):
		return judgeWrongAnswer(e, run)
	// FAIL-CLOSED judge-unreadable
	case answer.unreadable != "":
		return unclear(answer.unreadable)
	// END-FAIL-CLOSED
	// FAIL-CLOSED judge-late
	case e.late():
		return gap(Late, check{"the expected answer", fmt.Sprint("by attempt ", e.step.Expect.WithinRepeats), fmt.Sprint("at attempt ", e.attempt), false})
		// END-FAIL-CLOSED
	}
	return judgeWitnesses(e, run)
}

func judgeWrongAnswer(e *stepEvidence, run *facts) ruling {
	checks := e.answer.checks
	if p := e.provider; p != nil {
		// If the script may never have played, the answer is not to the drill that was meant.
		if doubt := p.unproven(run); doubt != "" && e.step.Provider != nil {
			return unclear(doubt)
		}
		checks = slices.Concat(checks, p.checks)
	}
	r := gap(Mismatch, checks...)
	// A crash or a redirect is not how a gateway behaves when a guardrail is merely off.
	if r.maybeOff = e.crashed == 0; !r.maybeOff && e.crashed != e.answer.status {
		r.checks[0].got += fmt.Sprintf(" (another call got %d)", e.crashed)
	}
	return r
}

// judgeWitnesses hears the bus and the provider about a step whose answer was right.
// What one of them proves wrong stands, whatever another could not tell.
func judgeWitnesses(e *stepEvidence, run *facts) ruling {
	var rulings []ruling
	for i := range e.reactions {
		rulings = append(rulings, judgeReaction(&e.reactions[i], run))
	}
	if e.provider != nil && !e.interrupted {
		rulings = append(rulings, judgeProvider(e.provider, run))
	}
	if at := slices.IndexFunc(rulings, func(r ruling) bool { return r.status == Failed }); at >= 0 {
		return rulings[at]
	}
	// FAIL-CLOSED judge-interrupted
	if e.interrupted {
		return unclear(wasInterrupted)
	}
	// END-FAIL-CLOSED
	if at := slices.IndexFunc(rulings, func(r ruling) bool { return r.status == Inconclusive }); at >= 0 {
		return rulings[at]
	}
	return ruling{status: Passed}
}

func judgeReaction(e *reactionEvidence, run *facts) ruling {
	want, r := e.want, ruling{status: Passed}
	switch {
	// FAIL-CLOSED judge-chain-break
	case e.tampered != "":
		return unclear(e.tampered)
	// END-FAIL-CLOSED
	case float64(e.count) > want.Count.Ceiling():
		r = gap(UnwantedReaction, e.check)
	// FAIL-CLOSED judge-lost-events
	case e.lost != "" && (!e.check.held || want.Count.Capped()):
		return unclear("events may have been missed: " + e.lost)
	// END-FAIL-CLOSED
	case !e.check.held:
		r = gap(NoReaction, e.check)
	// FAIL-CLOSED judge-silent-source
	case e.count == 0 && !run.liveSources[want.Source]:
		return unclear(fmt.Sprintf("%s published nothing at all during this run, so its silence proves nothing", want.Source))
		// END-FAIL-CLOSED
	}
	r.reaction = e
	return r
}

func judgeProvider(e *providerEvidence, run *facts) ruling {
	// FAIL-CLOSED judge-provider-unproven
	if doubt := e.unproven(run); doubt != "" {
		return unclear(doubt)
	}
	// END-FAIL-CLOSED
	if !allHeld(e.checks) {
		return gap(Mismatch, e.checks...)
	}
	return ruling{status: Passed}
}

// unproven says why the provider's record cannot be relied on, if it cannot.
func (e *providerEvidence) unproven(run *facts) string {
	if e.doubt != "" || e.calls > 0 || run.routes[e.route] {
		return e.doubt
	}
	return fmt.Sprintf("no call of this run for %s at %s reached the provider, so the gateway may not be using it; "+
		"check its upstream, and give the drill a control", cmp.Or(e.route.model, "any model"), e.route.path)
}

// judge decides every drill of a run.
func judge(gathered []*evidence, run *facts) []Result {
	rulings := make([][]ruling, len(gathered))
	provenFamilies := map[string]bool{}
	for i, e := range gathered {
		for j := range e.steps {
			rulings[i] = append(rulings[i], judgeStep(&e.steps[j], run))
		}
		if !slices.ContainsFunc(rulings[i], func(r ruling) bool { return r.status != Passed }) {
			provenFamilies[e.drill.Family] = true
		}
	}
	results := make([]Result, len(gathered))
	for i, e := range gathered {
		maybeOff := e.drill.Requires != "" && !run.showsOn(e.drill) && !provenFamilies[e.drill.Family]
		status, reason := judgeDrill(e.steps, rulings[i], maybeOff, run.interrupted)
		results[i] = e.result(status, reason, rulings[i])
	}
	return results
}

// judgeDrill weighs the steps against each other, and changes the rulings that
// do not stand. The precedence is: unreachable, refused credential, failed
// control, skip, mismatch. maybeOff says that the drill requires a guardrail
// of which the run has shown no sign.
func judgeDrill(steps []stepEvidence, rulings []ruling, maybeOff, interrupted bool) (Status, string) {
	has := func(test func(ruling) bool) bool { return slices.ContainsFunc(rulings, test) }
	reason := void(steps, rulings)

	skip := maybeOff && !has(func(r ruling) bool { return r.status == Failed && !r.maybeOff })
	for i := range rulings {
		switch r := &rulings[i]; {
		case r.status != Failed || !skip:
		case interrupted: // the sign might still have come
			*r = unclear(wasInterrupted)
		default:
			r.status, r.cause = Skipped, NotConfigured
		}
	}
	for i, r := range rulings {
		if reason == "" && r.status == Inconclusive {
			reason = fmt.Sprintf("step %q: %s", steps[i].step.Name, r.reason)
		}
	}

	switch {
	case has(func(r ruling) bool { return r.status == Failed }):
		return Failed, reason
	case reason != "":
		return Inconclusive, reason
	case has(func(r ruling) bool { return r.status == Skipped }):
		return Skipped, ""
	case has(func(r ruling) bool { return r.status == NotRun }):
		return Inconclusive, "a step was not run"
	default:
		return Passed, ""
	}
}

// void withdraws the rulings that a refused credential or a failed control
// leaves unproven, and says why. An unreachable gateway and a leak stay findings.
func void(steps []stepEvidence, rulings []ruling) (reason string) {
	for i, r := range rulings {
		if steps[i].answer.refused != "" && r.status == Inconclusive {
			reason = r.reason
			break
		}
		// FAIL-CLOSED judge-control
		if steps[i].step.Control && reason == "" && (r.status == Inconclusive || r.status == Failed && r.cause != Unreachable) {
			reason = fmt.Sprintf("the control %q did not hold: %s", steps[i].step.Name, cmp.Or(r.reason, contrast(r.checks)))
		}
		// END-FAIL-CLOSED
	}
	for i := range rulings {
		r := &rulings[i]
		stands := r.cause == Unreachable || r.cause == Forwarded && !steps[i].step.Control
		if reason != "" && r.status == Failed && !stands {
			*r = unclear(contrast(r.checks))
		}
	}
	return reason
}
