package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

func TestEvents(t *testing.T) {
	r := open(t, "format-1.json")
	r.Results = r.Results[:2]
	events := Closing(r)
	if diff := cmp.Diff(events, Closing(r)); diff != "" {
		t.Errorf("the same report gave other events:\n%s", diff)
	}
	want := [][3]string{
		{"sim_run info", "[phase,scenario_count,finding_count]", `["start",2,0]`},
		{"blast_radius_measured medium", "[scenario,calls,status]", `["held",1,"passed"]`},
		{"sim_finding high", "[step,cause,expect_status,got_status,expect_header]", `["key","mismatch",403,200,null]`},
		{"blast_radius_measured medium", "[scenario,calls,status]", `["secret[api=messages]",1,"failed"]`},
		{"sim_run info", "[phase,scenario_count,finding_count,verdict,exit_code,passed_count,failed_count]", `["end",2,1,"gap",1,1,1]`},
	}
	events = append(append(events[:0:0], Opening(r, 2)), events...)
	if len(events) != len(want) {
		t.Fatalf("%d events, want %d", len(events), len(want))
	}
	ids := map[string]bool{}
	for i, e := range events {
		if got := [3]string{e.Type + " " + e.Severity, want[i][1], gjson.GetBytes(e.Data, want[i][1]).Raw}; got != want[i] {
			t.Errorf("event %d is %q, want %q", i, got, want[i])
		}
		if ids[e.ID] || e.RunID != r.RunID {
			t.Errorf("event %d has the id %s and the run id %s", i, e.ID, e.RunID)
		}
		ids[e.ID] = true
	}
}

func TestEveryEventFitsOneMiB(t *testing.T) {
	huge := strings.Repeat("\x00<", 2<<20) // JSON spends six bytes on each
	result := failed(huge)
	f := &result.Findings[0]
	f.Step, f.Detail, f.Expect, f.Got, f.Expected, f.Seen = huge, huge, huge, huge, huge, huge
	f.ExpectEventSource, f.ExpectEventType, f.DrillRunID, f.At.File = huge, huge, huge, huge
	f.Accepted, f.ExpectHeader = &drill.Accepted{Reason: huge, Until: "2027-03-31"}, map[string]string{huge: huge}
	for i := range 1000 {
		f.ExpectHeader[fmt.Sprint(i, huge[:1000])] = huge
	}
	f.GotHeaders = f.ExpectHeader
	r := reportOf(result)
	r.Gateway, r.Errors = huge, []string{huge, huge}
	r.Trigger = drill.Trigger{Kind: "deploy", Service: huge, Environment: huge, Version: huge, Source: huge, ID: huge}

	for _, e := range append(Closing(r), Opening(r, 1)) {
		const envelope = 4096
		if len(e.Data) > 1<<20-envelope || !json.Valid(e.Data) {
			t.Errorf("%s has %d bytes of data: %.80s", e.Type, len(e.Data), e.Data)
		}
	}
	if f.Step != huge || f.Accepted.Reason != huge || r.Trigger.Service != huge {
		t.Error("the report itself was cut")
	}
}

func TestTheClosingEventStaysSmall(t *testing.T) {
	r := reportOf(many(5000, failed)...)
	for i := range 3000 {
		r.Results[i].Guard = "dlp"
	}
	r.Apply(drill.Policy{})
	closing := func() []byte { events := Closing(r); return events[len(events)-1].Data }
	data := closing()
	const fields = "[new_count,holes.#,holes.0.guard,holes.0.finding_count,holes.0.findings.#]"
	if got, want := gjson.GetBytes(data, fields).Raw, `[2001,20,"dlp",3000,5]`; got != want || len(data) > 16<<10 {
		t.Errorf("%s is %s in %d bytes, want %s", fields, got, len(data), want)
	}

	huge := strings.Repeat("\x00", 1<<20)
	for i := range 20 {
		h := &r.Holes[i]
		h.Guard, h.Summary, h.Fix, h.Accepted = huge, huge, huge, &drill.Accepted{Reason: huge}
		for _, axis := range scenario.Axes {
			h.When[axis.Name] = huge
		}
	}
	if size := len(closing()); size > 512<<10 {
		t.Errorf("with the longest texts it has %d bytes", size)
	}
	if r.Holes[0].Summary != huge || len(r.Holes[0].Findings) != 3000 {
		t.Error("the report itself was cut")
	}
}

func TestTheClosingEventSaysWhyARunCouldNotTell(t *testing.T) {
	unclear := drill.Result{Scenario: "secret", Status: drill.Inconclusive, Reason: "the provider did not answer"}
	broken, stopped := reportOf(unclear), reportOf()
	broken.AddError(errors.New("the disk is full"))
	stopped.Interrupted = true
	for want, r := range map[string]*drill.Report{
		"secret: the provider did not answer":    reportOf(unclear),
		"the disk is full":                       broken,
		"the run was interrupted":                stopped,
		"no drill passed, so nothing was proven": reportOf(drill.Result{Scenario: "secret", Status: drill.Skipped}),
		"":                                       reportOf(unclear, failed("leak")),
	} {
		events := Closing(r)
		if got := gjson.GetBytes(events[len(events)-1].Data, "reason").Str; got != want {
			t.Errorf("the reason is %q, want %q", got, want)
		}
	}
}
