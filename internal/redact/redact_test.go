package redact

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestExcerpt(t *testing.T) {
	r := Redactor{}.With("drill/key+123", "ab").With(Parts("Bearer bearer-secret")...).With(Parts(`{"api_key":"inner-secret"}`)...).
		With(Parts("Basic bWU6aHVudGVyMjI=")...).With(Parts("a=first-cookie; b=second-cookie")...).
		With(Parts(`{"provider":"openai","virtual_key":"virtual-secret"}`)...).With("Zq8fK2mW7xR4tB9nV3cL", "claude-sonnet-4-20250514")
	tests := []struct{ name, text, want string }{
		{"as typed", "bad key drill/key+123.", "bad key ***."},
		{"in a URL", "?k=drill%2Fkey%2B123", "?k=***"},
		{"with escaped slashes", `"drill\/key+123"`, `"***"`},
		{"escaped twice", `"drill\\\/key+123"`, `"***"`},
		{"with unicode escapes", `"drill/key\u002b123"`, `"***"`},
		{"without its scheme", "bearer-secret", "***"},
		{"out of a JSON header", "inner-secret", "***"},
		{"only the keys of a JSON header", "openai virtual-secret", "openai ***"},
		{"in an unknown URL", "db://me:pw@example.com/a@b", "db://***@example.com/a@b"},
		{"out of basic credentials", "hunter22", "***"},
		{"out of a list of cookies", "second-cookie", "***"},
		{"a control character stays escaped", `\u001b[2J`, `\u001b[2J`},
		{"short, as a word only", "ab ab about", "*** *** about"},
		{"by its member's name", `{"approval_token": "t0"}`, `{"approval_token": "***"}`},
		{"across the cut", strings.Repeat("x", 35) + "drill/key+123 and more", strings.Repeat("x", 35) + "*** a…"},
		{"less its end", "bad key Zq8fK2mW7xR4tB9n...", "bad key ***..."},
		{"in base64, behind other bytes", "got " + base64.StdEncoding.EncodeToString([]byte("k:Zq8fK2mW7xR4tB9nV3cL..")), "got ***"},
		{"in hex", hex.EncodeToString([]byte("Zq8fK2mW7xR4tB9nV3cL")), "***"},
		{"a key that we do not know", "Incorrect key: sk-proj-placeholder0123456789.", "Incorrect key: ***."},
		{"such a key in a URL", "/v1?key=AIzaPlaceholder0123456789", "/v1?key=***"},
		{"such a key on a new line", `key\nsk-placeholder0123456789`, `key\***`},
		{"an unknown bearer token", "sent Bearer 0123456789abcdef0123", "sent Bearer ***"},
		{"in an escaped header", "bearer%200123456789abcdef key%3Dsk-placeholder0123456789", "bearer%20*** ***"},
		{"cut short, and then whole", "sk-placeholder01234567 sk-placeholder01234567TAIL", "*** ***"},
		{"a name like a header's value", "claude-sonnet-4-5", "claude-sonnet-4-5"},
		{"no key", "risk-assessment-of-the-gateway", "risk-assessment-of-the-gateway"},
		{"invalid UTF-8", "a\xffc", "a\uFFFDc"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := r.Excerpt(tt.text, 40); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestURL(t *testing.T) {
	for address, want := range map[string]string{
		"http://me:hunter22@example.com/x?key=hunter22": "http://me:***@example.com/x?key=***",
		"http://example.com/?hunter22==":                "http://example.com/?***",
		"http://example.com/?hunter22":                  "http://example.com/?***",
		"http://hunter22@example.com":                   "http://***@example.com",
	} {
		u, _ := url.Parse(address)
		if shown, secrets := URL(u); shown != want || (Redactor{}).With(secrets...).Text("hunter22") != Mask {
			t.Errorf("got %q and %q, want %q", shown, secrets, want)
		}
	}
}

func TestALineKeepsItsColumns(t *testing.T) {
	for _, tt := range []struct{ line, named, all string }{
		{"- {api_key: é-key, url: a://b}", "- {api_key: *****, url: a://b}", "- {api_key: *****, url: *****}"},
		{`{"token":"abc","n":1}`, `{"token":"***","n":1}`, "{*************,*****}"},
		{"token: ${{ token }}", "token: ${{ token }}", "token: *{{ ***** }}"},
	} {
		if named, all := NamedValues(tt.line), AllValues(tt.line); named != tt.named || all != tt.all {
			t.Errorf("%s: got %s and %s", tt.line, named, all)
		}
	}
}

func TestInVariables(t *testing.T) {
	got := InVariables("HOME=/home/me", "DB_PASSWD=a=b=c", "MAX_TOKENS=64", "AUTHORIZATION=Bearer x", "openai_key_2=sk-1", "SECRET")
	if want := []string{"a=b=c", "Bearer x", "sk-1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
