package prove

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/yaml.v3"

	"mockryx/internal/decode"
)

// A language is what has to be known about a kind of file in order to mutate it.
type language struct {
	endings      []string
	interpreters *regexp.Regexp // in the #! line of a file without a known ending
	code         bool           // false for a config file

	noOp    string // empty if nothing at all will do
	canary  string // a line that stops the file from loading
	parsers []parser

	fragment  *regexp.Regexp // in a block's code: it is part of a longer statement, which a no-op would end
	pipeStage string         // the no-op after a line that ends in a pipe

	tokens   *regexp.Regexp // comments and literals, to find markers that are only text
	unbuilt  *regexp.Regexp // in a test's output: the mutant never ran
	crashed  *regexp.Regexp // in a test's output: the mutant is broken, not merely unguarded
	stumbled *regexp.Regexp // in a test's output: an accident, which is a crash unless an assertion failed too
	timedOut *regexp.Regexp
}

// A parser says whether a file is well formed: in this process, or by a command run beside the file.
type parser struct {
	parse   func([]byte) error
	command string
}

const (
	junk = "]) mockryx canary" // no language here can parse it

	quoted    = `"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\(?s:.)|[^'\\\n])*'`
	cComments = `//.*|/\*(?s:.*?)\*/`
	jsRegexp  = `(?:[=(,:!&|?\[]|return)\s*/(?:\\.|[^/*\\\n])(?:\\.|[^/\\\n])*/`

	compilePython = ` -I -S -c "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')" {file}`
)

var languages = []language{
	{endings: []string{".yaml", ".yml"}, canary: junk, parsers: []parser{{parse: parseYAML}}},
	{endings: []string{".json"}, canary: junk, parsers: []parser{{parse: parseJSON}}},
	{endings: []string{".toml"}, canary: junk, parsers: []parser{{parse: parseTOML}}},
	{
		endings: []string{".sh", ".bash", ".zsh"}, interpreters: regexp.MustCompile(`\b(ba|da|k|z)?sh\b`), code: true,
		// A shell goes on after junk, and after a syntax error in a sourced file.
		// With the semicolon the no-op does not parse as an item of an array.
		noOp: ":;", canary: "exit 97 # mockryx canary",
		fragment: regexp.MustCompile(`(\||&&)\s*\z`), pipeStage: "cat",
		parsers: []parser{{command: "sh -n {file}"}, {command: "bash -n {file}"}, {command: "zsh -n {file}"}},
		crashed: regexp.MustCompile(`(?m): ((command )?not found|unbound variable|parameter not set)$`),
	},
	{
		endings: []string{".py"}, interpreters: regexp.MustCompile(`\bpython`), code: true,
		noOp: "pass", canary: junk,
		parsers:  []parser{{command: "python3" + compilePython}, {command: "python" + compilePython}},
		tokens:   regexp.MustCompile(`#.*|(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')|` + quoted),
		crashed:  regexp.MustCompile(`\b(Name|UnboundLocal|Import|ModuleNotFound|Syntax|Indentation)Error: .*|\bAttributeError: module .*`),
		stumbled: regexp.MustCompile(`\b(Key|Index|Type|Attribute|Value|ZeroDivision|Overflow|Recursion|OS|FileNotFound|Permission|Connection\w*|Unicode\w*|JSONDecode)Error: .*`),
		timedOut: regexp.MustCompile(`\bsubprocess\.TimeoutExpired: `),
	},
	{
		endings: []string{".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}, interpreters: regexp.MustCompile(`\bnode\b`), code: true,
		noOp: ";", canary: junk, fragment: regexp.MustCompile(`\A\s*[-+*.?:&|,]`),
		parsers:  []parser{{command: "node --check {file}"}, {command: "node --input-type=module --check < {file}"}},
		tokens:   regexp.MustCompile(cComments + "|" + quoted + "|" + jsRegexp + "|`(?s:\\\\.|[^`\\\\])*`"),
		crashed:  regexp.MustCompile(`\b(Reference|Syntax)Error: .*|\bTypeError: .* is not a function`),
		stumbled: regexp.MustCompile(`\b(Type|Range|URI)Error( \[\w+\])?: .*`),
	},
	{
		endings: []string{".go"}, code: true, canary: junk,
		// Parsing is not enough: an unused import or a missing return fails every test too.
		parsers:  []parser{{command: "go build -o " + os.DevNull + " ."}, {command: "go build -o " + os.DevNull + " {file}"}},
		tokens:   regexp.MustCompile(cComments + "|" + quoted + "|`[^`]*`"),
		unbuilt:  regexp.MustCompile(`(?m)\[(build|setup) failed\]|^# \S+.*\n\S+\.go:\d+:\d+: `),
		crashed:  regexp.MustCompile(`(?m)^(panic|fatal error): .*|^signal: .*`),
		timedOut: regexp.MustCompile(`(?m)^panic: test timed out`),
	},
	{endings: strings.Fields(".awk .c .cc .cpp .cs .h .java .jq .kt .lua .php .pl .ps1 .rb .rs .scala .swift"), code: true, canary: junk},
	{endings: strings.Fields(".cfg .conf .csv .ini .list .md .txt .xml"), canary: junk},
}

// languageOf takes an unknown kind of file for a config file.
func languageOf(name string, text []byte) language {
	for _, l := range languages {
		if slices.Contains(l.endings, strings.ToLower(filepath.Ext(name))) {
			return l
		}
	}
	for _, l := range languages {
		if l.interpreters != nil && l.interpreters.Match(preamble.Find(text)) {
			return l
		}
	}
	return language{canary: junk}
}

// isData is true only of a kind of file that is known to hold no program.
func (l language) isData() bool { return l.endings != nil && !l.code }

// preamble matches what works only at the very start of a file.
var preamble = regexp.MustCompile(`^` + decode.Mark + `?(#!.*\n)?`)

var (
	blankOrComment = regexp.MustCompile(`(?m)^\s*((#|//).*)?(\n|\z)`)
	endsInPipe     = regexp.MustCompile(`[^|]\|\s*\z`)
	// lastComment keeps, as its group, a last line up to its # comment.
	lastComment = regexp.MustCompile(`(?:\A|\n)((?:[^\n'"\\]|\\.|` + quoted + `)*?)\s#.*\s*\z`)
)

// codeOf leaves out blank lines and comment lines.
func codeOf(text []byte) string { return string(blankOrComment.ReplaceAll(text, nil)) }

// noOpFor returns what does nothing in place of some code, given the code before it.
func (l language) noOpFor(before, code string) string {
	before, code = lastComment.ReplaceAllString(before, "\n$1"), lastComment.ReplaceAllString(code, "\n$1")
	switch {
	case l.fragment != nil && l.fragment.MatchString(code):
		return ""
	case l.pipeStage != "" && endsInPipe.MatchString(before):
		return l.pipeStage
	default:
		return l.noOp
	}
}

// inString reports whether the byte at an offset of text is inside a string literal.
func (l language) inString(text []byte) func(offset int) bool {
	var spans [][]int
	if l.tokens != nil {
		spans = l.tokens.FindAllIndex(text, -1)
	}
	return func(offset int) bool {
		return slices.ContainsFunc(spans, func(span []int) bool {
			return span[0] < offset && offset < span[1] && strings.ContainsRune("\"'`", rune(text[span[0]]))
		})
	}
}

func parseYAML(text []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func parseJSON(text []byte) error {
	return json.Unmarshal(decode.TrimMark(text), new(json.RawMessage))
}

func parseTOML(text []byte) error {
	return toml.Unmarshal(decode.TrimMark(text), new(map[string]any))
}
