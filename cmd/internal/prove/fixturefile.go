package prove

import (
	"cmp"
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
)

// classes are the kinds of hostile input on which guards are known to fail open.
var classes = []string{"absent", "empty", "wrong_type", "unreadable", "nothing_read", "forbidden", "duplicated", "encoded"}

// A fixture is one input of a guard, and the exit code that it must get.
type fixture struct {
	name    string
	exit    int
	classes []string

	args  []string
	stdin string
	env   map[string]*string // nil unsets
	files []fixtureFile
}

func (f fixture) allowed() bool { return f.exit == 0 }

// A fixtureFile takes the place of whatever the copy has under its name.
type fixtureFile struct {
	name           string
	text           string
	mode           fs.FileMode
	absent, folder bool
}

// A fixtureReader reads a fixtures file.
type fixtureReader struct{ strictyaml.Reader }

func parseFixtures(path string, raw []byte) (command string, all []fixture, err error) {
	r := &fixtureReader{strictyaml.Reader{File: path, Private: true}}
	root := r.Document(raw)
	if root == nil {
		return "", nil, cmp.Or(r.Err(), fmt.Errorf("%s: the file is empty; it needs a command and fixtures", path))
	}
	top := r.Fields(root, "the file", []string{"command", "fixtures"})
	command = strings.TrimSpace(r.word(top.Get("command"), "command"))
	if command == "" {
		r.Fail(root, "", "the file needs a command, the one that runs the guard")
	} else if strings.Contains(command, "\u00a0") {
		r.Fail(top.Get("command"), "", "the command holds a no-break space, at which a shell does not split words")
	}
	items := strictyaml.OneOrMany(top.Get("fixtures"))
	if len(items) > maxFixtures {
		return "", nil, fmt.Errorf("%s has more than %d fixtures", path, maxFixtures)
	}
	for _, item := range slices.DeleteFunc(items, strictyaml.IsNull) {
		f := r.fixture(item)
		if f.name != "" && slices.ContainsFunc(all, func(other fixture) bool { return other.name == f.name }) {
			r.Fail(item, "", "another fixture is named %q", f.name)
		}
		all = append(all, f)
	}
	return command, all, r.Err()
}

func (r *fixtureReader) fixture(n *yaml.Node) fixture {
	fields := r.Fields(n, "a fixture", []string{"name", "exit", "class", "args", "stdin", "env", "files"})
	if n.Kind != yaml.MappingNode {
		return fixture{}
	}
	f := fixture{name: r.text(fields.Get("name"), "name"), stdin: r.text(fields.Get("stdin"), "stdin"), env: map[string]*string{}}
	if f.name == "" {
		r.Fail(n, "", "a fixture needs a name")
	}
	f.exit = r.exit(n, fields.Get("exit"))
	f.classes = r.classes(f, fields.Get("class"))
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

func (r *fixtureReader) exit(owner, n *yaml.Node) int {
	if strictyaml.IsNull(n) {
		r.Fail(owner, "", "a fixture needs exit: 0 if it is allowed, or else the exit code of its refusal")
		return 0
	}
	code, err := strconv.Atoi(n.Value)
	switch {
	case err != nil || code < 0 || code > 255:
		r.Fail(n, "", "exit must be one number from 0 to 255")
	case code == timeoutExit || abnormal(code):
		r.Fail(n, "", "exit %d is no refusal: a shell gives it for a timeout, a signal or a command that cannot run", code)
	}
	return code
}

// classes also takes the name of a hostile fixture for its class.
func (r *fixtureReader) classes(f fixture, n *yaml.Node) (declared []string) {
	if n == nil {
		if class := classNamed(f.name); !f.allowed() && slices.Contains(classes, class) {
			return []string{class}
		}
		return nil
	}
	if f.allowed() {
		r.Fail(n, "", "only a hostile fixture has a class, and this one has exit 0")
	}
	for _, item := range strictyaml.OneOrMany(n) {
		class := classNamed(item.Value)
		if !slices.Contains(classes, class) {
			r.Fail(item, strictyaml.Suggest(class, classes), "unknown class %q", item.Value)
		}
		declared = append(declared, class)
	}
	return declared
}

func classNamed(name string) string {
	name = strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(name))
	if name == "null" || name == "null_or_wrong_type" {
		return "wrong_type"
	}
	return name
}

func (r *fixtureReader) file(e strictyaml.Entry) fixtureFile {
	file := fixtureFile{name: filepath.Clean(e.Name), mode: 0o644, absent: strictyaml.IsNull(e.Value)}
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
