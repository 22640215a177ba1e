package strictyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// parseJSON reads a JSON file into YAML nodes, so that one reader serves both.
// The YAML parser itself refuses some JSON, such as tabs and surrogate pairs.
func (r *Reader) parseJSON(text []byte) *yaml.Node {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	p := &jsonParser{text: text, at: Position{r.File, 1, 1}, decoder: json.NewDecoder(bytes.NewReader(text))}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		message := "not valid JSON: " + syntax.Error()
		if strings.Contains(message, "exceeded max depth") {
			message = tooDeep
		}
		r.FailAt(p.advance(max(int(syntax.Offset)-1, 0)), 1, "", "%s", message)
		return nil
	}
	p.decoder.UseNumber()
	root := p.value()
	if !r.withinLimits(root, 1, false) {
		return nil
	}
	return root
}

type jsonParser struct {
	text    []byte
	decoder *json.Decoder
	offset  int
	at      Position // of offset
}

// value reads the next value of text that is known to be valid.
func (p *jsonParser) value() *yaml.Node {
	rest := p.text[p.decoder.InputOffset():]
	at := p.advance(len(p.text) - len(bytes.TrimLeft(rest, " \t\r\n,:")))
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: at.Line, Column: at.Column}

	token, _ := p.decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for p.decoder.More() {
			n.Content = append(n.Content, p.value())
		}
		_, _ = p.decoder.Token() // the closing bracket
	case string:
		n.Tag, n.Style, n.Value = "!!str", yaml.DoubleQuotedStyle, token
	case json.Number:
		n.Tag, n.Value = "!!float", token.String()
	case bool:
		n.Tag, n.Value = "!!bool", fmt.Sprint(token)
	default:
		n.Tag, n.Value = "!!null", "null"
	}
	return n
}

func (p *jsonParser) advance(offset int) Position {
	for _, c := range string(p.text[p.offset:offset]) {
		p.at.Column++
		if c == '\n' {
			p.at.Line, p.at.Column = p.at.Line+1, 1
		}
	}
	p.offset = offset
	return p.at
}
