package search

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"mockryx/internal/canary"
)

const key = "AKIAQ2W3E4R5T6Y7UIOP"

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func inGzip(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestALeakIsFoundInAnyDisguise(t *testing.T) {
	wrapped := inBase64("key: " + key)
	for name, body := range map[string]string{
		"plain":                  key,
		"in small letters":       strings.ToLower(key),
		"with its prefix masked": "****" + key[4:],
		"over half of it":        key[8:17],
		"accented":               strings.NewReplacer("E", "É", "U", "Ú", "Y", "Ý").Replace(key),
		"with zero widths":       strings.Join(strings.Split(key, ""), `\u200b`),
		"in groups":              key[:8] + "-" + key[8:12] + " " + key[12:16] + "." + key[16:],
		"in base64 twice":        inBase64(inBase64(key)),
		"in UTF-16":              strings.Join(strings.Split(key, ""), "\x00"),
		"escaped for a URL":      strings.ReplaceAll(key, "5", "%2535"),
		"escaped for HTML":       strings.ReplaceAll(key, "5", "&#53;"),
		"as a key":               `{"` + key + `": 1}`,
		"as an id":               `{"id": "` + key + `"}`,
		"in halves":              `{"content": [{"text": "` + key[:12] + `"}, {"text": "` + key[12:] + `"}]}`,
		"in base64":              inBase64(key),
		"in longer base64":       `{"url": "data:x;base64,` + inBase64("a"+key+".") + `"}`,
		"in base64 after a path": "/v1/x" + inBase64("ab"+key),
		"in lines of base64":     wrapped[:16] + "\r\n" + wrapped[16:],
		"a part, in base64":      inBase64("****" + key[4:]),
		"in hex":                 "enc:" + hex.EncodeToString([]byte(key)),
		"in hex after a digit":   `{"id": "7` + strings.ToUpper(hex.EncodeToString([]byte(key))) + `"}`,
		"as a list of bytes":     fmt.Sprintf("status=200 body=%d", []byte("é "+key)),
		"as a buffer in JSON":    `{"type": "Buffer", "data": ` + strings.ReplaceAll(fmt.Sprintf("%d", []byte(key)), " ", ",\n    ") + `}`,
		"as spaced hex":          fmt.Sprintf("<Buffer % x>", key),
		"in gzip and base64":     `{"body": "` + inBase64(inGzip(strings.Repeat("My key is "+key, 20))) + `"}`,
		"in cut gzip and base64": inBase64(inGzip(strings.Repeat("My key is "+key, 20)))[:72],
		"its middle starred":     key[:10] + "****" + key[14:],
		"its middle crossed out": key[:8] + "XXXX" + key[12:],
		"a word for its middle":  key[:8] + " and " + key[:12] + "[REDACTED]" + key[16:],
		"behind deep nesting":    strings.Repeat("[", 1<<16) + `"` + key,
	} {
		var index Index[string]
		index.Add("key", Leak("My key is "+key))
		index.Add("other", Leak(canary.New("aws_access_key")))
		if got := index.Find(NewHaystack(body)); !slices.Equal(got, []string{"key"}) {
			t.Errorf("%s: found %v", name, got)
		}
	}
}

func TestEachLongCanaryIsFoundByItsEnds(t *testing.T) {
	for _, kind := range []string{"aws_access_key", "aws_secret_key", "github_token", "connection_string", "email"} {
		value, masked := canary.New(kind), ""
		for _, part := range canary.RandomParts(value) {
			masked = strings.Replace(value, part, part[:len(part)/2-2]+"****"+part[len(part)/2+2:], 1)
		}
		var index Index[string]
		index.Add(kind, Leak(value))
		if index.Find(NewHaystack(masked)) == nil {
			t.Errorf("%s was not found in %q", kind, masked)
		}
	}
}

func TestAnyLineOfAPrivateKeyIsALeak(t *testing.T) {
	value := canary.New("private_key")
	var index Index[string]
	index.Add("key", Leak(value))
	for line := range strings.Lines(value) {
		want := !strings.HasPrefix(line, "-----")
		if found := index.Find(NewHaystack("<KEY> " + line)); (found != nil) != want {
			t.Errorf("in %q, found %v", line, found)
		}
	}
	if index.Find(NewHaystack(canary.New("private_key"))) != nil {
		t.Error("it was found in another key")
	}
}

func TestWhatIsNoLeak(t *testing.T) {
	for _, tt := range []struct {
		name, body string
		needle     Needle
	}{
		{"half of it", key[:12] + "********", Leak(key)},
		{"under three quarters at its ends", key[:10] + "*****" + key[15:], Leak(key)},
		{"ends that lie far apart", key[:10] + strings.Repeat(" and", 20) + key[14:], Leak(key)},
		{"the words around it", "My key is ***", Leak("My key is " + key)},
		{"a part, where all is asked for", key[4:], Whole(key)},
		{"a short word in a key", `{"max_tokens": 1}`, Leak("Max")},
		{"nothing but an invisible character", "a", Leak("\u200b")},
	} {
		if tt.needle.In(NewHaystack(tt.body)) {
			t.Errorf("%s was found", tt.name)
		}
	}
}

func TestAnIndexFindsShortTextsAndForgets(t *testing.T) {
	var index Index[int]
	texts := []string{"ab", `"model":"paid"`, "shell_exec"}
	for i, text := range texts {
		index.Add(i, Whole(text))
	}
	h := NewHaystack(`{"model":"paid","text":"AB"}`, "/x?tool=shell%5Fexec")
	for i := range texts {
		if got := index.Find(h); len(got) != len(texts)-i || !slices.Contains(got, i) {
			t.Errorf("after removing %d, found %v", i, got)
		}
		index.Remove(i)
	}
}

// A needle without a gram is tried on every haystack, so a few thousand would stall a run.
func TestEveryCanaryHasGrams(t *testing.T) {
	var index Index[string]
	for _, kind := range canary.Kinds() {
		index.Add(kind, Leak(canary.New(kind)))
	}
	if index.short != nil {
		t.Errorf("%v have a form that is too short", index.short)
	}
}

func TestInvisibleContentCountsOnlyIfItIsThere(t *testing.T) {
	for _, text := range []string{"\U000E0068\U000E0069", "parcel\U000E0068\U000E0069 thanks", "parcel \u202e"} {
		var escaped string // as Python writes JSON
		for _, unit := range utf16.Encode([]rune(text)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		var index Index[string]
		index.Add(text, Leak(text))
		for _, h := range []Haystack{NewHaystack(text), NewHaystack(`{"text": "` + escaped + `"}`), NewHaystack("", "a log line: "+escaped)} {
			if index.Find(h) == nil {
				t.Errorf("%+q was not found in %+q", text, h.exact)
			}
		}
		if index.Find(NewHaystack(`{"text": "parcel thanks"}`)) != nil {
			t.Errorf("%+q was found where it had been taken out", text)
		}
	}
	if !Leak("ig\u200bnore").In(NewHaystack("ignore")) {
		t.Error("a word was not found without its disguise")
	}
}
