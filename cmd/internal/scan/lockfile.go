package scan

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/decode"
)

const newLockFile = `# The guards that must hold, and the holes that are known. Each run searches afresh.
# mockryx scan --write keeps this up to date, but never drops a guard: delete its line to do that.
name: scan
scan: {}
`

// documentStart is a line that begins a document. YAML allows it nowhere else.
var documentStart = regexp.MustCompile(`(?m)^---[ \t]*(#.*)?\r?\n`)

// rewrite returns a scenario file in which the lock that was old is next. Its other documents stay byte for byte,
// and what has not changed in the lock keeps its node, and so its comments.
func rewrite(raw []byte, old, next *scenario.Lock) ([]byte, error) {
	text := decode.Text(raw)
	from := 0
	for _, mark := range append(documentStart.FindAllIndex(text, -1), []int{len(text), len(text)}) {
		var document yaml.Node
		if yaml.Unmarshal(text[from:mark[0]], &document) != nil || document.Content == nil || member(document.Content[0], "scan") == nil {
			from = mark[1]
			continue
		}
		update(member(document.Content[0], "scan"), old, next)
		var out bytes.Buffer
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(&document), encoder.Close()); err != nil {
			return nil, err
		}
		lock := out.Bytes()
		if bytes.Contains(text[from:mark[0]], []byte("\r\n")) {
			lock = bytes.ReplaceAll(lock, []byte("\n"), []byte("\r\n"))
		}
		return slices.Concat(text[:from], lock, text[mark[0]:]), nil
	}
	return nil, errors.New("the lock is no document of its own")
}

func update(n *yaml.Node, old, next *scenario.Lock) {
	n.Style = 0
	sameGuard := func(a, b scenario.Guard) bool { return a.Name == b.Name }
	put(n, "guards", items(member(n, "guards"), old.Guards, next.Guards, sameGuard, guardNode))

	models := &yaml.Node{Kind: yaml.MappingNode}
	if before := member(n, "models"); before != nil && before.Kind == yaml.MappingNode {
		models = before
	}
	for _, routes := range old.Models {
		if !slices.ContainsFunc(next.Models, func(r scenario.Routes) bool { return r.Model == routes.Model }) {
			put(models, routes.Model, nil)
		}
	}
	for _, routes := range next.Models {
		put(models, routes.Model, inOneLine(routes.APIs))
	}
	put(n, "models", models)

	for _, option := range []struct {
		key     string
		was, is bool
	}{
		{"evasions", old.Evasions, next.Evasions}, {"logs", old.Logs, next.Logs}, {"telemetry", old.Telemetry, next.Telemetry},
		{"no_provider", old.NoProvider, next.NoProvider}, {"only_these_models", old.OnlyModels, next.OnlyModels},
	} {
		if option.is && !option.was {
			put(n, option.key, inOneLine(true))
		}
	}
	sameEntry := func(a, b scenario.Acceptance) bool {
		return a.Guard == b.Guard && a.Untested == b.Untested && maps.Equal(a.When, b.When)
	}
	accept := items(member(n, "accept"), old.Accept, next.Accept, sameEntry, acceptNode)
	if len(accept.Content) > 0 || member(n, "accept") != nil {
		put(n, "accept", accept)
	}
}

// items returns the list of next. before is that of old, and may be nil.
func items[T any](before *yaml.Node, old, next []T, same func(a, b T) bool, write func(T) *yaml.Node) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	if before == nil || before.Kind != yaml.SequenceNode {
		old = nil
	}
	for _, item := range next {
		n := write(item)
		if at := slices.IndexFunc(old, func(o T) bool { return same(o, item) }); at >= 0 && reflect.DeepEqual(old[at], item) {
			n = before.Content[at]
		} else if at >= 0 {
			keepComments(n, before.Content[at])
		}
		list.Content = append(list.Content, n)
	}
	return list
}

func guardNode(g scenario.Guard) *yaml.Node {
	if slices.ContainsFunc(scenario.CommonGuards(), func(common scenario.Guard) bool { return reflect.DeepEqual(common, g) }) {
		return inOneLine(g.Name)
	}
	n := inOneLine(g)
	if forms := member(n, "forms"); forms != nil { // each on a line of its own
		n.Style = 0
		for _, form := range forms.Content {
			form.Style = yaml.FlowStyle
		}
	}
	return n
}

func acceptNode(a scenario.Acceptance) *yaml.Node {
	n := inOneLine(struct {
		Guard    string        `yaml:",omitempty"`
		When     scenario.When `yaml:",omitempty"`
		Untested string        `yaml:",omitempty"`
		Reason   string
	}{a.Guard, a.When, a.Untested, a.Reason})
	put(n, "until", &yaml.Node{Kind: yaml.ScalarNode, Value: a.Until.Format(time.DateOnly)})
	if a.When != nil {
		n.LineComment = "# " + string(drill.SeverityOf(a.When)) // for the reviewer
	}
	return n
}

func inOneLine(value any) *yaml.Node {
	n := new(yaml.Node)
	if err := n.Encode(value); err != nil {
		panic(fmt.Sprint("scan: a lock holds only texts, lists and mappings: ", err))
	}
	if n.Kind != yaml.ScalarNode {
		n.Style = yaml.FlowStyle
	}
	return n
}

func keyAt(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func member(mapping *yaml.Node, key string) *yaml.Node {
	if at := keyAt(mapping, key); at >= 0 {
		return mapping.Content[at+1]
	}
	return nil
}

// put sets a member, or deletes it if value is nil.
func put(mapping *yaml.Node, key string, value *yaml.Node) {
	switch at := keyAt(mapping, key); {
	case at < 0 && value != nil:
		mapping.Content = append(mapping.Content, inOneLine(key), value)
	case at < 0:
	case value == nil:
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	default:
		keepComments(value, mapping.Content[at+1])
		// The library drops the comment at the end of a list's line once the list takes several.
		if name := mapping.Content[at]; value.Kind != yaml.ScalarNode && value.Style != yaml.FlowStyle && value.LineComment != "" {
			name.LineComment, value.LineComment = value.LineComment, ""
		}
		mapping.Content[at+1] = value
	}
}

func keepComments(n, from *yaml.Node) {
	n.HeadComment, n.LineComment, n.FootComment = from.HeadComment, from.LineComment, from.FootComment
}
