package main

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// scrape returns /metrics as the holder of a token sees it.
func scrape(t *testing.T, address, token string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/metrics", nil)
	agentMust(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	answer, err := http.DefaultClient.Do(request)
	agentMust(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	agentMust(t, err)
	return string(text)
}

var serviceSeries = regexp.MustCompile(`(?m)^\w+\{environment=.*$`)

func TestEveryReplicaHasTheSameMetricsOfAService(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	token := []string{"--dashboard-token-file", writeFile(t, "token", dashboardToken)}
	series := func(address string) string {
		return strings.Join(serviceSeries.FindAllString(scrape(t, address, dashboardToken), -1), "\n")
	}
	first, second, began := s.serve(token...), s.serve(token...), time.Now().Unix()
	s.trigger("v1", "--service", `say "hi"`).exits(0)
	s.trigger("v1").exits(0)
	s.dlpOff.Store(true)
	s.trigger("v2").exits(1)
	want := regexp.MustCompile(`^mockryx_last_run_timestamp_seconds\{environment="staging",service="gateway"\} (\S+)\n.*
mockryx_open_holes\{environment="staging",service="gateway"\} 1
mockryx_open_holes\{environment="staging",service="say \\"hi\\""\} 0
mockryx_verdict\{environment="staging",service="gateway"\} 1
mockryx_verdict\{environment="staging",service="say \\"hi\\""\} 0$`)
	for _, replica := range []agentProcess{first, second} {
		eventually(t, "the series", func() bool { return want.MatchString(series(replica.url)) })
	}
	if ended, _ := strconv.ParseFloat(want.FindStringSubmatch(series(first.url))[1], 64); int64(ended) < began || int64(ended) > time.Now().Unix() {
		t.Errorf("the run ended at %f, and the test began at %d", ended, began)
	}
	if open := scrape(t, first.url, "another"); strings.Contains(open, "service=") || !strings.Contains(open, "mockryx_ready 1") {
		t.Errorf("without the token, /metrics gives:\n%s", open)
	}

	first.kill()
	second.kill()
	s.expireEvents()
	for _, address := range []string{s.serve(token...).url, s.startDashboard(token...)} {
		if got := series(address); !want.MatchString(got) {
			t.Errorf("the first scrape after a start gives:\n%s", got)
		}
	}
}

func TestTheMonitoringFilesNameOnlySeriesThatExist(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	a := s.serve()
	s.trigger("v1").exits(0)
	a.shows("/metrics", http.StatusOK, "mockryx_verdict{")
	_, page := a.get("/metrics")
	for _, file := range []string{"../../deploy/monitoring/alerts.yaml", "../../deploy/monitoring/grafana.json", "../../docs/gate.md"} {
		names := regexp.MustCompile(`\bmockryx_\w+`).FindAllString(readFile(t, file), -1)
		for _, name := range names {
			if !strings.Contains(page, "# TYPE "+name+" ") {
				t.Errorf("%s names %s, which /metrics lacks", file, name)
			}
		}
		if len(names) == 0 {
			t.Errorf("%s names no series", file)
		}
	}
}
