package match

import (
	"encoding/json"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mockryx/drill/internal/template"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still choose another
	m.Run()
}

func rule(op Op, texts ...string) Matcher {
	r := Rule{Op: op}
	for _, text := range texts {
		r.Texts = append(r.Texts, template.Literal(text))
	}
	return Matcher{r}
}

func TestHolds(t *testing.T) {
	body := []byte(`{"n": 1.0, "big": 9007199254740993, "s": "1.0", "nil": null, "list": [{"k": "\u0041KIA"}]}`)
	at := func(path string) Value { return JSON(body, path) }
	tests := []struct {
		name string
		m    Matcher
		v    Value
		want bool
	}{
		{"numbers by value", rule(Equals, "1"), at("n"), true},
		{"large numbers exactly", rule(Equals, "9007199254740992"), at("big"), false},
		{"strings as text", rule(Equals, "1"), at("s"), false},
		{"null", rule(Equals, "null"), at("nil"), true},
		{"absent is not null", rule(Equals, "null"), at("missing"), false},
		{"a misspelt path fails not_contains", rule(NotContains, "x"), at("missing"), false},
		{"also through a list", rule(NotContains, "x"), at("list.#.misspelt"), false},
		{"an escape hides nothing", rule(NotContains, "AKIA"), at("list"), false},
		{"absent on purpose", Matcher{{Op: Present}}, at("missing"), true},
		{"empty matches an absent header", rule(Equals, ""), Header(nil), true},
		{"an absent header holds nothing", rule(NotContains, "x"), Header(nil), true},
		{"an absent header is no number", Matcher{{Op: LTE, Limit: template.Literal("5")}}, Header(nil), false},
		{"equality reads the first value", rule(Equals, "b"), Header([]string{"a", "b"}), false},
		{"a search reads every value", rule(NotContains, "b"), Header([]string{"a", "b"}), false},
		{"contains needs them all", rule(Contains, "a", "z"), Header([]string{"abc"}), false},
		{"one_of needs one", rule(OneOf, "200", "402"), Count(402), true},
		{"matches", rule(Matches, "^4"), Count(503), false},
		{"an error is no reply", rule(Contains, "key"), Reply([]string{""}, []string{"key"}, nil), false},
		{"and is not present", Matcher{{Op: Present, Present: true}}, Reply([]string{""}, []string{"key"}, nil), false},
		{"but it was delivered", rule(NotContains, "key"), Reply([]string{""}, []string{"key"}, nil), false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.m.Holds(tt.v, nil); got != tt.want {
				t.Errorf("%s on %s = %v, want %v", tt.m.Describe(nil), tt.v, got, tt.want)
			}
		})
	}
}

func TestFilledInValuesAreNoPatterns(t *testing.T) {
	m := Matcher{{Op: Matches, Texts: []template.Text{template.Placeholder("payload")}}}
	if values := (template.Values{"payload": "a.c("}); m.Holds(Text("abc("), values) || !m.Holds(Text("a.c("), values) {
		t.Error("the payload was read as a regular expression")
	}
}

func TestContainsAndItsOppositeAgreeWithTheText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.SampledFrom([]rune("ab\"\\<é\n"))
		text, needle := rapid.StringOf(letters).Draw(t, "text"), rapid.StringOfN(letters, 1, 3, -1).Draw(t, "needle")
		document, _ := json.Marshal(map[string]string{"k": text})
		v, inside := JSON(document, "k"), strings.Contains(text, needle)
		if rule(Contains, needle).Holds(v, nil) != inside || rule(NotContains, needle).Holds(v, nil) == inside || !rule(Equals, text).Holds(v, nil) {
			t.Fatalf("wrong about %q in %s", needle, document)
		}
	})
}

// A wait ends early on the strength of Ceiling and Capped, so they must never be wrong.
func TestCeilingBoundsEveryCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Matcher
		for range rapid.IntRange(1, 3).Draw(t, "rules") {
			bound := rapid.IntRange(0, 16).Draw(t, "bound")
			op := rapid.SampledFrom([]Op{Equals, OneOf, GT, GTE, LT, LTE}).Draw(t, "op")
			if op == Equals || op == OneOf {
				m = append(m, rule(op, strconv.Itoa(bound/2))...)
			} else {
				m = append(m, Rule{Op: op, Limit: template.Literal(fmt.Sprint(float64(bound) / 2))})
			}
		}
		for n := range 12 {
			if holds := m.Holds(Count(n), nil); holds && (float64(n) > m.Ceiling() || !m.Capped() && !m.Holds(Count(n+1), nil)) {
				t.Fatalf("%s at %d, with ceiling %v", m.Describe(nil), n, m.Ceiling())
			}
		}
	})
}
