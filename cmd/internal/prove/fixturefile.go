package prove

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/strictyaml"
)

const (
	maxFixturesMiB = 4
	maxFixtures    = 1000
	defaultMode    = 0o644
)

// A suite is what a fixtures file declares.
type suite struct {
	command  string
	contract contract
	all      []fixture
}

// A fixture is one input of a guard, and how the guard must end on it.
type fixture struct {
	name    string
	allowed bool
	exit    *int     // nil if any will do
	classes []string // labels for the proof

	args  []string
	stdin string
	env   map[string]*string // nil unsets
	files []fixtureFile
}

func (f fixture) replaces(name string) bool {
	return slices.ContainsFunc(f.files, func(file fixtureFile) bool { return file.covers(name) })
}

// A fixtureFile takes the place of whatever the copy has under its name.
type fixtureFile struct {
	name           string
	text           string
	mode           fs.FileMode
	absent, folder bool
}

func (file fixtureFile) covers(name string) bool {
	_, inside := within(file.name, name)
	return inside
}

// A fixtureReader reads a fixtures file.
type fixtureReader struct{ strictyaml.Reader }

func parseFixtures(path string, raw []byte) (s suite, err error) {
	r := &fixtureReader{strictyaml.Reader{File: path, Private: true}}
	root := r.Document(raw)
	if root == nil {
		return s, cmp.Or(r.Err(), fmt.Errorf("%s: the file is empty; it needs a command and fixtures", path))
	}
	top := r.Fields(root, "the file", []string{"command", "refuses", "fixtures"})
	s.command = strings.TrimSpace(r.word(top.Get("command"), "command"))
	if s.command == "" {
		r.Fail(root, "", "the file needs a command, the one that runs the guard")
	} else if strings.Contains(s.command, "\u00a0") {
		r.Fail(top.Get("command"), "", "the command holds a no-break space, at which a shell does not split words")
	}
	s.contract = r.contract(top.Get("refuses"))
	items := strictyaml.OneOrMany(top.Get("fixtures"))
	if len(items) > maxFixtures {
		return s, fmt.Errorf("%s has more than %d fixtures", path, maxFixtures)
	}
	for _, item := range slices.DeleteFunc(items, strictyaml.IsNull) {
		f := r.fixture(item, s.contract)
		if f.name != "" && slices.ContainsFunc(s.all, func(other fixture) bool { return other.name == f.name }) {
			r.Fail(item, "", "another fixture is named %q", f.name)
		}
		s.all = append(s.all, f)
	}
	return s, r.Err()
}

func (r *fixtureReader) contract(n *yaml.Node) (c contract) {
	switch {
	case n == nil:
		return c
	case n.Value == "claude-code":
		return claudeCode
	case n.Kind == yaml.ScalarNode || len(n.Content) == 0:
		r.Fail(n, "", "refuses must be claude-code, or a list such as [{exit: 2}]")
		return c
	}
	for _, item := range strictyaml.OneOrMany(n) {
		fields := r.Fields(item, "a refusal", []string{"exit", "stdout"})
		refusal := refusal{exit: r.exit(fields.Get("exit"))}
		for _, e := range r.Entries(fields.Get("stdout"), "stdout") {
			if e.Value.Kind != yaml.ScalarNode {
				r.Fail(e.Value, "write a nested field as {a.b: value}", "a field of stdout must have one value")
			}
			refusal.stdout = append(refusal.stdout, field{e.Name, r.json(e.Value)})
		}
		if len(refusal.stdout) == 0 && (refusal.exit == nil || *refusal.exit == 0) {
			r.Fail(item, "", "a refusal needs an exit other than 0, or fields of stdout")
		}
		c.refusals = append(c.refusals, refusal)
	}
	return c
}

func (r *fixtureReader) fixture(n *yaml.Node, c contract) fixture {
	fields := r.Fields(n, "a fixture", []string{"name", "allowed", "exit", "class", "args", "stdin", "env", "files"})
	if n.Kind != yaml.MappingNode {
		return fixture{}
	}
	f := fixture{name: r.text(fields.Get("name"), "name"), stdin: r.stdin(fields.Optional("stdin"))}
	if f.name == "" {
		r.Fail(n, "", "a fixture needs a name")
	}
	f.exit = r.exit(fields.Optional("exit"))
	switch allowed := fields.Optional("allowed"); {
	case allowed == nil && f.exit == nil:
		r.Fail(n, "", "a fixture needs allowed: true or false, or the exit code that it must get")
	case allowed == nil:
		f.allowed = *f.exit == 0
	case allowed.Decode(&f.allowed) != nil:
		r.Fail(allowed, "", "allowed must be true or false")
	case f.exit != nil && c.anyFailure() && f.allowed != (*f.exit == 0):
		r.Fail(allowed, "", "allowed contradicts exit: without refuses, any exit but 0 is a refusal")
	}
	for _, class := range strictyaml.OneOrMany(fields.Get("class")) {
		f.classes = append(f.classes, r.word(class, "a class"))
	}
	f.env = map[string]*string{}
	for _, arg := range r.Items(fields.Optional("args"), "args") {
		f.args = append(f.args, r.word(arg, "an argument"))
	}
	for _, e := range r.Entries(fields.Optional("env"), "env") {
		if e.Name == "" || strings.ContainsAny(e.Name, "=\x00") {
			r.Fail(e.Key, "", "the name of a variable cannot be empty, or hold = or NUL")
		}
		f.env[e.Name] = nil
		if !strictyaml.IsNull(e.Value) {
			f.env[e.Name] = new(r.word(e.Value, "a variable"))
		}
	}
	for _, e := range r.Entries(fields.Optional("files"), "files") {
		f.files = append(f.files, r.file(e))
	}
	return f
}

func (r *fixtureReader) exit(n *yaml.Node) *int {
	if n == nil {
		return nil
	}
	code, err := strconv.Atoi(n.Value)
	switch {
	case err != nil || code < 0 || code > 255:
		r.Fail(n, "", "exit must be one number from 0 to 255")
	case code == timeoutExit || abnormal(code):
		r.Fail(n, "", "exit %d is no refusal: a shell gives it for a timeout, a signal or a command that cannot run", code)
	}
	return &code
}

// stdin is text as it was typed, or a mapping or a list as one line of JSON.
func (r *fixtureReader) stdin(n *yaml.Node) string {
	if n == nil || n.Kind == yaml.ScalarNode {
		return r.text(n, "stdin")
	}
	return r.json(n) + "\n"
}

// json keeps the order of keys, and the digits of numbers.
func (r *fixtureReader) json(n *yaml.Node) string {
	var parts []string
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.MappingNode:
		for _, e := range r.Entries(n, "stdin") {
			parts = append(parts, jsonText(e.Name)+":"+r.json(e.Value))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case n.Kind == yaml.SequenceNode:
		for _, item := range strictyaml.OneOrMany(n) {
			parts = append(parts, r.json(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case tag == "!!null":
		return "null"
	case tag == "!!bool" || tag == "!!int" || tag == "!!float":
		literal := strings.ToLower(n.Value)
		if !json.Valid([]byte(literal)) {
			r.Fail(n, "put quotes around it if it is text", "JSON does not write a value this way")
		}
		return literal
	default:
		return jsonText(r.Raw(n, "a value"))
	}
}

// jsonText leaves & < and > as they are, as the callers of hooks do.
func jsonText(text string) string {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string has a JSON form
	return strings.TrimSuffix(line.String(), "\n")
}

func (r *fixtureReader) file(e strictyaml.Entry) fixtureFile {
	file := fixtureFile{name: filepath.Clean(e.Name), mode: defaultMode, absent: strictyaml.IsNull(e.Value)}
	if !filepath.IsLocal(file.name) || file.name == "." {
		r.Fail(e.Key, "", "%q is not a path inside --repo", e.Name)
	}
	if e.Value.Kind != yaml.MappingNode {
		file.text = r.text(e.Value, "a file")
		return file
	}
	fields := r.Fields(e.Value, "a file (put JSON in quotes)", []string{"text", "mode", "folder"})
	if len(e.Value.Content) == 0 {
		r.Fail(e.Value, "", "a file must be text; put quotes around {}")
	}
	file.text = r.text(fields.Get("text"), "text")
	if n := fields.Get("folder"); n != nil && (n.Decode(&file.folder) != nil || file.folder && len(fields.Entries) > 1) {
		r.Fail(n, "", "write a folder as {folder: true}, and nothing else")
	}
	if n := fields.Get("mode"); n != nil {
		mode, err := strconv.ParseUint(strings.TrimPrefix(n.Value, "0o"), 8, 9)
		if err != nil {
			r.Fail(n, "", "mode must be octal, from 000 to 777")
		}
		file.mode = fs.FileMode(mode)
	}
	return file
}

// text returns a scalar as it was typed, so that 010 and 1.0 reach the guard just so.
func (r *fixtureReader) text(n *yaml.Node, what string) string {
	return r.Raw(strictyaml.OrNil(n), what)
}

// word is text that is handed to a process.
func (r *fixtureReader) word(n *yaml.Node, what string) string {
	if n != nil && n.Kind == yaml.ScalarNode && strictyaml.IsNull(n) {
		return n.Value
	}
	text := r.text(n, what)
	if strings.Contains(text, "\x00") {
		r.Fail(n, "", "%s cannot hold NUL; use stdin or a file", what)
	}
	return text
}
