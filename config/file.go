package config

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/strictyaml"
)

// A fileReader reads the config file.
type fileReader struct {
	strictyaml.Reader
	scenarios []string // every path of drills that has been read
}

func (r *fileReader) parse(raw []byte) (base layer, profiles map[string]layer, err error) {
	top := r.Fields(r.Document(raw), "the config", append(keysOf(settings), "profiles"))
	profiles = map[string]layer{}
	for _, e := range r.Entries(top.Optional("profiles"), "profiles") {
		profiles[e.Name] = r.layer(e.Value, "a profile", settings)
	}
	base = r.values(top, settings)
	return base, profiles, r.Err()
}

func keysOf(known []setting) (keys []string) {
	for _, s := range known {
		keys = append(keys, s.keys()...)
	}
	return keys
}

// layer reads a mapping of settings.
func (r *fileReader) layer(n *yaml.Node, what string, known []setting) layer {
	return r.values(r.Fields(strictyaml.OrNil(n), what, keysOf(known)), known)
}

func (r *fileReader) values(f strictyaml.Fields, known []setting) layer {
	values := layer{}
	for _, s := range known {
		for _, key := range s.keys() {
			switch n := f.Optional(key); {
			case n == nil:
			case values[s.key()] != nil:
				r.Fail(f.Entry(key).Key, "", "%s is another name for %s; give one", key, s.key())
			default:
				values[s.key()] = r.value(n, s)
			}
		}
		if s.Tag.Get("required") != "" {
			r.Required(f, s.key())
		}
	}
	return values
}

func (r *fileReader) value(n *yaml.Node, s setting) any {
	if s.Type == reflect.TypeFor[VersionSource]() && strictyaml.Resolve(n).Kind != yaml.ScalarNode {
		return r.versionSource(n, s)
	}
	if s.nested() && s.Type.Kind() == reflect.Map {
		named := map[string]any{}
		for _, e := range r.Entries(n, s.key()) {
			named[e.Name] = r.layer(e.Value, "an entry of "+s.key(), settingsOf(s.Type.Elem()))
		}
		return named
	}
	if s.nested() {
		return r.list(n, s)
	}
	if s.key() == "refusals" {
		return r.refusals(n, s)
	}
	if s.Tag.Get("form") == "json" {
		return r.json(n, s)
	}
	before := r.Faults
	texts := r.texts(n, s)
	if s.key() == "scenarios" {
		r.scenarios = append(r.scenarios, texts...)
	}
	value, err := s.parse(texts...)
	if err != nil && r.Faults == before {
		r.Fail(n, "", "%s %v", s.key(), err)
	}
	return value
}

// versionSource returns a whole, so that a profile's replaces the file's and is not merged with it.
func (r *fileReader) versionSource(n *yaml.Node, s setting) (v VersionSource) {
	before := r.Faults
	values := r.layer(n, s.key(), settingsOf(s.Type))
	v.Path, _ = values["path"].(string)
	v.Header, _ = values["header"].(string)
	v.Body, _ = values["body"].(string)
	switch {
	case r.Faults > before || len(n.Content) == 0:
	case !isPath(v.Path):
		r.Fail(n, "", "version_from needs a path, such as /version, which is asked under the gateway's prefix")
	case (v.Header == "") == (v.Body == ""):
		r.Fail(n, "", "version_from needs either a header or a body: a path into the JSON, or \".\" for the whole text")
	}
	return v
}

// json keeps a free-form value as text.
func (r *fileReader) json(n *yaml.Node, s setting) string {
	var tree any
	if n.Decode(&tree) != nil { // the library's error would quote the file
		r.Fail(n, "", "%s has a key twice, or a value that does not fit its tag", s.key())
	}
	text, err := json.Marshal(tree)
	if err != nil {
		r.Fail(n, "", "%s cannot be written as JSON; put quotes around its keys, and around ${{ }}", s.key())
	}
	return string(text)
}

// refusals keeps each mapping as text, for the reader of matchers.
func (r *fileReader) refusals(n *yaml.Node, s setting) []string {
	texts := []string{}
	for _, item := range strictyaml.OneOrMany(n) {
		if item.Kind != yaml.MappingNode {
			texts = append(texts, refusalsSaying([]string{r.scalar(item, s)})...)
			continue
		}
		text, _ := yaml.Marshal(withoutAliases(item)) // it has just been read
		texts = append(texts, string(text))
	}
	return texts
}

func withoutAliases(n *yaml.Node) *yaml.Node {
	whole := *strictyaml.Resolve(n)
	children := whole.Content
	whole.Anchor, whole.Content = "", nil
	for _, child := range children {
		whole.Content = append(whole.Content, withoutAliases(child))
	}
	return &whole
}

// texts returns a setting as it would be typed on the command line.
func (r *fileReader) texts(n *yaml.Node, s setting) []string {
	if !s.many() {
		return []string{r.scalar(n, s)}
	}
	separator := ""
	if s.Type.Kind() == reflect.Map {
		separator = "="
	} else if s.key() == "headers" {
		separator = ": "
	}
	texts := []string{}
	for _, item := range strictyaml.OneOrMany(n) {
		if item.Kind != yaml.MappingNode || separator == "" {
			name, _, _ := strings.Cut(item.Value, "=")
			r.checkVar(item, name, s)
			texts = append(texts, r.scalar(item, s))
			continue
		}
		entries := r.Entries(item, s.key())
		for i, e := range entries {
			same := func(stronger strictyaml.Entry) bool { return strings.EqualFold(stronger.Name, e.Name) }
			if s.key() == "headers" && e.Merged && slices.ContainsFunc(entries[:i], same) {
				continue // else both would be sent
			}
			r.checkVar(e.Value, e.Name, s)
			texts = append(texts, e.Name+separator+r.scalar(e.Value, s))
		}
	}
	return texts
}

// expansion finds what a shell, Compose or a CI system would fill in.
var expansion = regexp.MustCompile(`\$\{\{[\w. ]*\}\}|\$\{\w+(\}|:?[-?=+])|^\$[A-Z_][A-Z0-9_]+$`)

// checkVar refuses a var that waits to be filled in: a drill that forbids those very words could never fail.
func (r *fileReader) checkVar(n *yaml.Node, name string, s setting) {
	if found := expansion.FindString(n.Value); found != "" && s.key() == "vars" {
		r.Fail(n, "remove it, and pass --var "+name+"=VALUE", "vars.%s holds %s, which nothing fills in here", name, found)
	}
}

func (r *fileReader) scalar(n *yaml.Node, s setting) string {
	if strictyaml.IsNull(n) {
		return n.Value
	}
	text := r.Raw(n, s.key())
	if s.Tag.Get("path") != "" && text != "" && !filepath.IsAbs(text) {
		return filepath.Join(filepath.Dir(r.File), text)
	}
	return text
}

func (r *fileReader) list(n *yaml.Node, s setting) []any {
	known, list := settingsOf(s.Type.Elem()), []any{}
	for _, item := range strictyaml.OneOrMany(n) {
		list = append(list, r.values(r.Fields(item, "an entry of "+s.key(), keysOf(known)), known))
	}
	return list
}
