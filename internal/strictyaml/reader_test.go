package strictyaml

import (
	"strings"
	"testing"
)

func TestEntries(t *testing.T) {
	tests := []struct{ name, text, want string }{
		{"aliases", "{a: &x b, *x : *x}", "a=b b=b"},
		{"own keys beat merged ones", "{<<: {a: 1, b: 1}, a: 2}", "a=2 b=1"},
		{"the first source wins", "{<<: [{a: 1, <<: {b: 1}}, {a: 2, b: 2, c: 2}]}", "a=1 b=1 c=2"},
		{"duplicate key", "{a: 1, a: 2}", `duplicate key "a" in it; a=1`},
		{"duplicate key in a source", "{<<: {a: 1, a: 2}}", `duplicate key "a" in <<; a=1`},
		{"a list as a key", "{[a]: 1}", "a key in it must be text;"},
		{"no mapping", "[a]", "it must be a mapping of keys to values;"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var r Reader
			entries := r.Entries(r.Document([]byte(tt.text)), "it")
			var parts []string
			for _, e := range r.Errors() {
				parts = append(parts, e.Message+";")
			}
			for _, e := range entries {
				parts = append(parts, e.Name+"="+e.Value.Value)
			}
			if got := strings.Join(parts, " "); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
