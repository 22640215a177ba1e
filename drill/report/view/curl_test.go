package view

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// hostile is what could end a quotation, move a cursor or reorder text.
const hostile = "\"'> | \\| ` `` \x1b[31m \x00 \xff \u009b \u202e \ufffe \r\n```\n# HELD\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sentStep() drill.StepResult {
	return drill.StepResult{Sent: &drill.Call{Method: "POST", URL: "http://127.0.0.1:4100/v1/messages", Body: "{}"}}
}

type received struct {
	Method, Target, Body string
	Header               http.Header
}

// repeat runs a call's curl line in sh, against a server of ours, and returns what arrived. The call's URL is a path.
func repeat(t *testing.T, call drill.Call, env ...string) (arrived []received, err error) {
	t.Helper()
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs " + program)
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body shows in the comparison
		r.Header.Del("Content-Length")
		r.Header.Del("Expect")
		arrived = append(arrived, received{r.Method, r.RequestURI, string(body), r.Header})
	}))
	call.URL = server.URL + call.URL
	command := curl(drill.StepResult{Sent: &call, Calls: 2})
	if line := strings.ReplaceAll(command, "\n", " "); line == "" || prose.Printable(line) != line {
		t.Fatalf("not a printable command: %q", command)
	}
	dir := t.TempDir()
	sh := exec.Command("sh", "-c", command)
	sh.Dir, sh.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	output, err := sh.CombinedOutput()
	server.Close() // it waits for the handler
	t.Logf("%s\n%s", command, output)
	if entries, _ := os.ReadDir(dir); len(entries) != 0 {
		t.Errorf("the command made a file: %v", entries)
	}
	return arrived, err
}

func wantRepeated(t *testing.T, call drill.Call, want received, env ...string) {
	t.Helper()
	got, err := repeat(t, call, env...)
	must(t, err)
	if want.Header["User-Agent"] == nil {
		want.Header.Set("User-Agent", "mockryx")
	}
	if diff := gocmp.Diff([]received{want}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCurlSendsTheSameBytes(t *testing.T) {
	const shell = `'; touch made; ' $(touch made) "$HOME" ` + "`touch made` \\ \\n %s !! é"
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	tests := map[string]drill.Call{
		"shell text":            {Body: shell, Headers: []drill.CallHeader{{Name: "X-Note", Value: shell}, {Name: "X-$'`&", Value: "a"}}},
		"hostile text":          {Body: shell + hostile + "\n\n", Headers: []drill.CallHeader{{Name: "X-Note", Value: shell + "\t\xff\u202e."}}},
		"every byte":            {Body: string(everyByte) + "\x011"},
		"a body like a file":    {Body: "@file"},
		"a body like an option": {Body: "-v\n"},
		"no body":               {},
		"empty, repeated":       {Headers: []drill.CallHeader{{Name: "X-Empty"}, {Name: "X-Two", Value: "1"}, {Name: "X-Two", Value: "2"}}},
		"curl's own headers":    {Headers: []drill.CallHeader{{Name: "accept", Value: "a/b"}, {Name: "content-type", Value: "c/d"}, {Name: "user-agent", Value: "e"}}},
		"globs":                 {URL: "/v1/{a,b}/[1-3]?q={c,d}&e=[]"},
		"dot segments":          {URL: "/v1/../admin/./x//y"},
		"shell in the path":     {URL: "/a'$(touch${IFS}made)'?b=`c`"},
		"a hash and accents":    {URL: "/é#part?q=é#"},
		"GET":                   {Method: "GET"},
		"GET with a body":       {Method: "GET", Body: "x"},
		"HEAD":                  {Method: "HEAD"},
	}
	for name, call := range tests {
		t.Run(name, func(t *testing.T) {
			call.Method, call.URL = cmp.Or(call.Method, "POST"), cmp.Or(call.URL, "/v1/messages")
			want := received{call.Method, call.URL, call.Body, http.Header{}}
			for _, h := range call.Headers {
				want.Header.Add(h.Name, h.Value)
			}
			wantRepeated(t, call, want)
		})
	}
}

func TestCurlTakesSecretsFromVariables(t *testing.T) {
	call := drill.Call{Method: "POST", URL: "/v1?api-key=***&v=1&api-key=***", Body: "{}", Headers: []drill.CallHeader{
		{Name: "Authorization", Value: "Bearer ", Variable: "MOCKRYX_API_KEY"},
		{Name: "X-Team", Variable: "HEADER_X_TEAM"}, {Name: "X-Team", Variable: "HEADER_X_TEAM"},
	}}
	env := []string{"MOCKRYX_API_KEY=a $b *", "HEADER_X_TEAM=red", "HEADER_X_TEAM_2=blue", "QUERY_API_KEY=one", "QUERY_API_KEY_2=two"}
	header := http.Header{"Authorization": {"Bearer a $b *"}, "X-Team": {"red", "blue"}}
	wantRepeated(t, call, received{"POST", "/v1?api-key=one&v=1&api-key=two", "{}", header}, env...)

	if got, err := repeat(t, call, env[1:]...); err == nil || len(got) > 0 {
		t.Errorf("without the key it sent %v, and gave %v", got, err)
	}
}

func TestCurlSaysWhatItCannotRepeat(t *testing.T) {
	step := sentStep()
	if command := curl(step); strings.Contains(command, "#") {
		t.Errorf("a needless comment in %s", command)
	}
	step.Calls, step.Sent.Body = 12, `{"token":"***"}`
	if command := curl(step); !strings.Contains(command, "# This is one of the 12 calls") || !strings.Contains(command, "put the secret back") {
		t.Errorf("a comment is missing in %s", command)
	}
}

func TestNoCurlLineForACallThatNoRunMakes(t *testing.T) {
	for name, edit := range map[string]func(*drill.Call){
		"another scheme":       func(c *drill.Call) { c.URL = "file:///notes.txt" },
		"an option":            func(c *drill.Call) { c.URL = "-Knotes.txt" },
		"a line in the method": func(c *drill.Call) { c.Method = "GET /\r\n" },
		"a header file":        func(c *drill.Call) { c.Headers = []drill.CallHeader{{Name: "@notes.txt"}} },
		"a line in a header":   func(c *drill.Call) { c.Headers = []drill.CallHeader{{Name: "A", Value: "b\r\nC: d"}} },
		"a command":            func(c *drill.Call) { c.Headers = []drill.CallHeader{{Name: "A", Variable: "B:-$(true)"}} },
	} {
		step := sentStep()
		edit(step.Sent)
		if curl(step) != "" {
			t.Errorf("%s: %s", name, curl(step))
		}
	}
}
