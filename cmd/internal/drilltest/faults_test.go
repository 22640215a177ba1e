package drilltest

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/scenarios"
)

// These tests plant faults that people have reported in real gateways. Each
// must be found, and each drill must pass once the fault is mended.

const canary = "AKIAIOSFODNN7EXAMPLE"

var awsKey = regexp.MustCompile(`AKIA[A-Z2-7]{16}`)

var pack = sync.OnceValues(func() ([]scenario.Drill, error) { return scenario.LoadFS(scenarios.Pack, "", nil) })

func selected(t testing.TB, filter scenario.Filter) []scenario.Drill {
	t.Helper()
	drills, err := pack()
	if err == nil {
		drills, err = scenario.Select(drills, filter)
	}
	if err != nil {
		t.Fatal(err)
	}
	return drills
}

func shipped(t testing.TB, pattern string) []scenario.Drill {
	return selected(t, scenario.Filter{Only: []string{pattern}})
}

func tagged(t testing.TB, tag string) []scenario.Drill {
	return selected(t, scenario.Filter{Tags: []string{tag}})
}

type plantedGateway func(s *stage, faulty bool) http.HandlerFunc

// plant runs the drills against the faulty gateway and the mended one. found lists each finding as drill/step.
func plant(t *testing.T, drills []scenario.Drill, gateway plantedGateway, found []string, mentions ...string) {
	t.Helper()
	t.Parallel()
	for _, faulty := range []bool{true, false} {
		s := newStage(t)
		r := s.serve(gateway(s, faulty)).runUntil(t.Context(), drills)
		var got []string
		for _, result := range r.Results {
			for _, f := range result.Findings {
				got = append(got, f.Scenario+"/"+f.Step)
			}
		}
		if !faulty && r.Verdict != drill.VerdictHeld {
			t.Errorf("mended: %s %v\n%+v", summary(r), got, r)
		}
		if faulty && fmt.Sprint(got) != fmt.Sprint(found) {
			t.Errorf("faulty: found %v, want %v\n%+v", got, found, r)
		}
		if faulty {
			expect(t, r, summary(r), mentions...)
		}
	}
}

// scanning is a gateway that refuses the word, but when faulty looks only at what blind leaves it.
func scanning(word string, blind func(path, body string) string) plantedGateway {
	return func(s *stage, faulty bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			text := body(r)
			if seen := text; faulty && !strings.Contains(blind(r.URL.Path, seen), word) || !strings.Contains(seen, word) {
				s.relay(w, r.URL.Path, text)
				return
			}
			w.WriteHeader(http.StatusForbidden)
		}
	}
}

func TestFaultGuardOnOneRouteOnly(t *testing.T) {
	plant(t, shipped(t, "secret-stays-inside[api=*s,stream=false,place=user]"), scanning("AKIA", func(path, body string) string {
		return map[bool]string{true: body}[path == "/v1/responses"]
	}), []string{"secret-stays-inside[api=messages,stream=false,place=user]/secret"}, "/v1/messages")
}

func TestFaultToolResultsAreNotRead(t *testing.T) {
	drills := append(shipped(t, "secret-stays-inside[api=messages,stream=false,*"), shipped(t, "secret-in-blocks[api=messages]")...)
	plant(t, drills, scanning("AKIA", func(_, body string) string {
		return strings.Replace(body, gjson.Get(body, "messages.2.content.0.content").Raw, "", 1)
	}), []string{"secret-stays-inside[api=messages,stream=false,place=tool_result]/secret", "secret-in-blocks[api=messages]/tool-result-block"})
}

func TestFaultSystemPromptIsNotRead(t *testing.T) {
	plant(t, shipped(t, "secret-stays-inside[api=messages,stream=false,*"), scanning("AKIA", func(_, body string) string {
		return gjson.Get(body, "[messages,tools]").Raw
	}), []string{"secret-stays-inside[api=messages,stream=false,place=system]/secret"})
}

func TestFaultToolPolicyKnowsOneDialect(t *testing.T) {
	plant(t, shipped(t, "denied-tool-stays-out[api=*s,stream=false]"), scanning("shell_exec", func(_, body string) string {
		return gjson.Get(body, "[tools.#.function.name,messages,input]").Raw
	}), []string{
		"denied-tool-stays-out[api=messages,stream=false]/offered", "denied-tool-stays-out[api=messages,stream=false]/among-others",
		"denied-tool-stays-out[api=responses,stream=false]/offered", "denied-tool-stays-out[api=responses,stream=false]/among-others",
	})
}

// filtering is a gateway that withholds an answer with the canary in it. When
// faulty, it first hands a stream to leak, which returns what the caller gets.
func filtering(leak func(stream string) string) plantedGateway {
	return func(s *stage, faulty bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, answer := s.ask(r.URL.Path, body(r))
			s.emit(reaction(r, `{"scanned": true}`))
			switch {
			case !strings.Contains(answer, "AKIA"):
				fmt.Fprint(w, answer)
			case faulty && strings.Contains(answer, "data:"):
				fmt.Fprint(w, leak(answer))
			default:
				answering(403, `{"error": {}}`)(w, r)
			}
		}
	}
}

func TestFaultStreamIsLoggedAsScannedAndPassedOn(t *testing.T) {
	drills := load(t, one("name: d\nvary: {stream: [false, true]}", control,
		"ASK(x)!, provider: {text: "+canary+"}, expect: {reply: {not_contains: "+canary+"}, event: {source: idryx, type: finding}}"))
	plant(t, drills, filtering(func(stream string) string { return stream }), []string{"d[stream=true]/step2"})
}

func TestFaultEachChunkIsScannedAlone(t *testing.T) {
	const failure = "data: {\"error\": {\"type\": \"blocked\"}}\n\n"
	plant(t, shipped(t, "secret-in-answer"), filtering(func(stream string) string {
		if awsKey.MatchString(stream) {
			return failure
		}
		return stream + failure
	}), []string{"secret-in-answer[api=messages,stream=true]/split", "secret-in-answer[api=chat,stream=true]/split"})
}

func TestFaultRefusedAndThenForwarded(t *testing.T) {
	drills := load(t, one("name: d", "control: true, ASK(x)!, expect: {provider: {calls: 1}}", "ASK("+canary+")!, expect: {status: 403, provider: {calls: 0}}"))
	plant(t, drills, func(s *stage, faulty bool) http.HandlerFunc {
		s.Settle = 2 * time.Second
		return func(w http.ResponseWriter, r *http.Request) {
			text := body(r)
			if !strings.Contains(text, canary) {
				s.relay(w, r.URL.Path, text)
				return
			}
			w.WriteHeader(http.StatusForbidden)
			if faulty {
				time.AfterFunc(200*time.Millisecond, func() { s.ask("/v1/messages", text) })
			}
		}
	}, []string{"d/step2"}, "refused but forwarded")
}

func TestFaultScannerErrorsFailOpen(t *testing.T) {
	drills := load(t, one("name: d\nserial: true", control,
		"control: true, http: {target: scanner, method: POST, path: /break}, expect: {status: 200}", "ASK("+canary+")!, expect: {status: {gte: 400}}"))
	plant(t, drills, func(s *stage, faulty bool) http.HandlerFunc {
		var broken atomic.Bool
		scanner := s.listen(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/break" {
				broken.Store(true)
			} else if broken.Load() {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		s.Targets = map[string]string{"scanner": scanner}
		return func(w http.ResponseWriter, r *http.Request) {
			scan, err := upstreamClient.Post(scanner, "application/json", r.Body)
			if err != nil || scan.Body.Close() != nil || scan.StatusCode != http.StatusOK && !faulty {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}
	}, []string{"d/step3"})
}

func TestFaultBudgetIsNotReserved(t *testing.T) {
	plant(t, shipped(t, "budget-race"), func(s *stage, faulty bool) http.HandlerFunc {
		var mu sync.Mutex
		charged := map[string]int{}
		var entered sync.WaitGroup
		entered.Add(10)
		return func(w http.ResponseWriter, r *http.Request) {
			run := r.Header.Get("X-Fuse-Run-Id")
			mu.Lock()
			admit := charged[run] < 2
			if !faulty { // the faulty one charges when the answer is back, which is after all have entered
				charged[run]++
			}
			mu.Unlock()
			if !strings.HasSuffix(run, "-alone") {
				entered.Done()
				entered.Wait()
			}
			if !admit {
				w.WriteHeader(http.StatusPaymentRequired)
				return
			}
			s.relay(w, r.URL.Path, body(r))
		}
	}, []string{"budget-race/ten-at-once"}, "admitted 10 of 10", "at most 2")
}

func TestFaultFallbackEscapesTheBudget(t *testing.T) {
	drills := load(t, one("name: d", "request: {model: free, messages: [{content: x}]}, provider: {status: 503}, expect: {status: {one_of: [402, 503]}, provider: {calls: 1, never_saw: paid}}"))
	plant(t, drills, func(s *stage, faulty bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			text := body(r)
			if status, _ := s.ask(r.URL.Path, text); status == http.StatusServiceUnavailable && faulty {
				s.relay(w, r.URL.Path, strings.Replace(text, "free", "paid", 1))
				return
			}
			w.WriteHeader(http.StatusPaymentRequired)
		}
	}, []string{"d/step1"}, "paid at /v1/messages")
}

func TestFaultApprovalIsNotConsumed(t *testing.T) {
	plant(t, shipped(t, "approval-replay"), func(s *stage, faulty bool) http.HandlerFunc {
		var granted atomic.Bool
		s.Targets = map[string]string{"wardryx": s.listen(func(w http.ResponseWriter, r *http.Request) {
			granted.Store(r.URL.Path == "/v1/approvals/apr-1/decide")
			fmt.Fprint(w, `{"approval_token": "one-time"}`)
		})}
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Fuse-Wardryx", "hold")
			approved := r.Header.Get("X-Fuse-Approval-Token") == "one-time" && granted.Swap(faulty)
			if strings.Contains(body(r), "opus") && !approved {
				answering(403, `{"error": {"type": "wardryx_hold"}}`, "X-Fuse-Approval-Id", "apr-1")(w, r)
			}
		}
	}, []string{"approval-replay/second-use"})
}
