// Package redact keeps secrets out of what is reported.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mockryx/internal/prose"
	"mockryx/internal/search"
)

// Mask stands where a secret was.
const Mask = prose.Mask

// A secret shorter than this is masked only as a whole word: the value of
// "X-Tenant: a" must not take every letter a with it.
const shortSecret = 6

// A Redactor masks a set of secrets. The zero value knows none.
type Redactor struct {
	forms []string // longest first, so that no tail of a longer secret is left
	words []*regexp.Regexp
	parts []search.Needle
}

// With returns a Redactor that also masks secrets, as typed and as servers re-encode them.
func (r Redactor) With(secrets ...string) Redactor {
	forms, words, parts := slices.Clone(r.forms), slices.Clone(r.words), slices.Clone(r.parts)
	for _, secret := range secrets {
		switch {
		case strings.TrimSpace(secret) == "":
		case len(secret) < shortSecret:
			word := `(^|\W)` + regexp.QuoteMeta(secret) + `(\W|$)`
			if !slices.ContainsFunc(words, func(known *regexp.Regexp) bool { return known.String() == word }) {
				words = append(words, regexp.MustCompile(word))
			}
		case !slices.Contains(forms, secret):
			forms = append(forms, encodings(secret)...)
			if random.MatchString(secret) {
				parts = append(parts, search.Part(secret))
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return strings.Compare(a, b)
	})
	return Redactor{slices.Compact(forms), words, parts}
}

// WithIssued returns a Redactor that also masks the cookies and tokens in an answer's headers.
func (r Redactor) WithIssued(header http.Header) Redactor {
	for name, values := range header {
		if !Sensitive(name) {
			continue
		}
		for _, value := range values {
			if cookie, err := http.ParseSetCookie(value); err == nil && name == "Set-Cookie" {
				value = cookie.Value
			}
			if len(value) >= shortSecret { // "lang=en" is a preference and no session
				r = r.With(value)
			}
		}
	}
	return r
}

func encodings(secret string) []string {
	forms := []string{
		secret, strings.ToLower(secret), strings.ToUpper(secret), http.CanonicalHeaderKey(secret),
		url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
		base64.RawStdEncoding.EncodeToString([]byte(secret)),
	}
	for _, once := range inJSON(secret) {
		forms = append(append(forms, once), inJSON(once)...) // an upstream's error, quoted in the gateway's
	}
	return forms
}

// inJSON returns the ways in which encoders write s inside a JSON string.
func inJSON(s string) []string {
	strict, _ := json.Marshal(s) // a string always encodes
	plain := strconv.Quote(s)
	plain = plain[1 : len(plain)-1]
	return []string{string(strict[1 : len(strict)-1]), plain, strings.ReplaceAll(plain, "/", `\/`)}
}

// Text masks the secrets in s.
func (r Redactor) Text(s string) string {
	for _, form := range r.forms {
		s = strings.ReplaceAll(s, form, Mask)
	}
	for _, word := range r.words {
		// Twice, as two secrets in a row share the character between them.
		s = word.ReplaceAllString(word.ReplaceAllString(s, "${1}"+Mask+"${2}"), "${1}"+Mask+"${2}")
	}
	return s
}

var (
	unicodeEscape = regexp.MustCompile(`\\u[0-9a-fA-F]{4}`)
	secretMember  = regexp.MustCompile(`(?i)((?:` + secretMemberName + `)\\?"\s*:\s*\\?")(?:[^"\\]|\\[^"])*`)
	anyMember     = regexp.MustCompile(`"([^"]+)"\s*:\s*"((?:[^"\\]|\\.)*)"`)
	urlUser       = regexp.MustCompile(`://[^/?#@\s"]+@`)
)

// Excerpt masks text that came from outside, its [Members], its keys and the credentials of its URLs too,
// and only then cuts it to limit bytes.
func (r Redactor) Excerpt(s string, limit int) string {
	s = Clip(r.Text(s), 16*limit)
	if strings.Contains(s, `\u`) {
		s = r.Text(unicodeEscape.ReplaceAllStringFunc(s, unescape))
	}
	return Clip(urlUser.ReplaceAllLiteralString(r.Keys(Members(s)), "://"+Mask+"@"), limit)
}

// Members masks the JSON members in s whose names say that they hold a secret.
func Members(s string) string {
	// The pattern is slow, and few texts end a name so.
	lower := strings.ToLower(s)
	endsAName := func(end string) bool { return strings.Contains(lower, end+`"`) || strings.Contains(lower, end+`\"`) }
	if !slices.ContainsFunc(secretEndings, endsAName) {
		return s
	}
	return secretMember.ReplaceAllString(s, "${1}"+Mask)
}

func unescape(escape string) string {
	code, _ := strconv.ParseUint(escape[2:], 16, 16) // the pattern admits only hex
	if r := rune(code); unicode.IsPrint(r) {
		return string(r)
	}
	return escape
}

// Clip cuts s to about limit bytes of valid UTF-8.
func Clip(s string, limit int) string { return prose.Clip(s, limit, "\uFFFD") }

// Parts returns a header's value with the secrets inside it that a server may
// echo alone: what follows a scheme, cookie values, and keys in JSON.
func Parts(value string) []string {
	parts := []string{value}
	if scheme, credential, ok := strings.Cut(value, " "); ok && !strings.ContainsAny(scheme, `={"`) {
		parts = append(parts, credential)
		if decoded, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(scheme, "basic") {
			_, password, _ := strings.Cut(string(decoded), ":")
			parts = append(parts, password)
		}
	}
	cookies, _ := http.ParseCookie(value) // most values are not cookies
	for _, cookie := range cookies {
		parts = append(parts, cookie.Value)
	}
	for _, member := range anyMember.FindAllStringSubmatch(value, -1) {
		if Sensitive(member[1]) {
			parts = append(parts, member[2])
		}
	}
	return parts
}

// URL returns u with its password and query values masked, and the secrets that they held.
func URL(u *url.URL) (shown string, secrets []string) {
	bare := *u
	bare.User, bare.RawQuery = nil, ""
	shown = bare.String()
	if u.User != nil {
		password, hasPassword := u.User.Password()
		user := url.User(u.User.Username()).String() + ":"
		if !hasPassword { // the name alone is a token
			password, user = u.User.Username(), ""
		}
		secrets = append(secrets, password, u.User.Username()+":"+password)
		shown = strings.Replace(shown, "://", "://"+user+Mask+"@", 1)
	}
	separator := "?"
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" {
			secrets = append(secrets, u.Query()[name]...)
			shown, separator = shown+separator+name+"="+Mask, "&"
		} else if name != "" { // the name alone is a token, perhaps with the padding of base64
			secrets = append(secrets, name)
			shown, separator = shown+separator+Mask, "&"
		}
	}
	return shown, secrets
}
