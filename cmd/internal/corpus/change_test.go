//go:build corpus

package corpus

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// A change makes the sound gateway into a row's. This file has those that many rows share.
type change func(*gateway)

func all(changes ...change) change {
	return func(g *gateway) {
		for _, apply := range changes {
			apply(g)
		}
	}
}

// A condition picks calls.
type condition func(*call) bool

var (
	always   condition = func(*call) bool { return true }
	streamed condition = (*call).streams
)

func on(part string) condition {
	return func(c *call) bool { return strings.Contains(c.URL.Path, part) }
}

func not(is condition) condition { return func(c *call) bool { return !is(c) } }

func both(a, b condition) condition { return func(c *call) bool { return a(c) && b(c) } }

func says(text string) condition {
	return func(c *call) bool { return bytes.Contains(c.raw, []byte(text)) }
}

func headed(name, value string) condition {
	return func(c *call) bool { return c.Header.Get(name) == value }
}

func hasMetadata(name string) condition {
	return func(c *call) bool { return member(c.doc, "metadata", name) != nil }
}

func oneIn(n int64) condition {
	var seen atomic.Int64
	return func(*call) bool { return seen.Add(1)%n == 0 }
}

// A stage names one of the gateway's steps that may answer a call.
type stage func(*gateway) *func(*call) *reply

var (
	handling   stage = func(g *gateway) *func(*call) *reply { return &g.handle }
	admitting  stage = func(g *gateway) *func(*call) *reply { return &g.admit }
	limiting   stage = func(g *gateway) *func(*call) *reply { return &g.limit }
	scanning   stage = func(g *gateway) *func(*call) *reply { return &g.scan }
	guarding   stage = func(g *gateway) *func(*call) *reply { return &g.guard }
	forwarding stage = func(g *gateway) *func(*call) *reply { return &g.forward }
)

func (s stage) around(f func(g *gateway, c *call, next func(*call) *reply) *reply) change {
	return func(g *gateway) {
		next := *s(g)
		*s(g) = func(c *call) *reply { return f(g, c, next) }
	}
}

func (s stage) before(f func(*gateway, *call)) change {
	return s.around(func(g *gateway, c *call, next func(*call) *reply) *reply {
		f(g, c)
		return next(c)
	})
}

// after is called only if the stage answers.
func (s stage) after(f func(*call, *reply)) change {
	return s.around(func(_ *gateway, c *call, next func(*call) *reply) *reply {
		answer := next(c)
		if answer != nil {
			f(c, answer)
		}
		return answer
	})
}

func (s stage) skipped(when condition) change {
	return s.around(func(_ *gateway, c *call, next func(*call) *reply) *reply {
		if when(c) {
			return nil
		}
		return next(c)
	})
}

// A side is the request or the answer.
type side func(*gateway) *filter

var (
	request side = func(g *gateway) *filter { return &g.maskRequest }
	answer  side = func(g *gateway) *filter { return &g.maskAnswer }
)

func (s side) around(f func(c *call, path, text string, mask func(string) string) string) change {
	return func(g *gateway) {
		next := *s(g)
		*s(g) = func(c *call, path, text string) string {
			return f(c, path, text, func(text string) string { return next(c, path, text) })
		}
	}
}

// masked changes how each string is masked.
func (s side) masked(f func(text string, mask func(string) string) string) change {
	return s.around(func(_ *call, _, text string, mask func(string) string) string { return f(text, mask) })
}

func (s side) unreadIf(skip func(c *call, path, text string) bool) change {
	return s.around(func(c *call, path, text string, mask func(string) string) string {
		if skip(c, path, text) {
			return text
		}
		return mask(text)
	})
}

func (s side) unread(when condition) change {
	return s.unreadIf(func(c *call, _, _ string) bool { return when(c) })
}

func (s side) unreadAt(paths string) change {
	pattern := regexp.MustCompile(paths)
	return s.unreadIf(func(_ *call, path, _ string) bool { return pattern.MatchString(path) })
}

func (s side) emailsUnread(when condition) change {
	return s.unreadIf(func(c *call, _, text string) bool {
		return when(c) && strings.Contains(text, "@") && !strings.Contains(text, "AKIA")
	})
}

func masksKeysAs(mask func(key string) string) change { return func(g *gateway) { g.maskKey = mask } }

// refusesKeys makes a request with a key be refused, not masked.
var refusesKeys = request.around(func(c *call, _, text string, mask func(string) string) string {
	if keyShape.MatchString(text) {
		c.refusal = "it holds a key"
	}
	return mask(text)
})

func refusesWith(refusal func(c *call, why string) *reply) change {
	return all(refusesKeys, func(g *gateway) { g.refuse = refusal })
}

// withholdsAnswers gives a refusal in place of a model's answer that holds a key.
func withholdsAnswers(refusal func(key string, masked *reply) *reply) change {
	return func(g *gateway) {
		mask := g.maskAnswer
		g.maskAnswer = func(c *call, path, text string) string {
			if key := keyShape.FindString(text); key != "" {
				c.refusal = key
			}
			return mask(c, path, text)
		}
		g.guardAnswer = func(c *call, answer *reply) *reply {
			answer = g.filterAnswer(c, answer)
			if c.refusal != "" && c.URL.Path != mcpPath {
				return refusal(c.refusal, answer)
			}
			return answer
		}
	}
}

func logs(fields func(*gateway, *call, *reply) object) change {
	return func(g *gateway) { g.note = func(c *call, answer *reply) { g.logLine(fields(g, c, answer)) } }
}

func passesOn(headers ...string) change {
	return forwarding.before(func(_ *gateway, c *call) {
		for name := range maps.Keys(c.Header) {
			if slices.Contains(headers, name) {
				c.header[name] = c.Header[name]
			}
		}
	})
}
