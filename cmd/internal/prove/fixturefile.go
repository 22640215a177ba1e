package prove

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/decode"
	"mockryx/internal/nearmiss"
	"mockryx/internal/yamlwalk"
)

const (
	maxFixturesFile = 4 << 20
	maxFixtures     = 1000
	maxValues       = 100_000 // with aliases written out
	maxFaults       = 20      // that are shown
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

// A fixtureReader reads a fixtures file strictly. It shows no source lines: they may hold keys.
type fixtureReader struct {
	path string
	errs []error
}

func readLimited(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	}
	return raw, err
}

func parseFixtures(path string, raw []byte) (command string, all []fixture, err error) {
	root, err := onlyDocument(decode.Text(raw))
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	r := &fixtureReader{path: path}
	top := r.fields(root, "the file", "command", "fixtures")
	command = strings.TrimSpace(r.word(top["command"], "command"))
	if command == "" {
		r.fail(root, "the file needs a command, the one that runs the guard")
	} else if strings.Contains(command, "\u00a0") {
		r.fail(top["command"], "the command holds a no-break space, at which a shell does not split words")
	}
	items := yamlwalk.OneOrMany(top["fixtures"])
	if len(items) > maxFixtures {
		return "", nil, fmt.Errorf("%s has more than %d fixtures", path, maxFixtures)
	}
	for _, item := range slices.DeleteFunc(items, yamlwalk.IsNull) {
		f := r.fixture(item)
		if f.name != "" && slices.ContainsFunc(all, func(other fixture) bool { return other.name == f.name }) {
			r.fail(item, "another fixture is named %q", f.name)
		}
		all = append(all, f)
	}
	return command, all, errors.Join(r.errs...)
}

func onlyDocument(text []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; it needs a command and fixtures")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("not valid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), yamlwalk.Suspect(text))
		case yamlwalk.IsNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("a second YAML document starts at line %d; a file has one command", document.Line)
		case spend(&document, maxValues) < 0:
			return nil, fmt.Errorf("the file has more than %d values, with its aliases written out", maxValues)
		default:
			root = document.Content[0]
		}
	}
}

// spend takes one from the budget for each node, and stops below zero. So an alias cycle ends too.
func spend(n *yaml.Node, budget int) int {
	budget--
	for _, child := range yamlwalk.Resolve(n).Content {
		if budget < 0 {
			break
		}
		budget = spend(child, budget)
	}
	return budget
}

func (r *fixtureReader) fixture(n *yaml.Node) fixture {
	fields := r.fields(n, "a fixture", "name", "exit", "class", "args", "stdin", "env", "files")
	if n.Kind != yaml.MappingNode {
		return fixture{}
	}
	f := fixture{name: r.text(fields["name"], "name"), stdin: r.text(fields["stdin"], "stdin"), env: map[string]*string{}}
	if f.name == "" {
		r.fail(n, "a fixture needs a name")
	}
	f.exit = r.exit(n, fields["exit"])
	f.classes = r.classes(f, fields["class"])
	if args := fields["args"]; !yamlwalk.IsNull(args) {
		if args.Kind != yaml.SequenceNode {
			r.fail(args, "args must be a list, with an item for each argument")
		}
		for _, arg := range args.Content {
			f.args = append(f.args, r.word(yamlwalk.Resolve(arg), "an argument"))
		}
	}
	for _, e := range r.entries(fields["env"], "env") {
		if e.Key.Value == "" || strings.ContainsAny(e.Key.Value, "=\x00") {
			r.fail(e.Key, "the name of a variable cannot be empty, or hold = or NUL")
		}
		f.env[e.Key.Value] = nil
		if !yamlwalk.IsNull(e.Value) {
			f.env[e.Key.Value] = new(r.word(e.Value, "a variable"))
		}
	}
	for _, e := range r.entries(fields["files"], "files") {
		f.files = append(f.files, r.file(e))
	}
	return f
}

func (r *fixtureReader) exit(owner, n *yaml.Node) int {
	if yamlwalk.IsNull(n) {
		r.fail(owner, "a fixture needs exit: 0 if it is allowed, or else the exit code of its refusal")
		return 0
	}
	code, err := strconv.Atoi(n.Value)
	switch {
	case err != nil || code < 0 || code > 255:
		r.fail(n, "exit must be one number from 0 to 255")
	case code == timeoutExit || abnormal(code):
		r.fail(n, "exit %d is no refusal: a shell gives it for a timeout, a signal or a command that cannot run", code)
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
		r.fail(n, "only a hostile fixture has a class, and this one has exit 0")
	}
	for _, item := range yamlwalk.OneOrMany(n) {
		class := classNamed(item.Value)
		if !slices.Contains(classes, class) {
			r.fail(item, "unknown class %q; %s", item.Value, choose(class, classes))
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

func (r *fixtureReader) file(e yamlwalk.Entry) fixtureFile {
	file := fixtureFile{name: filepath.Clean(e.Key.Value), mode: 0o644, absent: yamlwalk.IsNull(e.Value)}
	if !filepath.IsLocal(file.name) || file.name == "." {
		r.fail(e.Key, "%q is not a path inside --repo", e.Key.Value)
	}
	if e.Value.Kind != yaml.MappingNode {
		file.text = r.text(e.Value, "a file")
		return file
	}
	fields := r.fields(e.Value, "a file (put JSON in quotes)", "text", "mode", "folder")
	if len(e.Value.Content) == 0 {
		r.fail(e.Value, "a file must be text; put quotes around {}")
	}
	file.text = r.text(fields["text"], "text")
	if n := fields["folder"]; n != nil && (n.Decode(&file.folder) != nil || file.folder && len(fields) > 1) {
		r.fail(n, "write a folder as {folder: true}, and nothing else")
	}
	if n := fields["mode"]; n != nil {
		mode, err := strconv.ParseUint(strings.TrimPrefix(n.Value, "0o"), 8, 9)
		if err != nil {
			r.fail(n, "mode must be octal, from 000 to 777")
		}
		file.mode = fs.FileMode(mode)
	}
	return file
}

// text returns a scalar as it was typed, so that 010 and 1.0 reach the guard just so.
func (r *fixtureReader) text(n *yaml.Node, what string) (text string) {
	switch {
	case yamlwalk.IsNull(n):
	case n.Kind != yaml.ScalarNode || n.Decode(&text) != nil:
		r.fail(n, "%s must be text; put quotes around it", what)
	}
	return text
}

// word is text that is handed to a process.
func (r *fixtureReader) word(n *yaml.Node, what string) string {
	if n != nil && n.Kind == yaml.ScalarNode && yamlwalk.IsNull(n) {
		return n.Value
	}
	text := r.text(n, what)
	if strings.Contains(text, "\x00") {
		r.fail(n, "%s cannot hold NUL; use stdin or a file", what)
	}
	return text
}

func (r *fixtureReader) fields(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, e := range r.entries(n, what) {
		if !slices.Contains(known, e.Key.Value) {
			r.fail(e.Key, "unknown key %q in %s; %s", e.Key.Value, what, choose(e.Key.Value, known))
		}
		fields[e.Key.Value] = e.Value
	}
	return fields
}

func (r *fixtureReader) entries(n *yaml.Node, what string) []yamlwalk.Entry {
	if yamlwalk.IsNull(n) {
		return nil
	}
	return slices.Concat(yamlwalk.Mappings(n, what, r.fail)...)
}

func (r *fixtureReader) fail(n *yaml.Node, format string, args ...any) {
	if len(r.errs) < maxFaults {
		r.errs = append(r.errs, fmt.Errorf("%s:%d:%d: %s", r.path, n.Line, n.Column, fmt.Sprintf(format, args...)))
	}
}

func choose(word string, choices []string) string {
	if meant, ok := nearmiss.Nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "use " + strings.Join(choices, ", ")
}
