package sandbox

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxAddress is the longest e-mail address that mail can carry. A longer one is refused, not kept.
const maxAddress = 254

var (
	// An escape is matched too, so that the n of \n is not taken for the start of an address.
	escapeOrEmail = regexp.MustCompile(`\\u[[:xdigit:]]{4}|\\.|` + emailPattern)
	placeholder   = regexp.MustCompile(`EMAIL_[0-9a-f]{16}`)
	chatDelta     = regexp.MustCompile(`"content":"((?:\\.|[^"\\])*)"`)
)

func (g *Gateway) masks(c *call) bool {
	guard := g.policy.PII
	return guard != nil && slices.Contains(guard.Kinds, emailKind) && g.policy.Tenants[c.tenant].MaskEmails
}

// mask swaps each plain e-mail address for a placeholder, and keeps the address in the vault.
func (g *Gateway) mask(c *call) {
	c.body = escapeOrEmail.ReplaceAllStringFunc(c.body, func(match string) string {
		if match[0] == '\\' || len(match) > maxAddress {
			return match
		}
		// The salt keeps the provider from testing guesses.
		sum := digestOf(g.salt + g.scoped(c, match))
		name := fmt.Sprintf("EMAIL_%x", sum[:8])
		g.vault.put(g.scoped(c, name), strings.Clone(match))
		return name
	})
	if c.json.Exists() {
		c.json = gjson.Parse(c.body)
	}
}

// joinDeltas moves the text of a Chat stream into its first delta, if a placeholder is in it.
func joinDeltas(stream []byte) []byte {
	var text []byte
	for _, delta := range chatDelta.FindAllSubmatch(stream, -1) {
		text = append(text, delta[1]...)
	}
	if !placeholder.Match(text) {
		return stream
	}
	return chatDelta.ReplaceAllFunc(stream, func([]byte) []byte {
		joined := fmt.Appendf(nil, `"content":"%s"`, text)
		text = nil
		return joined
	})
}

// restore puts the addresses back. A placeholder that a stream other than Chat's cuts in two stays as it is.
func (g *Gateway) restore(c *call, body []byte) []byte {
	return placeholder.ReplaceAllFunc(body, func(name []byte) []byte {
		if address, known := g.vault.get(g.scoped(c, string(name))); known {
			return []byte(address)
		}
		return name
	})
}
