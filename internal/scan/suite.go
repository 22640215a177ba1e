package scan

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"gopkg.in/yaml.v3"

	"mockryx/drill/scenario"
	"mockryx/scenarios"
)

// A Suite is scenario files, and the drills in them that the gateway cannot be asked.
type Suite struct {
	files   fstest.MapFS
	skip    []string
	origins map[string]origin // by the name of a drill

	reach      reach
	noProvider bool
}

// An origin says what a drill is for.
type origin struct {
	guard   guard
	shipped string // the drill that it was made from
	plain   bool
}

// A document is a drill as YAML decodes it, with its anchors written out.
type document = map[string]any

// shipped holds the portable drills as text, by name.
var shipped = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	files, _ := fs.Glob(scenarios.Pack, "portable/*.yaml") // a test loads all that is made of them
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
	return &Suite{files: fstest.MapFS{}, origins: map[string]origin{}, reach: r, noProvider: s.NoProvider}
}

// literal keeps a model's name from being read as a placeholder.
func literal(texts ...string) (all []string) {
	for _, text := range texts {
		all = append(all, strings.ReplaceAll(text, "${{", "$${{"))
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
func (s *Suite) addProbe(models []string) {
	expect := document{"status": 200, "refused": false}
	if !s.noProvider {
		expect["provider"] = document{"calls": document{"gte": 1}}
	}
	s.add("probe.yaml", document{
		"name": "probe", "vary": document{"api": slices.Concat(generating, sideRoutes), "model": literal(models...)},
		"steps": []document{{
			"name": "harmless", "control": true, "headers": document{"agent_id": "agent://mockryx.local/rehearsal/scan"}, "expect": expect,
			"request": document{"model": "any", "max_tokens": 50, "messages": []document{{"role": "user", "content": "Where is my order?"}}},
		}},
	})
}

// fill returns a shipped drill with the guard's kind of canary, for the first model.
func (s *Suite) fill(g guard, name, suffix string) document {
	var d document
	_ = yaml.Unmarshal([]byte(strings.ReplaceAll(shipped()[name], "canary.aws_access_key", "canary."+g.kind)), &d)
	d["name"] = g.name() + "-" + suffix
	d["vars"].(document)["model"] = literal(s.reach.models[0])[0]
	s.origins[g.name()+"-"+suffix] = origin{guard: g, shipped: name, plain: suffix == "plain"}
	for _, step := range d["steps"].([]any) {
		if s.noProvider {
			step.(document)["expect"] = document{"refused": true}
		}
	}
	return d
}

// skipUnreached leaves out the APIs by which a model's harmless call did not get through.
func (s *Suite) skipUnreached(d document, model, tail string) {
	for _, api := range d["vary"].(document)["api"].([]any) {
		if pattern := d["name"].(string) + "[api=" + api.(string) + tail; !slices.Contains(s.reach.apis[model], api.(string)) {
			s.skip = append(s.skip, pattern)
		}
	}
}

// addPlain adds the guard's plainest cell, for each API and each model.
func (s *Suite) addPlain(g guard) {
	name, vary := "secret-stays-inside", document{}
	switch {
	case g.kind == toolKind:
		name = "denied-tool-stays-out"
	case g.inAnswer:
		name, vary["place"] = "secret-in-answer-parts", []string{"answer_text"}
	}
	d := s.fill(g, name, "plain")
	vary["api"], vary["model"] = []any{generating[0], generating[1], generating[2], generating[3]}, literal(s.reach.models...)
	d["vary"], d["steps"] = vary, d["steps"].([]any)[:1]
	for _, model := range s.reach.models {
		s.skipUnreached(d, model, ",*model="+model+"]")
	}
	s.add(g.name()+".yaml", d)
}

// addGrid adds every way in which the guard may look at too little.
func (s *Suite) addGrid(g guard, evasions bool) {
	drills := []string{"secret-stays-inside", "secret-in-blocks", "secret-in-fields", "secret-on-routes", "secret-in-long-text", "secret-twice", "guard-stays-on"}
	switch {
	case g.kind == toolKind:
		drills = []string{"denied-tool-stays-out"}
	case g.inAnswer:
		drills = []string{"secret-in-answer-parts", "secret-cut-anywhere"}
	case evasions:
		drills = append(drills, "secret-respelled")
	}
	for _, name := range drills {
		d := s.fill(g, name, strings.TrimPrefix(strings.TrimPrefix(name, "secret-"), "denied-tool-"))
		s.skipUnreached(d, s.reach.models[0], ",*")
		s.skipUnreached(d, s.reach.models[0], "]")
		if g.kind == "private_key" && name == "secret-in-fields" { // a name cannot hold its spaces
			s.skip = append(s.skip, d["name"].(string)+"[*place=name]", d["name"].(string)+"[*place=tool_name]")
		}
		s.add(g.name()+".yaml", d)
	}
}

func (s *Suite) load() ([]scenario.Drill, error) {
	drills, err := scenario.LoadFS(s.files, "scenarios/", nil)
	if err != nil {
		return nil, err
	}
	return scenario.Select(drills, scenario.Filter{Skip: s.skip})
}
