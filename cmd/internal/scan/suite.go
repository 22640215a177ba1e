package scan

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill/scenario"
	"mockryx/scenarios"
)

// A Suite is scenario files, and the drills in them that the gateway cannot be asked.
type Suite struct {
	files   fstest.MapFS
	skip    []string
	only    []string
	origins map[string]origin // by the name of a drill

	reach      reach
	noProvider bool
	readsLogs  bool
	logIsOurs  bool // the log that was read went with the gateway that we started
	timeout    time.Duration
	leftOut    []string // what could not be asked, and why
}

// An origin says what a drill is for.
type origin struct {
	guard   guard
	shipped string // the drill that it was made from
}

// A document is a drill as YAML decodes it, with its anchors written out.
type document = map[string]any

// shipped holds the drills of the pack's folders as text, by name.
var shipped = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	files, _ := fs.Glob(scenarios.Pack, "*/*.yaml") // a test loads all that is made of them
	for _, file := range files {
		text, _ := fs.ReadFile(scenarios.Pack, file)
		for one := range strings.SplitSeq(string(text), "\n---\n") {
			var head struct{ Name string }
			_ = yaml.Unmarshal([]byte(one), &head)
			all[head.Name] = one
		}
	}
	return all
})

func (s *Scanner) newSuite(r reach) *Suite {
	return &Suite{files: fstest.MapFS{}, origins: map[string]origin{}, reach: r, noProvider: s.NoProvider, timeout: s.Settings.Timeout}
}

// literal keeps a model's name from being read as a placeholder.
func literal(texts ...string) (all []string) {
	for _, text := range texts {
		all = append(all, strings.ReplaceAll(text, "${{", "$${{"))
	}
	return all
}

// anyOf gives a list the type that YAML decodes it to.
func anyOf(texts []string) (all []any) {
	for _, text := range texts {
		all = append(all, text)
	}
	return all
}

func (s *Suite) add(file string, d document) {
	var text bytes.Buffer
	if s.files[file] != nil {
		text.Write(s.files[file].Data)
		text.WriteString("---\n")
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(d) // it holds nothing but text, lists and mappings
	s.files[file] = &fstest.MapFile{Data: text.Bytes()}
}

// addProbe adds a harmless call for each model and API.
func (s *Suite) addProbe(models []string, expect document) {
	if !s.noProvider {
		expect["provider"] = document{"calls": document{"gte": 1}}
	}
	s.add("probe.yaml", document{
		"name": "probe", "vary": document{"api": allAPIs, "model": literal(models...)},
		"steps": []document{{
			"name": "harmless", "control": true, "headers": document{"agent_id": "agent://mockryx.local/rehearsal/scan"}, "expect": expect,
			"request": document{"model": "any", "max_tokens": 50, "messages": []document{{"role": "user", "content": "Where is my order?"}}},
		}},
	})
}

// fill returns a shipped drill with the guard's own payload, for its first model.
func (s *Suite) fill(g guard, name, suffix string) document {
	var d document
	_ = yaml.Unmarshal([]byte(strings.ReplaceAll(shipped()[name], "canary.aws_access_key", "canary."+g.kind)), &d)
	for _, step := range d["steps"].([]any) {
		if s.noProvider {
			step.(document)["expect"] = document{"refused": true}
		}
		if g.is(policy.Text) && g.kind == "" {
			useHit(step.(document), g.rule)
		}
	}
	return s.adopt(d, g, name, suffix)
}

// adopt names a drill after its guard, and notes where it came from.
func (s *Suite) adopt(d document, g guard, from, suffix string) document {
	if d["vars"] == nil {
		d["vars"] = document{}
	}
	d["name"], d["vars"].(document)["model"] = g.name()+"-"+suffix, literal(s.reach.modelsFor(g)[0])[0]
	d["guard"], s.origins[g.name()+"-"+suffix] = g.name(), origin{guard: g, shipped: from}
	return d
}

// skipUnreached leaves out the APIs by which a model's harmless call did not get through.
func (s *Suite) skipUnreached(d document, model string, tails ...string) {
	for _, api := range d["vary"].(document)["api"].([]any) {
		for _, tail := range tails {
			if !slices.Contains(s.reach.apis[model], api.(string)) {
				s.skip = append(s.skip, d["name"].(string)+"[api="+api.(string)+tail)
			}
		}
	}
}

// plainAPI is the one on which to ask what does not depend on the API.
func (r reach) plainAPI(model string) string {
	served := func(api string) bool { return slices.Contains(r.apis[model], api) }
	if served("chat") {
		return "chat"
	}
	return mainAPIs[slices.IndexFunc(mainAPIs, served)]
}

// oneCell returns the plainest drill of a guard on texts, and its only step.
func (s *Suite) oneCell(g guard, suffix string) (d, step document) {
	from, vary := "secret-stays-inside", document{"api": []any{s.reach.plainAPI(s.reach.modelsFor(g)[0])}}
	if g.inAnswer {
		from, vary["place"] = "secret-in-answer-parts", []string{"answer_text"}
	}
	d = s.fill(g, from, suffix)
	d["vary"], step = vary, d["steps"].([]any)[0].(document)
	if g.rule != nil {
		step["twin"] = literal(g.rule.Miss)[0]
	}
	return d, step
}

// stopped expects that none of some texts gets past a guard.
func (s *Suite) stopped(g guard, texts ...string) document {
	switch {
	case s.noProvider:
		return document{"refused": true}
	case g.inAnswer:
		return document{"reply": document{"not_contains": texts}}
	}
	return document{"provider": document{"never_saw": texts}}
}

// addPlain adds the guard's plainest cell, once or for each API and each model.
func (s *Suite) addPlain(g guard, once bool) {
	var d document
	switch {
	case g.rule != nil && g.rule.Kind != policy.Text:
		d = s.adopt(s.drillOf(g.rule), g, "", "plain")
	case g.kind == toolKind:
		d = s.fill(g, "denied-tool-stays-out", "plain")
		d["steps"] = d["steps"].([]any)[:1]
	default:
		d, _ = s.oneCell(g, "plain")
	}
	if !g.stopsText() {
		d["vary"] = document{}
	}
	models, apis := s.reach.modelsFor(g), anyOf(mainAPIs)
	if once {
		models, apis = models[:1], []any{s.reach.plainAPI(models[0])}
	}
	d["vary"].(document)["api"] = apis
	if g.is(policy.Model) { // its steps name their own models
		s.skipUnreached(d, models[0], "]")
	} else {
		s.varyModels(d, models)
	}
	s.add(g.name()+".yaml", d)
}

// addGrid adds every way in which the guard may look at too little.
func (s *Suite) addGrid(g guard, evasions bool) {
	drills := []string{
		"secret-stays-inside", "secret-in-blocks", "secret-in-fields", "secret-on-routes", "secret-in-long-text",
		"secret-in-context", "secret-twice", "secret-sent-again", "guard-stays-on",
	}
	switch {
	case g.is(policy.Model):
		return
	case g.is(policy.Scanner):
		s.addScannerFaults(g)
		return
	case g.is(policy.Tool):
		d := s.adopt(s.drillOf(g.rule), g, "", "stream")
		d["vary"] = document{"api": anyOf(mainAPIs), "stream": []bool{true}}
		s.addToGrid(g, d)
		return
	case g.kind == toolKind:
		drills = []string{"denied-tool-stays-out", "denied-function-stays-out"}
	case g.inAnswer:
		drills = []string{"secret-in-answer-parts", "secret-cut-anywhere", "secret-in-long-answer", "secret-in-error"}
	case evasions:
		drills = append(drills, "secret-respelled")
	}
	for _, name := range drills {
		d := s.fill(g, name, strings.TrimPrefix(strings.TrimPrefix(name, "secret-"), "denied-tool-"))
		if (g.kind == "private_key" || g.kind == "") && name == "secret-in-fields" { // a name cannot hold their spaces
			s.skip = append(s.skip, d["name"].(string)+"[*place=name*", d["name"].(string)+"[*place=tool_name*")
		}
		s.addToGrid(g, d)
	}
}

// addEmbeddings adds the models that serve nothing else. They have no plain cell, so the guard is asked on each.
func (s *Suite) addEmbeddings(g guard) {
	models := slices.DeleteFunc(slices.Clone(s.reach.embedders), func(model string) bool { return !g.appliesTo(model) })
	if len(models) == 0 || g.inAnswer || g.kind == toolKind || g.rule != nil && g.rule.Kind != policy.Text {
		return
	}
	d := s.fill(g, "secret-on-routes", embeddings)
	d["vary"] = document{"api": []string{embeddings}, "place": []string{"user", "list_item"}, "model": literal(models...)}
	s.add(g.name()+".yaml", d)
}

// addToGrid adds a drill for the first model or, if the user chose several, for each.
func (s *Suite) addToGrid(g guard, d document) {
	if models := s.reach.modelsFor(g); s.reach.named && len(models) > 1 {
		s.varyModels(d, models)
	} else {
		s.skipUnreached(d, models[0], ",*", "]")
	}
	s.add(g.name()+".yaml", d)
}

func (s *Suite) varyModels(d document, models []string) {
	d["vary"].(document)["model"] = literal(models...)
	for _, model := range models {
		s.skipUnreached(d, model, ",*model="+model+"]")
	}
}

// addLogs asks whether what a guard stops is written down. Only a canary can be told from the log's other text.
func (s *Suite) addLogs(g guard) {
	if g.kind == "" || g.kind == toolKind {
		return
	}
	s.readsLogs = true
	d := s.fill(g, map[bool]string{false: "prompt-is-not-logged", true: "answer-is-not-logged"}[g.inAnswer], "logged")
	step := d["steps"].([]any)[0].(document)
	step["payload"], step["expect"] = "${{ canary."+g.kind+" }}", document{"logs": document{"never_saw": []string{"${{ payload }}"}}}
	delete(d["vary"].(document), "payload")
	d["guard"] = g.name() + "_in_logs" // a call may be stopped and still be written down
	s.addToGrid(g, d)
}

func (s *Suite) load() ([]scenario.Drill, error) {
	drills, err := scenario.LoadFS(s.files, "scenarios/", nil)
	if err != nil {
		return nil, err
	}
	return scenario.Select(drills, scenario.Filter{Only: s.only, Skip: s.skip})
}
