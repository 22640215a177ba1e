package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/decode"
	"mockryx/internal/nearmiss"
	"mockryx/internal/yamlwalk"
)

// A fileReader reads the config file strictly. It shows no source lines: they may hold keys.
type fileReader struct {
	path      string
	errs      []error
	scenarios []string // every path of drills that has been read
}

func (r *fileReader) parse(raw []byte) (base layer, profiles map[string]layer, err error) {
	root, err := r.document(decode.Text(raw))
	if err != nil {
		return nil, nil, err
	}
	var own []yamlwalk.Entry
	profiles = map[string]layer{}
	for _, e := range r.entries(root, "the config") {
		if e.Key.Value != "profiles" {
			own = append(own, e)
			continue
		}
		for _, profile := range r.entries(e.Value, "profiles") {
			profiles[profile.Key.Value] = r.layer(r.entries(profile.Value, "a profile"), settings)
		}
	}
	return r.layer(own, settings), profiles, errors.Join(r.errs...)
}

// document returns the file's one document that is not empty, or nil.
func (r *fileReader) document(text []byte) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if err == nil {
			err = document.Decode(new(any)) // the library refuses duplicate keys, alias cycles and bombs here
		}
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // the library quotes it, and it may be a key
			return nil, fmt.Errorf("%s: not valid YAML: a value starts with * and names no anchor; put quotes around it", r.path)
		case err != nil:
			return nil, fmt.Errorf("%s: not valid YAML: %s%s", r.path, strings.TrimPrefix(err.Error(), "yaml: "), yamlwalk.Suspect(text))
		case yamlwalk.IsNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s:%d: the config must be one YAML document", r.path, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func (r *fileReader) fail(n *yaml.Node, format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf("%s:%d:%d: %s", r.path, n.Line, n.Column, fmt.Sprintf(format, args...)))
}

// entries returns a mapping's keys after those that << brings in, so that its own are applied last.
func (r *fileReader) entries(n *yaml.Node, what string) (all []yamlwalk.Entry) {
	if yamlwalk.IsNull(n) {
		return nil
	}
	for _, weaker := range yamlwalk.Mappings(n, what, r.fail) {
		if what == "headers" {
			weaker = dropReplaced(weaker, all, func(e yamlwalk.Entry) string { return e.Key.Value })
		}
		all = append(weaker, all...)
	}
	return all
}

// layer reads settings by their keys. A setting's flag name does as well.
func (r *fileReader) layer(entries []yamlwalk.Entry, known []setting) layer {
	values := layer{}
	for _, e := range entries {
		name := strings.ReplaceAll(e.Key.Value, "_", "-")
		at := slices.IndexFunc(known, func(s setting) bool { return name == s.flag() || name == strings.ReplaceAll(s.key(), "_", "-") })
		if at < 0 {
			keys := []string{"profiles"}
			for _, s := range known {
				keys = append(keys, s.key())
			}
			hint := ""
			if near, ok := nearmiss.Nearest(e.Key.Value, keys); ok {
				hint = fmt.Sprintf("; did you mean %q?", near)
			}
			r.fail(e.Key, "unknown key %q%s", e.Key.Value, hint)
		} else if !yamlwalk.IsNull(e.Value) {
			values[known[at].key()] = r.value(e.Value, known[at])
		}
	}
	return values
}

func (r *fileReader) value(n *yaml.Node, s setting) any {
	if s.Type == reflect.TypeFor[VersionSource]() {
		return r.versionSource(n, s)
	}
	if s.nested() && s.Type.Kind() == reflect.Map {
		named := map[string]any{}
		for _, e := range r.entries(n, s.key()) {
			named[e.Key.Value] = r.layer(r.entries(e.Value, "an entry of "+s.key()), settingsOf(s.Type.Elem()))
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
	texts := r.texts(n, s)
	if s.key() == "scenarios" {
		r.scenarios = append(r.scenarios, texts...)
	}
	value, err := s.parse(texts...)
	if err != nil {
		r.fail(n, "%s %v", s.key(), err)
	}
	return value
}

// versionSource returns a whole, so that a profile's replaces the file's and is not merged with it.
func (r *fileReader) versionSource(n *yaml.Node, s setting) (v VersionSource) {
	before := len(r.errs)
	values := r.layer(r.entries(n, s.key()), settingsOf(s.Type))
	v.Path, _ = values["path"].(string)
	v.Header, _ = values["header"].(string)
	v.Body, _ = values["body"].(string)
	switch {
	case len(r.errs) > before || len(n.Content) == 0:
	case !isPath(v.Path):
		r.fail(n, "version_from needs a path, such as /version, which is asked under the gateway's prefix")
	case (v.Header == "") == (v.Body == ""):
		r.fail(n, "version_from needs either a header or a body: a path into the JSON, or \".\" for the whole text")
	}
	return v
}

// json keeps a free-form value as text.
func (r *fileReader) json(n *yaml.Node, s setting) string {
	var tree any
	_ = n.Decode(&tree) // it has just been read
	text, err := json.Marshal(tree)
	if err != nil {
		r.fail(n, "%s cannot be written as JSON; put quotes around its keys, and around ${{ }}", s.key())
	}
	return string(text)
}

// refusals keeps each mapping as text, for the reader of matchers.
func (r *fileReader) refusals(n *yaml.Node, s setting) []string {
	texts := []string{}
	for _, item := range yamlwalk.OneOrMany(n) {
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
	whole := *yamlwalk.Resolve(n)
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
	for _, item := range yamlwalk.OneOrMany(n) {
		if item.Kind != yaml.MappingNode || separator == "" {
			name, _, _ := strings.Cut(item.Value, "=")
			r.checkVar(item, name, s)
			texts = append(texts, r.scalar(item, s))
			continue
		}
		for _, e := range r.entries(item, s.key()) {
			r.checkVar(e.Value, e.Key.Value, s)
			texts = append(texts, e.Key.Value+separator+r.scalar(e.Value, s))
		}
	}
	return texts
}

// expansion finds what a shell, Compose or a CI system would fill in.
var expansion = regexp.MustCompile(`\$\{\{[\w. ]*\}\}|\$\{\w+(\}|:?[-?=+])|^\$[A-Z_][A-Z0-9_]+$`)

// checkVar refuses a var that waits to be filled in: a drill that forbids those very words could never fail.
func (r *fileReader) checkVar(n *yaml.Node, name string, s setting) {
	if found := expansion.FindString(n.Value); found != "" && s.key() == "vars" {
		r.fail(n, "vars.%s holds %s, which nothing fills in here; remove it, and pass --var %[1]s=VALUE", name, found)
	}
}

func (r *fileReader) scalar(n *yaml.Node, s setting) string {
	if n.Kind != yaml.ScalarNode {
		r.fail(n, "%s needs a plain value here, not a list or a mapping", s.key())
		return s.Tag.Get("default")
	}
	if s.Tag.Get("path") != "" && n.Value != "" && !filepath.IsAbs(n.Value) {
		return filepath.Join(filepath.Dir(r.path), n.Value)
	}
	return n.Value
}

func (r *fileReader) list(n *yaml.Node, s setting) []any {
	known := settingsOf(s.Type.Elem())
	list := []any{}
	for _, item := range yamlwalk.OneOrMany(n) {
		before := len(r.errs)
		values := r.layer(r.entries(item, "an entry of "+s.key()), known)
		for _, inner := range known {
			if value := values[inner.key()]; inner.Tag.Get("required") != "" && (value == nil || value == "") && len(r.errs) == before {
				r.fail(item, "an entry of %s needs %q", s.key(), inner.key())
			}
		}
		list = append(list, values)
	}
	return list
}
