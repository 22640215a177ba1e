package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"mockryx/internal/costly"
)

// serveBrokenDemo leaves the demo running with some guards off, and returns its dashboard and its bus.
func serveBrokenDemo(t *testing.T, guards string, flags ...string) (agentProcess, *agentBus) {
	args := append([]string{"demo", "--serve", "--listen", "127.0.0.1:0", "--break", guards}, flags...)
	demo := agentProcess{process: start(t, args...)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(demo.stderr.String())
		}
	})
	demo.logs(" --wait\n")
	found := regexp.MustCompile(`dashboard is at (\S+) (?s:.*) --bus nats://(\S+)`).FindStringSubmatch(demo.output())
	demo.url = found[1]
	return demo, joinAgentBus(t, "", &agentNode{address: found[2]})
}

// closedSchema is the published one, but refuses a field of data that it does not explain.
func closedSchema(t *testing.T) *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(readFile(t, "../../docs/events.schema.json")))
	agentMust(t, err)
	var closeObjects func(node any)
	closeObjects = func(node any) {
		object, _ := node.(map[string]any)
		if object["type"] == "object" && object["properties"] != nil {
			object["additionalProperties"] = false
		}
		for _, child := range object {
			closeObjects(child)
		}
	}
	closeObjects(document.(map[string]any)["$defs"])
	compiler := jsonschema.NewCompiler()
	agentMust(t, compiler.AddResource("closed.json", document))
	schema, err := compiler.Compile("closed.json")
	agentMust(t, err)
	return schema
}

func TestEventsNameTheServiceAndTheHole(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	_, bus := serveBrokenDemo(t, "dlp", "--only", "secret-*", "--only", "mcp-*", "--only", "guard-stays-on*")
	schema := closedSchema(t)
	var closing gjson.Result
	var findings []gjson.Result
	for _, e := range bus.events("AGENT_EVENTS") {
		if e.Source() != "mockryx" {
			continue
		}
		text, err := json.Marshal(e)
		agentMust(t, err)
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(text)))
		agentMust(t, err)
		agentMust(t, schema.Validate(document))
		if data := gjson.ParseBytes(e.Data()); e.Type() == "sim_finding" {
			findings = append(findings, data)
		} else if data.Get("phase").Str == "end" {
			closing = data
		}
	}
	if len(findings) < 100 || !slices.ContainsFunc(findings, func(f gjson.Result) bool { return f.Get("leaked").Bool() }) {
		t.Fatalf("%d findings, or no leak among them", len(findings))
	}
	for _, f := range findings {
		hole := closing.Get(`holes.#(id=="` + f.Get("hole.id").Str + `")`)
		same := hole.Exists() && hole.Get("[severity,summary]").Raw == f.Get("hole.[severity,summary]").Raw
		if !same || f.Get("[service,environment,version]").Raw != `["sandbox","demo","1"]` {
			t.Fatalf("the finding %s\nhas the hole %s", f, hole)
		}
	}
	holes := closing.Get("holes.#").Int()
	if holes > 8 || closing.Get("new_count").Int() != holes || closing.Get("holes.0.severity").Str != "critical" {
		t.Errorf("the run closed with %s", closing)
	}
}

func TestTheClosingEventIsEnoughForAnAlert(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill+"---\n"+agentGaps)
	s.serve("--dashboard-url", "https://drills.example.com/")
	var want []string
	for i, counts := range []string{"1,0,0", "1,1,0", "0,1,1"} {
		s.dlpOff.Store(i == 1)
		id := s.trigger("v1", "--format", "json").exits(1).report().RunID
		want = append(want, `["gateway",`+counts+`,"https://drills.example.com/run?id=`+id+`"]`)
	}
	s.settle()
	var got []string
	for _, e := range s.events("AGENT_EVENTS") {
		if data := gjson.ParseBytes(e.Data()); data.Get("phase").Str == "end" {
			got = append(got, data.Get("[trigger.service,new_count,known_count,fixed_count,url]").Raw)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the runs closed with\n%s\nwant\n%s", got, want)
	}
}
