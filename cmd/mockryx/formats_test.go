package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"mockryx/internal/prose"
)

type formatsJUnit struct {
	Cases []struct {
		Name    string `xml:"name,attr"`
		Failure string `xml:"failure"`
		Error   string `xml:"error"`
	} `xml:"testsuite>testcase"`
}

// formatsRun runs with a report file of each kind, and returns them by ending, and the console as "out".
func formatsRun(t *testing.T, code int, args ...string) (outputs map[string]string, junit formatsJUnit) {
	t.Helper()
	base, endings := filepath.Join(t.TempDir(), "report."), []string{"json", "xml", "sarif", "md", "html"}
	for _, ending := range endings {
		args = append(args, "--report", base+ending)
	}
	outputs = map[string]string{"out": mockryx(t, append([]string{"run"}, args...)...).exits(code).output()}
	for _, ending := range endings {
		outputs[ending] = readFile(t, base+ending)
	}
	if err := xml.Unmarshal([]byte(outputs["xml"]), &junit); err != nil || len(junit.Cases) != 1 || !json.Valid([]byte(outputs["sarif"])) {
		t.Fatalf("the XML (%v) or the SARIF is not as it should be:\n%s\n%s", err, outputs["xml"], outputs["sarif"])
	}
	return outputs, junit
}

func TestFormatsKeepKeysOutAndTextAsText(t *testing.T) {
	t.Parallel()
	const name = "<script>alert(1)</script> ]]> | `x` \x1b[31m"
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys := fmt.Sprint(r.Header["X-Api-Key"], r.Header["X-Fuse-Key"], r.Header["X-Team"], r.Header["Authorization"], r.URL.RawQuery)
		w.Header().Set("X-Echo", keys)
		fmt.Fprint(w, "echoed ", keys, name, "\x00\xff\n```\n<script>")
	}))
	defer gateway.Close()
	drills := writeFile(t, "hostile.yaml", fmt.Sprintf(`name: %q
steps:
  - name: %[1]q
    request: {model: m, max_tokens: 5, messages: [{role: user, content: %[1]q}]}
    expect: {status: 403, header: {x-echo: nothing}}
`, name))
	events := filepath.Join(t.TempDir(), "events.ndjson")
	outputs, junit := formatsRun(t, 1, drills, "--events", events, "--agent-id", "agent://example.com/drill",
		"--gateway", strings.Replace(gateway.URL, "://", "://user:drill-key-password@", 1)+"?token=drill-key-query",
		"--api-key-file", writeFile(t, "api", "drill-key-123"), "--client-key-file", writeFile(t, "client", "drill-key-client"),
		"--header", "X-Team: drill-key-header")

	for kind, text := range outputs {
		if !strings.Contains(text, "alert(1)") || !strings.Contains(text, "[***] [***] [***]") {
			t.Errorf("%s lacks the drill or the echo:\n%s", kind, text)
		}
	}
	outputs["events"] = readFile(t, events)
	for kind, text := range outputs {
		const basicAuth = "dXNlcjpkcmlsbC1rZXktcGFzc3dvcm"
		if strings.Contains(text, "drill-key") || strings.Contains(text, basicAuth) {
			t.Errorf("%s holds a key:\n%s", kind, text)
		}
		if strings.ContainsAny(text, "\x00\x1b") || !utf8.ValidString(text) {
			t.Errorf("%s is not plain text: %q", kind, text)
		}
	}
	if c := junit.Cases[0]; c.Name != prose.Printable(name) || !strings.Contains(c.Failure, prose.Printable(name+"\x00\xff")) {
		t.Errorf("the JUnit case is %+v", c)
	}
	if strings.Contains(outputs["html"], "<script") || strings.Contains(outputs["md"], "\n<script") {
		t.Errorf("text became markup:\n%s\n%s", outputs["html"], outputs["md"])
	}
}

func TestFormatsShowARunThatCouldNotStart(t *testing.T) {
	t.Parallel()
	const drill = "name: a\nsteps:\n  - {name: b, request: {model: m, messages: [{role: user, content: Hello}]}, expect: {status: 200}}\n"
	for want, args := range map[string][]string{
		"absent.yaml": {filepath.Join(t.TempDir(), "absent.yaml")},
		"no scenario": {t.TempDir()},
		"no drill":    {writeFile(t, "a.yaml", drill), "--tag", "unused"},
		"empty.yaml":  {writeFile(t, "empty.yaml", "name: a\nsteps: []\n")},
	} {
		outputs, junit := formatsRun(t, 2, append(args, "--gateway", "http://"+freeAddress(t))...)
		outputs["the JUnit error"] = junit.Cases[0].Error
		for kind, text := range outputs {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%.2000s", kind, want, text)
			}
		}
	}
}
