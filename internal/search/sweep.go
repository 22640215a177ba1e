package search

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth keeps a deeply nested document from costing quadratic time.
const maxDepth = 100

// Strings returns every string value in a JSON document, decoded, and those in
// JSON that is itself held in a string. Duplicate keys are all read.
func Strings(document string) (found []string) {
	var walk func(node gjson.Result, depth int)
	walk = func(node gjson.Result, depth int) {
		switch {
		case depth > maxDepth:
			found = append(found, node.Raw)
		case node.Type == gjson.JSON:
			for _, child := range node.ForEach {
				walk(child, depth+1)
			}
		case node.Type == gjson.String:
			found = append(found, node.Str)
			if holdsJSON(node.Str) {
				walk(gjson.Parse(node.Str), depth+1)
			}
		}
	}
	if holdsJSON(document) {
		walk(gjson.Parse(document), 0)
	}
	return found
}

func holdsJSON(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && strings.ContainsRune(`{["`, rune(text[0]))
}

// A Join puts together a string that came in pieces. It decodes them last, as
// the two escapes of one character may be in different pieces.
type Join struct {
	escaped strings.Builder
	pieces  int
}

// Add appends a value, if it is a string.
func (j *Join) Add(piece gjson.Result) {
	if piece.Type == gjson.String {
		j.escaped.WriteString(strings.TrimSuffix(piece.Raw[1:], `"`))
		j.pieces++
	}
}

func (j *Join) String() string { return gjson.Parse(`"` + j.escaped.String() + `"`).Str }

// A Sweep collects all the text of JSON documents, whatever their form. Strings
// at one path are also joined, so that a text cut into blocks or deltas is whole again.
type Sweep struct {
	// Labels are the ids, types and numbers. They are no prose, and would match short words by chance.
	Labels []string

	texts []string
	joins map[string]*Join
	// members are those of the objects that are being walked. Each is read once, since that decodes its string.
	members []member
}

var labelKeys = []string{
	"id", "item_id", "call_id", "signature", "encrypted_content", "system_fingerprint", "obfuscation",
	"type", "object", "role", "model", "status", "service_tier", "finish_reason", "stop_reason",
}

var nameLetters = alphabetOf(lower + upper + "_")

// isFieldName is asked of every key of every frame, which is too often for a pattern.
func isFieldName(key string) bool {
	return key != "" && lowerLetters[key[0]] == 1 && !slices.ContainsFunc([]byte(key), func(c byte) bool { return nameLetters[c] == 0 })
}

// Add sweeps one document, or one frame of a stream.
func (s *Sweep) Add(document string) { s.walk(gjson.Parse(document), "", "", "", 0) }

type member struct {
	name  string
	value gjson.Result
}

// walk keeps in lane the indexes by which a stream tells apart blocks that take turns.
func (s *Sweep) walk(node gjson.Result, key, path, lane string, depth int) {
	switch {
	case depth > maxDepth:
		s.texts = append(s.texts, node.Raw)
	case node.Type == gjson.Number:
		s.Labels = append(s.Labels, node.Raw)
	case node.Type == gjson.String && slices.Contains(labelKeys, key):
		s.Labels = append(s.Labels, node.Str)
	case node.Type == gjson.String:
		s.texts = append(s.texts, node.Str)
		s.join(path, node)
		if lane != "" {
			s.join(path+lane, node)
		}
	case node.IsArray():
		for _, item := range node.Array() {
			s.walk(item, key, path, lane, depth+1)
		}
	case node.IsObject():
		first := len(s.members)
		for name, value := range node.ForEach {
			s.members = append(s.members, member{name.Str, value})
			if value.Type == gjson.Number && strings.HasSuffix(name.Str, "index") && len(lane) < maxDepth {
				lane += "#" + value.Raw
			}
		}
		for _, m := range s.members[first:] {
			if !isFieldName(m.name) { // as when an error lists what it found
				s.texts = append(s.texts, m.name)
			}
			s.walk(m.value, m.name, path[max(len(path)-maxDepth, 0):]+"."+m.name, lane, depth+1)
		}
		s.members = s.members[:first]
	}
}

func (s *Sweep) join(path string, piece gjson.Result) {
	if s.joins == nil {
		s.joins = map[string]*Join{}
	}
	if s.joins[path] == nil {
		s.joins[path] = new(Join)
	}
	s.joins[path].Add(piece)
}

// Texts returns each string, each join, and the strings of JSON inside them.
func (s *Sweep) Texts() []string {
	texts := slices.Clone(s.texts)
	for _, j := range s.joins {
		if j.pieces > 1 {
			texts = append(texts, j.String())
		}
	}
	for _, text := range texts {
		texts = append(texts, Strings(text)...)
	}
	return texts
}
