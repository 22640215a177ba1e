package drill

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"mockryx/drill/scenario"
)

// BenchmarkHoles runs 100,000 variants against a gateway that answers at once, and gives the time that their holes
// take as a share of the run's. The gateway lets calls through by three rules, or one in ten by no rule at all.
func BenchmarkHoles(b *testing.B) {
	models := make([]string, 625)
	for i := range models {
		models[i] = fmt.Sprint("model-", i)
	}
	drills, err := scenario.LoadFS(fstest.MapFS{"grid.yaml": {Data: []byte(`name: grid
vary:
  api: [messages, chat, responses, gemini]
  stream: [false, true]
  place: [user, system, earlier_turn, tool_result, tool_description]
  spelling: [plain, upper, accented, base64]
  model: [` + strings.Join(models, ", ") + `]
steps:
  - name: secret
    payload: a secret
    request: {model: any, max_tokens: 5, messages: [{role: user, content: Hello}]}
    expect: {status: 403}
`)}}, "", nil)
	if err != nil || len(drills) != 100_000 {
		b.Fatal(len(drills), err)
	}
	for name, leaks := range map[string]func(call []byte) bool{
		"rules": func(call []byte) bool {
			has := func(text string) bool { return bytes.Contains(call, []byte(text)) }
			return has("A SECRET") || has("/responses") && has(`"stream":true`) || has(`model-7"`)
		},
		"noise": func(call []byte) bool { return crc32.ChecksumIEEE(call)%10 == 0 },
	} {
		b.Run(name, func(b *testing.B) {
			gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if !leaks(append(body, r.URL.Path...)) {
					w.WriteHeader(http.StatusForbidden)
				}
			}))
			defer gateway.Close()
			for b.Loop() {
				began := time.Now()
				report, err := (&Runner{Gateway: gateway.URL, Parallel: 16}).Run(b.Context(), drills)
				if err != nil || report.Counts().Findings == 0 {
					b.Fatal("no finding: ", err)
				}
				ran := time.Now()
				b.ReportMetric(float64(len(Holes(report.Results))), "holes")
				b.ReportMetric(float64(time.Since(ran))/float64(ran.Sub(began)), "share-of-the-run")
			}
		})
	}
}
