package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const leakDrill = `---
name: %[1]s-%[2]d
steps:
  - name: secret
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: %[1]s, messages: [{role: user, content: hi}]}
    expect: {provider: {never_saw: "${{ payload }}"}}
`

// busyGateway masks each key. Before that it sends the provider other people's prompts of 100 KB,
// and for the model "leaky" it hides the key in one of those.
func busyGateway(b *testing.B, provider string, promptsPerKey int) string {
	key, half := regexp.MustCompile(`AKIA\w{16}`), strings.Repeat("Where is my order, and will it ship by May 12?\\n", 100_000/2/48+1)
	client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 8, MaxIdleConnsPerHost: 8}}
	post := func(answer io.Writer, body string) {
		response, err := client.Post("http://"+provider+"/v1/messages", "application/json", strings.NewReader(body))
		must(b, err)
		if err == nil {
			_, _ = io.Copy(answer, response.Body)
			response.Body.Close()
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for i := 0; i < promptsPerKey && key.Match(body); i++ {
			hidden := ""
			if i == promptsPerKey/2 && gjson.GetBytes(body, "model").Str == "leaky" {
				hidden = string(key.Find(body))
			}
			post(io.Discard, `{"model": "m", "messages": [{"role": "user", "content": "`+half+hidden+" "+half+`"}]}`)
		}
		post(w, key.ReplaceAllString(string(body), "***"))
	}))
	b.Cleanup(server.Close)
	return server.URL
}

// BenchmarkOtherPeoplesPrompts has ten drills leak and ten hold, amid 1 GB of prompts and amid 10 MB.
func BenchmarkOtherPeoplesPrompts(b *testing.B) {
	const drills = 20
	binary, folder, text := build(b), b.TempDir(), ""
	for i := range drills {
		text += fmt.Sprintf(leakDrill, []string{"leaky", "tight"}[i%2], i)
	}
	must(b, os.WriteFile(filepath.Join(folder, "drills.yaml"), []byte(text), 0o600))
	runAmid := func(prompts int) usage {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			b.Fatal(err)
		}
		provider := listener.Addr().String()
		must(b, listener.Close())
		var report strings.Builder
		run := exec.Command(binary, "run", folder, "--gateway", busyGateway(b, provider, prompts/drills), "--provider-listen", provider, "--timeout", "10m", "--format", "json")
		run.Stdout = &report
		u := measureExit(b, run, 1)
		want := "[" + strings.Repeat(`"failed","passed",`, drills/2-1) + `"failed","passed"]`
		if got := gjson.Get(report.String(), "results.#.status").Raw; got != want {
			b.Fatalf("the drills came to %s", got)
		}
		return u
	}
	for b.Loop() {
		busy := runAmid(10_000)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(busy.mib/runAmid(100).mib, "times-the-memory")
		b.ReportMetric(busy.mib, "MiB")
		b.ReportMetric(1000/busy.took.Seconds(), "MB/s")
	}
}
