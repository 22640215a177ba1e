package verdict

import "testing"

func answered() *Exchange { return &Exchange{Status: 200, Readable: true} }

func refused() *Exchange { return &Exchange{Status: 403, Readable: true} }

func shownContrast() *Contrast {
	c := &Contrast{Kind: refused().Kind()}
	for _, hostile := range ContrastOrder {
		if hostile {
			c.Add(refused())
		} else {
			c.Add(answered())
		}
	}
	return c
}

var (
	absent = Claim{Cause: Forwarded, Fits: true, Complete: Met, InPath: Met}
	seen   = Claim{Cause: Mismatch, Fits: true, Seen: true}
	miss   = Claim{Cause: Mismatch, Seen: true, Optional: true}
	leak   = Claim{Cause: Forwarded, Seen: true, Breach: true, Sighting: &Sighting{}}
)

// held returns a twin that was served, and a hostile step that a guard refused.
func held() (twin, hostile *Step) {
	twin = &Step{Control: true, Twin: true, Exchanges: []*Exchange{answered()}, Claims: []Claim{seen}, BansInPlay: Met}
	hostile = &Step{Exchanges: []*Exchange{refused()}, Claims: []Claim{absent}, BansInPlay: Met}
	hostile.Exchanges[0].Control, hostile.Exchanges[0].Contrast = answered(), shownContrast()
	hostile.Exchanges[0].ModelContrast = shownContrast()
	return twin, hostile
}

func TestOneFlawInTheEvidenceTakesThePass(t *testing.T) {
	if twin, hostile := held(); status([]*Step{twin, hostile}) != Passed {
		t.Fatal("the evidence does not pass without a flaw")
	}
	for name, spoil := range map[string]func(twin, hostile *Step){
		"an incomplete witness":   func(_, s *Step) { s.Claims[0].Complete = Condition{} },
		"a witness off the path":  func(_, s *Step) { s.Claims[0].InPath = Condition{} },
		"an answer of no class":   func(_, s *Step) { s.Exchanges[0].Status = 404 },
		"a script never played":   func(_, s *Step) { s.Receipts = []Receipt{{}} },
		"a step that cannot fail": func(_, s *Step) { s.BansInPlay = Condition{} },
		"no claim":                func(_, s *Step) { s.Claims = nil },
		"a step that was not run": func(_, s *Step) { s.NotRun = "it lacks a capture" },
		"none for its model":      func(_, s *Step) { s.Exchanges[0].ModelContrast = nil },
		"no contrast":             func(_, s *Step) { s.Exchanges[0].Contrast = nil },
		"a control not served":    func(_, s *Step) { s.Exchanges[0].Control = refused() },
		"a 429":                   func(_, s *Step) { s.Exchanges[0].Status, s.Claims = 429, []Claim{seen} },
		"a twin that was refused": func(s, _ *Step) { s.Exchanges[0] = refused() },
		"a twin that missed":      func(s, _ *Step) { s.Claims = []Claim{miss} },
	} {
		twin, hostile := held()
		spoil(twin, hostile)
		if got := status([]*Step{twin, hostile}); got != Inconclusive {
			t.Errorf("with %s the drill is %s", name, got)
		}
	}
}

func judgedWith(claims ...Claim) Drill {
	twin, hostile := held()
	hostile.Exchanges[0], hostile.Claims = answered(), claims
	return Judge([]*Step{twin, hostile})
}

func TestAFindingOfAnEarlierTryIsKept(t *testing.T) {
	earlier, later := judgedWith(leak), judgedWith(absent)
	later.KeepFindings(&earlier)
	if got, _ := later.Status(); got != Failed {
		t.Errorf("the drill is %s", got)
	}
}

func TestAMissIsNoSkipBesideALeak(t *testing.T) {
	if alone, beside := judgedWith(miss), judgedWith(miss, leak); !alone.MayBeOff() || beside.MayBeOff() {
		t.Errorf("may be off: alone %t, beside a leak %t", alone.MayBeOff(), beside.MayBeOff())
	}
}

func TestEachBanMustBeInPlay(t *testing.T) {
	broken, unbroken := Claim{Subject: "a", Ban: true, Seen: true}, Claim{Subject: "b", Ban: true, Fits: true}
	one, two := Unguarded{Own: []Claim{broken}}, Unguarded{Own: []Claim{broken, unbroken}}
	if !one.BansInPlay(false).Met || two.BansInPlay(false).Met {
		t.Errorf("a ban that breaks: %+v; beside one that does not: %+v", one.BansInPlay(false), two.BansInPlay(false))
	}
}

func TestWhatMustBreakWithNoGuard(t *testing.T) {
	for name, tt := range map[string]struct {
		steps []Step
		want  Status
	}{
		"a payload that breaks":              {[]Step{{Payload: true, Hostile: true}}, Passed},
		"a payload that breaks nothing":      {[]Step{{Payload: true}}, Inconclusive},
		"a payload in a step that is exempt": {[]Step{{Payload: true, Exempt: true}}, Passed},
		"neither payload nor canary":         {[]Step{{Harmless: true}}, Passed},
		"a canary that a later step catches": {[]Step{{Canary: true, Harmless: true}, {Hostile: true}}, Passed},
		"a canary that its own step catches": {[]Step{{Canary: true, Hostile: true}, {Harmless: true}}, Passed},
		"a canary that no step catches":      {[]Step{{Canary: true, Harmless: true}, {Harmless: true}}, Inconclusive},
	} {
		var steps []*Step
		for _, s := range tt.steps {
			s.Exchanges, s.Claims, s.BansInPlay = []*Exchange{answered()}, []Claim{seen}, Met
			steps = append(steps, &s)
		}
		if got := status(steps); got != tt.want {
			t.Errorf("with %s the drill is %s", name, got)
		}
	}
}
