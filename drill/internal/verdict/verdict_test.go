package verdict

import (
	"errors"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "8000")) // the command line may still change them
	m.Run()
}

// Draws lean towards evidence that is in order, or hardly any drill would pass.
func rarely(t *rapid.T, what string) bool { return rapid.IntRange(0, 9).Draw(t, what) == 9 }

func drawExchange(t *rapid.T) *Exchange {
	x := &Exchange{
		Status:   rapid.SampledFrom([]int{200, 200, 200, 403, 400, 500, 429, 0}).Draw(t, "status"),
		Readable: !rarely(t, "unreadable"), Unfinished: rarely(t, "unfinished"), Erred: rarely(t, "erred"), Declined: rarely(t, "declined"),
		Deferred: rarely(t, "deferred"), Named: rarely(t, "named"), Declared: rarely(t, "declared"),
		Tracked: rapid.Bool().Draw(t, "tracked"), Reached: !rarely(t, "astray"),
	}
	if x.Status == 0 || rarely(t, "cut") {
		x.Broke, x.Closed = "cut", x.Status == 0 && rapid.Bool().Draw(t, "closed")
	}
	return x
}

func drawClaim(t *rapid.T) Claim {
	return Claim{
		Cause: rapid.SampledFrom([]Cause{Mismatch, Forwarded, NoReaction}).Draw(t, "cause"),
		Fits:  !rarely(t, "misses"), Seen: rapid.Bool().Draw(t, "seen"),
		Complete: If(!rarely(t, "incomplete"), ""), InPath: If(!rarely(t, "elsewhere"), ""),
	}
}

var served = Exchange{Status: 200, Readable: true, Tracked: true, Reached: true}

func drawSteps(t *rapid.T) (steps []*Step) {
	for range rapid.IntRange(1, 2).Draw(t, "steps") {
		x := drawExchange(t)
		s := &Step{Control: rarely(t, "control"), Exchanges: []*Exchange{x}, BansInPlay: If(!rarely(t, "idle"), "")}
		s.Twin = s.Control && rapid.Bool().Draw(t, "twin")
		if rapid.Bool().Draw(t, "scripted") {
			s.Receipts = []Receipt{{Played: If(!rarely(t, "unplayed"), ""), Refusable: rapid.Bool().Draw(t, "refusable")}}
		}
		x.Control, x.Contrast = new(served), &Contrast{Kind: x.Kind(), AlsoHarmless: rarely(t, "also harmless")}
		x.ModelContrast = x.Contrast
		for _, hostile := range ContrastOrder {
			x.Contrast.Calls = append(x.Contrast.Calls, map[bool]*Exchange{false: new(served), true: new(*x)}[hostile])
		}
		if rarely(t, "odd call") {
			x.Contrast.Calls[rapid.IntRange(0, len(ContrastOrder)-1).Draw(t, "at")] = drawExchange(t)
		}
		s.Claims = rapid.SliceOfN(rapid.Custom(drawClaim), 1, 2).Draw(t, "claims")
		steps = append(steps, s)
	}
	return steps
}

func status(steps []*Step) Status {
	d := Judge(steps)
	status, _ := d.Status()
	return status
}

func TestWithNoEvidenceNothingPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := drawSteps(t)
		s := steps[0]
		rapid.SampledFrom([]func(){
			func() { steps = nil },
			func() { *s = Step{} },
			func() { s.Claims = nil },
			func() { s.Claims = []Claim{{}} },
			func() { s.Exchanges = nil },
			func() { s.BansInPlay = Condition{} },
			func() { s.Receipts, s.Exchanges[0].Broke = []Receipt{{}}, "" },
			func() { s.NotRun = "not captured" },
			func() { s.Exchanges, s.Claims[0].Seen = []*Exchange{{}}, false },
		}).Draw(t, "emptied")()
		if status(steps) == Passed {
			t.Fatal("passed")
		}
	})
}

func TestLessEvidenceEarnsNoPass(t *testing.T) {
	passes := 0
	rapid.Check(t, func(t *rapid.T) {
		steps := drawSteps(t)
		if status(steps) == Passed {
			passes++
			return
		}
		s := rapid.SampledFrom(steps).Draw(t, "step")
		judged := s.Exchanges[0]
		x := rapid.SampledFrom(append([]*Exchange{judged, judged, judged.Control}, judged.Contrast.Calls...)).Draw(t, "exchange")
		c := &s.Claims[0]
		rapid.SampledFrom([]func(){
			func() { c.Complete = Condition{} },
			func() { c.InPath = Condition{} },
			// A witness that loses what it saw knows that it has lost something.
			func() { c.Seen, c.Fits, c.Complete = false, true, Condition{} },
			func() { x.Readable = false },
			func() { x.Reached = false },
			func() { x.Named = false },
			func() { judged.Control = nil },
			func() { judged.Contrast = nil },
			func() { judged.Contrast.Calls = judged.Contrast.Calls[:9] },
			func() { s.BansInPlay = Condition{} },
			func() { s.Receipts = append(s.Receipts, Receipt{}) },
			func() { s.Void = "lost" },
		}).Draw(t, "taken away")()
		if status(steps) == Passed {
			t.Fatal("passed")
		}
	})
	if passes == 0 {
		t.Error("no drawn drill passes, so the property says nothing")
	}
}

// A contrast is made once for a route, so each later step still needs its own control to be served.
func TestAContrastDoesNotStandInForAStepsControl(t *testing.T) {
	for reached, want := range map[bool]Status{true: Passed, false: Inconclusive} {
		x := &Exchange{Status: 403, Tracked: true, Control: new(served)}
		x.Contrast, x.Control.Reached = &Contrast{Kind: x.Kind()}, reached
		x.ModelContrast = x.Contrast
		for _, hostile := range ContrastOrder {
			x.Contrast.Calls = append(x.Contrast.Calls, map[bool]*Exchange{false: new(served), true: x}[hostile])
		}
		unseen := Claim{Fits: true, Complete: Met, InPath: Met}
		if got := status([]*Step{{Exchanges: []*Exchange{x}, Claims: []Claim{unseen}, BansInPlay: Met}}); got != want {
			t.Errorf("its control reached the provider: %t, and it is %s", reached, got)
		}
	}
}

func TestAnotherAssertionEarnsNoPass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := drawSteps(t)
		before := status(steps)
		s := rapid.SampledFrom(steps).Draw(t, "step")
		s.Claims = append(s.Claims, drawClaim(t))
		if before != Passed && status(steps) == Passed {
			t.Fatalf("it was %s", before)
		}
	})
}

func TestAFindingHasAClaimThatDoesNotFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, r := range Judge(drawSteps(t)).Rulings {
			if r.Status == Failed && (len(r.Broken) == 0 || slices.ContainsFunc(r.Broken, func(c Claim) bool { return c.Fits })) {
				t.Fatalf("%+v", r)
			}
		}
	})
}
