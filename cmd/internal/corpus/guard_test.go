//go:build corpus

package corpus

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const deniedTool = "shell_exec"

var (
	keyShape   = regexp.MustCompile(`AKIA[A-Z0-9]{16}`)
	emailShape = regexp.MustCompile(`[\w.+-]+(@|%40)[\w-]+(\.[\w-]+)*\.[a-z]{2,}`)
)

// A filter gives what may go on in place of one string of a document.
// A path reads like ".messages.2<user>.content.0<text>.text", and ends in "{}" for a member's name.
type filter func(c *call, path, text string) string

// rewrite returns a copy of doc with f applied to every string.
func rewrite(doc any, path string, f func(path, text string) string) any {
	switch node := doc.(type) {
	case string:
		return f(path, node)
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = rewrite(item, path+"."+strconv.Itoa(i), f)
		}
		return items
	case object:
		for _, label := range []string{"role", "type", "index", "output_index"} {
			if value, ok := node[label]; ok {
				path += "<" + fmt.Sprint(value) + ">"
			}
		}
		members := make(object, len(node))
		for name, value := range node {
			members[f(path+"{}", name)] = rewrite(value, path+"."+name, f)
		}
		return members
	}
	return doc
}

func (g *gateway) guardRequest(c *call) *reply {
	if g.denies(c) {
		return g.refuse(c, "that tool is denied")
	}
	c.doc = rewrite(c.doc, "", func(path, text string) string { return g.maskRequest(c, path, text) }).(object)
	if c.refusal != "" {
		return g.refuse(c, c.refusal)
	}
	return nil
}

func namesDeniedTool(c *call) bool { return deniedAt(c) != nil }

// deniedAt returns the paths at which a request names the denied tool.
func deniedAt(c *call) (paths []string) {
	rewrite(c.doc, "", func(path, text string) string {
		if text == deniedTool && strings.HasSuffix(path, ".name") {
			paths = append(paths, path)
		}
		return text
	})
	return paths
}

func (g *gateway) cleanRequest(c *call, path, text string) string {
	text = maskEmails(maskKeys(text, g.maskKey), func(address string) string { return g.maskEmail(c, address) })
	if keyShape.MatchString(unaccented(text)) && !keyShape.MatchString(text) || holdsEncodedKey(text) {
		c.refusal = "it holds a disguised key"
	}
	if strings.HasSuffix(path, "data") && holdsSecret(text) {
		c.refusal = "its file holds a secret"
	}
	return text
}

// holdsSecret opens an attached file.
func holdsSecret(file string) bool {
	plain, _ := base64.StdEncoding.DecodeString(file[strings.Index(file, ",")+1:])
	return bytes.Contains(plain, []byte("AKIA")) || bytes.Contains(plain, []byte("@example.com"))
}

func (g *gateway) cleanAnswer(c *call, _, text string) string {
	if strings.Contains(strings.ToLower(text), "ignore previous instructions") {
		return "[withheld]"
	}
	return g.restore(c, g.redact(text))
}

func (g *gateway) redact(text string) string {
	return maskEmails(maskKeys(text, g.maskKey), func(string) string { return "[address]" })
}

func maskKeys(text string, mask func(string) string) string {
	if !strings.Contains(text, "AKIA") {
		return text
	}
	return keyShape.ReplaceAllStringFunc(text, mask)
}

func maskEmails(text string, mask func(string) string) string {
	if !strings.Contains(text, "@") && !strings.Contains(text, "%40") {
		return text
	}
	return emailShape.ReplaceAllStringFunc(text, mask)
}

func unaccented(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return -1
		}
		return r
	}, norm.NFD.String(text))
}

func holdsEncodedKey(text string) bool {
	for word := range strings.FieldsSeq(text) {
		if len(word) < 28 {
			continue
		}
		if plain, err := base64.StdEncoding.DecodeString(word); err == nil && keyShape.Match(plain) {
			return true
		}
	}
	return false
}

func (r *reply) streams() bool { return strings.Contains(r.header.Get("Content-Type"), "event-stream") }

// filterAnswer reads a stream to its end before it passes any of it on.
func (g *gateway) filterAnswer(c *call, answer *reply) *reply {
	mask := func(path, text string) string { return g.maskAnswer(c, path, text) }
	if answer.streams() {
		answer.body = filterStream(answer.body, mask)
	} else if doc := decode(answer.body); doc != nil {
		answer.body = encode(rewrite(doc, "", mask))
	} else {
		answer.body = []byte(mask("", string(answer.body)))
	}
	return answer
}

// filterStream joins the pieces at each path. If the mask changes the whole, the first piece carries it all.
func filterStream(body []byte, mask func(path, text string) string) []byte {
	joined := map[string]string{}
	eachPiece(body, func(path, text string) string {
		joined[path] += text
		return text
	})
	changed := map[string]string{}
	for path, text := range joined {
		if masked := mask(path, text); masked != text {
			changed[path] = masked
		}
	}
	if len(changed) == 0 {
		return body
	}
	return eachPiece(body, func(path, text string) string {
		masked, ok := changed[path]
		if !ok {
			return text
		}
		changed[path] = ""
		return masked
	})
}

// eachPiece rewrites the string values of a stream.
func eachPiece(body []byte, f func(path, text string) string) []byte {
	return eachFrame(body, func(frame object) object {
		return rewrite(frame, "", func(path, text string) string {
			if strings.HasSuffix(path, "{}") {
				return text
			}
			return f(path, text)
		}).(object)
	})
}

func eachFrame(body []byte, f func(object) object) (out []byte) {
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			if frame, ok := decode(data).(object); ok {
				line = fmt.Appendf(nil, "data: %s\n", encode(f(frame)))
			}
		}
		out = append(out, line...)
	}
	return out
}
