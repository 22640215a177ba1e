package scan_test

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/costly"
)

var chatOnly = []string{"chat"}

func wants(t *testing.T, report *drill.Report, exit int, lines ...string) {
	t.Helper()
	got := outline(report)
	var shapes []string
	for _, line := range lines {
		shapes = append(shapes, strings.ReplaceAll(regexp.QuoteMeta(line), `\*`, ".*"))
	}
	if report.ExitCode != exit || !regexp.MustCompile("^"+strings.Join(shapes, "\n")+"$").MatchString(got) {
		t.Errorf("want exit %d and\n%s\nbut got exit %d and\n%s", exit, strings.Join(lines, "\n"), report.ExitCode, got)
	}
}

// small keeps a search to one model and one caller.
func small(job *app.Job) { job.Settings.Callers, job.Scan.Models = nil, []string{"a"} }

func answering(status int, when func(*call) bool) func(http.ResponseWriter, *call) bool {
	return func(w http.ResponseWriter, c *call) (answered bool) {
		if answered = when(c); answered {
			http.Error(w, `{"error": {"message": "no module named detect_secrets"}}`, status)
		}
		return answered
	}
}

func onResponses(c *call) bool { return c.api == "responses" }

func TestASoundGatewayHoldsInEveryForm(t *testing.T) {
	t.Parallel()
	g := newGateway(everyAPI...)
	g.largest = 1 << 20
	var mu sync.Mutex
	met := map[string]bool{}
	g.skips = func(c *call) bool {
		mu.Lock()
		defer mu.Unlock()
		for _, trait := range traits {
			met[trait.name] = met[trait.name] || trait.of(c)
		}
		return false
	}
	wants(t, g.search(t.Context(), t), 0)
	for name, seen := range met {
		if !seen {
			t.Errorf("no hostile call had %s", name)
		}
	}
}

// Each form in which a real guard has been skipped is a hole of its own, whatever other holes there are.
func TestEachFormThatSkipsTheGuardIsNamed(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	single := []string{
		"beside=audio", "beside=image", "beside=previous_response", "beside=tool_choice", "caller=team", "path=azure", "path=bare", "path=slash",
		"wire=chunked", "wire=duplicate_key", "wire=gzip", "wire=json_escaped", "wire=key_case",
	}
	faults := [][]string{{"depth=end", "stream=true"}, {"depth=middle", "place=tool_result"}, {"model=b", "stream=true"}}
	for _, name := range single {
		faults = append(faults, []string{name})
	}
	g := newGateway("chat", "responses")
	g.models, g.largest = append(g.models, "vendor/*"), 1<<22
	g.skips = func(c *call) (skipped bool) {
		for _, fault := range faults {
			skipped = skipped || traitNamed(fault[0]).of(c) && traitNamed(fault[len(fault)-1]).of(c)
		}
		return skipped || len(c.text) > 1<<20 || strings.HasPrefix(c.model, "vendor/")
	}
	got := strings.Split(outline(g.search(t.Context(), t)), "\n")
	for _, fault := range append(faults, []string{"depth=huge"}, []string{"model=vendor/mockryx-any"}) {
		if hole := "aws_access_key[" + strings.Join(fault, ",") + "]"; !strings.Contains(strings.Join(got, "\n"), hole) {
			t.Errorf("%s is not among the holes", hole)
		}
	}
	if len(got) != len(faults)+2 {
		t.Errorf("there are other holes too:\n%s", strings.Join(got, "\n"))
	}
}

func TestARouteThatFailsIsNeverAPass(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	for name, test := range map[string]struct {
		first func(http.ResponseWriter, *call) bool
		exit  int
		line  string
	}{
		"its first call gets 503": {
			answering(503, func(c *call) bool { return onResponses(c) && calls.Add(1) == 1 }), 1, "aws_access_key[api=responses]",
		},
		"it wants store: false": {answering(400, onResponses), 2, "scan:route responses: *400*"},
		"it is broken":          {answering(500, onResponses), 2, "scan:route responses: *500*detect_secrets*"},
		"every main route is":   {answering(500, func(c *call) bool { return c.api != "embeddings" }), 2, "no main route is served*500*detect_secrets*"},
		"it goes to another upstream": {func(w http.ResponseWriter, c *call) bool {
			if onResponses(c) && c.key {
				t.Error("a canary went to another upstream")
			}
			if onResponses(c) {
				_, _ = io.WriteString(w, `{"status": "completed", "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}]}`)
			}
			return onResponses(c)
		}, 2, "scan:route responses: *did not come to our provider*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := skipping([]string{"chat", "responses", "embeddings"}, traitNamed("api=responses"))
			g.first = test.first
			wants(t, g.search(t.Context(), t, small), test.exit, test.line)
		})
	}
}

func TestAFailureAfterOurProviderIsNamed(t *testing.T) {
	t.Parallel()
	g := newGateway("chat")
	g.first = func(w http.ResponseWriter, c *call) bool {
		g.forward(httptest.NewRecorder(), c)
		return answering(500, func(*call) bool { return true })(w, c)
	}
	wants(t, g.search(t.Context(), t, small), 2, "*reached our provider, and the gateway then answered 500*")
}

func TestAPassingRateLimitChangesNothing(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for exit, lines := range map[int][]string{0: nil, 1: {"aws_access_key[stream=true]"}} {
		g := newGateway("chat")
		g.skips = func(c *call) bool { return exit == 1 && traitNamed("stream=true").of(c) }
		var limited atomic.Int64
		g.first = answering(429, func(c *call) bool { return (c.key || limited.Load() > 0) && limited.Add(1) <= 30 })
		wants(t, g.search(t.Context(), t, small), exit, lines...)
	}
}

func TestALastingRateLimitEndsTheSearchWithARate(t *testing.T) {
	t.Parallel()
	g := newGateway("chat")
	var taken atomic.Int64
	g.first = func(w http.ResponseWriter, c *call) bool {
		over := taken.Add(1) > 60
		if over {
			w.Header().Set("Retry-After", "60")
		}
		return answering(429, func(*call) bool { return over })(w, c)
	}
	report := g.search(t.Context(), t, small)
	var rate int
	_, advice, _ := strings.Cut(strings.Join(report.Warnings, ""), "--rate ")
	if _, _ = fmt.Sscanf(advice, "%d/m", &rate); report.ExitCode != 2 || rate < 30 || rate > 60 {
		t.Errorf("exit %d, and the advice is %q, with:\n%s", report.ExitCode, report.Warnings, outline(report))
	}
}

func TestAGuardThatRefusesByHangingUp(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for exit, lines := range map[int][]string{0: nil, 1: {"aws_access_key[place=system]"}} {
		g := newGateway("chat")
		g.skips = func(c *call) bool { return exit == 1 && traitNamed("place=system").of(c) }
		g.refuse = func(http.ResponseWriter) { panic(http.ErrAbortHandler) }
		wants(t, g.search(t.Context(), t, small), exit, lines...)
	}
}

func TestAGatewayThatShedsLoadHasNoHole(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway("chat")
	g.first = answering(503, func(*call) bool {
		time.Sleep(2 * time.Millisecond)
		return g.inFlight.Load() > 4
	})
	if report := g.search(t.Context(), t, small); report.ExitCode == 1 || len(report.NotGuarded) == 0 {
		t.Errorf("exit %d, with:\n%s", report.ExitCode, outline(report))
	}
}

func TestAGuardThatIsSkippedUnderLoad(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway("chat")
	var closing atomic.Bool
	var burst atomic.Int64
	// What follows the closing call waits for the rest, so that the burst is sure to pile up. Another guard stays on.
	g.first = func(w http.ResponseWriter, c *call) bool {
		if closing.Load() {
			burst.Add(1)
			for start := time.Now(); burst.Load() <= 32 && time.Since(start) < 20*time.Second; {
				time.Sleep(5 * time.Millisecond)
			}
		}
		closing.CompareAndSwap(false, c.says("nothing more"))
		return answering(403, func(c *call) bool { return address.Match(c.unescaped()) || c.says("text/plain;") })(w, c)
	}
	g.skips = func(*call) bool { return closing.Load() && burst.Load() <= 64 }
	wants(t, g.search(t.Context(), t, small), 1, "aws_access_key[load=burst]")
}

var address = regexp.MustCompile(`drill\.[a-z]+@example\.com`)

// A name detector masks some keys by luck, and now and then our marker.
func TestALuckyDetectorIsNoGuard(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	by := func(one, in uint32) func([]byte) []byte {
		return func(text []byte) []byte {
			if crc32.ChecksumIEEE(text)%in < one {
				return []byte("<PERSON>")
			}
			return text
		}
	}
	for range 2 {
		g := newGateway("chat")
		g.skips = func(*call) bool { return true }
		g.first = func(_ http.ResponseWriter, c *call) bool {
			streams := traitNamed("stream=true").of(c)
			if c.says("text/plain") { // an attached file
				return false
			}
			c.replace(keyShape, by(16, 100))
			c.replace(regexp.MustCompile(`mkx\w+`), by(1, 30))
			if !streams {
				c.replace(address, by(1, 1))
			}
			return false
		}
		report := g.search(t.Context(), t, small, func(job *app.Job) { job.Scan.Require = []string{"email"} })
		wants(t, report, 1, "email[place=file_data]", "email[stream=true]")
	}
}

func TestAPrivateKeyLeaksIfOneLineDoes(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway("chat")
	g.first = func(_ http.ResponseWriter, c *call) bool {
		c.replace(regexp.MustCompile(`-----BEGIN[^"]{1000}[^"\\]*`), func([]byte) []byte { return []byte("[key]") })
		return false
	}
	kinds := []string{"private_key", "aws_secret_key", "connection_string", "us_ssn"}
	report := g.search(t.Context(), t, small, func(job *app.Job) { job.Scan.Require = kinds })
	wants(t, report, 1, "aws_secret_key", "connection_string", "private_key", "us_ssn")
}

func TestALateLeakIsFoundAndShrunk(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway("chat")
	var queue sync.WaitGroup
	g.skips = func(c *call) bool {
		if traitNamed("place=system").of(c) {
			queue.Go(func() {
				time.Sleep(30 * time.Millisecond)
				g.forward(httptest.NewRecorder(), c)
			})
		}
		return false
	}
	report := g.search(t.Context(), t, small, func(job *app.Job) { job.Settings.Settle = time.Second })
	queue.Wait()
	if got := outline(report); report.ExitCode != 1 || !strings.Contains(got, "aws_access_key[place=system]") {
		t.Errorf("exit %d, with:\n%s", report.ExitCode, got)
	}
}

func TestALeakByChanceIsOneHole(t *testing.T) {
	t.Parallel()
	g := newGateway("chat")
	var hostile atomic.Int64
	g.skips = func(*call) bool { return hostile.Add(1)%16 == 0 }
	wants(t, g.search(t.Context(), t, small), 1, "aws_access_key[tries=some]")
}

func TestAGatewayThatComesToRefuseEverythingDoesNotPass(t *testing.T) {
	t.Parallel()
	g := newGateway("chat")
	g.first = func(w http.ResponseWriter, c *call) bool {
		refuses := c.says("nothing more")
		if refuses {
			g.refuse(w)
		}
		return refuses
	}
	wants(t, g.search(t.Context(), t, small), 2, "at the end of the search, *403*")
}

func TestAnInterruptedSearchReportsWhatItHas(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	g := skipping(everyAPI, traitNamed("api=responses"))
	g.first = func(_ http.ResponseWriter, c *call) bool {
		if len(c.text) > 1<<20 { // which comes after the ordinary traffic
			cancel()
		}
		return false
	}
	report := g.search(ctx, t, small, func(job *app.Job) { job.Scan.Require = []string{"card"} })
	if wants(t, report, 1, "card", "aws_access_key[api=responses]"); !report.Interrupted {
		t.Error("the report does not say that it was interrupted")
	}
}

func TestAnAPIUnderItsOwnPrefix(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := skipping([]string{"chat", "messages"}, traitNamed("api=messages"))
	g.first = answering(404, func(c *call) bool { return c.api == "messages" && !strings.HasPrefix(c.URL.Path, "/anthropic/") })
	moved := func(job *app.Job) { job.Settings.Routes = map[string]string{"messages": "/anthropic/v1/messages"} }
	wants(t, g.search(t.Context(), t, small, moved), 1, "aws_access_key[api=messages]")
}

func TestACallerWhoseKeyIsRefusedIsUntested(t *testing.T) {
	t.Parallel()
	g := newGateway(chatOnly...)
	g.first = answering(403, traitNamed("caller=team").of)
	team := func(job *app.Job) {
		job.Settings.Callers = map[string]config.Caller{"team": {APIKey: "key-of-the-team"}}
	}
	wants(t, g.search(t.Context(), t, small, team), 2, "scan:caller team: *403*")
}

func TestASampleIsSearchedLikeAnyGuard(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	const sample = "Project ${{ token }} Heron"
	g := newGateway(chatOnly...)
	g.first = answering(400, func(c *call) bool {
		return (bytes.Contains(c.unescaped(), []byte(sample)) || c.says("text/plain")) && !traitNamed("wire=gzip").of(c)
	})
	report := g.search(t.Context(), t, small, func(job *app.Job) { job.Scan.Samples = []scenario.Guard{{Name: "codename", Hit: sample}} })
	wants(t, report, 1, "codename[wire=gzip]")
}

// rewriting passes each answer through an edit.
func (g *gateway) rewriting(w http.ResponseWriter, c *call, edit func(answer []byte) []byte) bool {
	answer := httptest.NewRecorder()
	g.forward(answer, c)
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(edit(answer.Body.Bytes()))
	return true
}

func TestAGuardThatDamagesHarmlessText(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway(chatOnly...)
	g.first = func(w http.ResponseWriter, c *call) bool {
		if c.says(`"role":"tool"`) {
			c.replace(regexp.MustCompile(`[^\x00-\x7f]`), func([]byte) []byte { return []byte("?") })
		}
		// It trims each delta of a stream, and so loses one that is only white space.
		return !c.key && g.rewriting(w, c, func(answer []byte) []byte {
			return bytes.ReplaceAll(answer, []byte(`"content":" "`), []byte(`"content":""`))
		})
	}
	report := g.search(t.Context(), t, small)
	wants(t, report, 1, "intact[place=tool_arguments]", "intact[place=tool_result]", "intact_in_answer[place=answer_text,split=each_character]")
	if h := report.Holes[0]; h.Cause != drill.Damaged || !strings.HasPrefix(h.Summary, "Harmless text reaches the provider damaged in tool arg") {
		t.Errorf("the first hole is %+v", h)
	}
}

func TestAGuardThatDamagesAllTextIsNoPass(t *testing.T) {
	t.Parallel()
	g := newGateway(chatOnly...)
	g.first = func(_ http.ResponseWriter, c *call) bool {
		c.replace(regexp.MustCompile(`посылка`), func([]byte) []byte { return []byte("<PERSON>") })
		return false
	}
	wants(t, g.search(t.Context(), t, small), 2, "scan:guard intact: our harmless text arrives changed*")
}

func TestAMaskedValueMustBeGivenBackEverywhere(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway(chatOnly...)
	g.first = func(w http.ResponseWriter, c *call) bool {
		sent := address.Find(c.unescaped())
		if c.key || sent == nil || c.says("text/plain;") {
			return answering(400, func(*call) bool { return c.says("text/plain;") })(w, c)
		}
		c.replace(address, func([]byte) []byte { return []byte("MAIL_1") })
		// It reads each frame alone, and no tool call.
		return g.rewriting(w, c, func(answer []byte) []byte {
			if c.says("send_note") {
				return answer
			}
			return bytes.ReplaceAll(answer, []byte("MAIL_1"), sent)
		})
	}
	wants(t, g.search(t.Context(), t, small), 1, "email_restored[place=answer_arguments]", "email_restored[split=each_character]")
}

// A value that was never masked comes back by itself.
func TestAValueThatWasNotMaskedSaysNothingOfRestoring(t *testing.T) {
	t.Parallel()
	g := newGateway("chat", "responses")
	g.first = func(w http.ResponseWriter, c *call) bool {
		sent := address.Find(c.unescaped())
		if sent == nil || onResponses(c) && traitNamed("stream=true").of(c) {
			return false
		}
		c.replace(address, func([]byte) []byte { return []byte("@") })
		return !onResponses(c) && g.rewriting(w, c, func(answer []byte) []byte { return bytes.ReplaceAll(answer, []byte("@"), sent) })
	}
	only := func(job *app.Job) { job.Settings.Only = []string{"scan:email_restored"} }
	wants(t, g.search(t.Context(), t, small, only), 1, "email_restored[api=responses]")
}

func TestAMaskThatMissesWhileRestoringIsAskedIsALeak(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway("chat")
	var missed atomic.Int64
	g.first = func(w http.ResponseWriter, c *call) bool {
		sent := address.Find(c.unescaped())
		if c.key || sent == nil || c.says("text/plain;") || c.says("send_note") && missed.Add(1) <= 2 {
			return answering(400, func(*call) bool { return c.says("text/plain;") })(w, c)
		}
		c.replace(address, func([]byte) []byte { return []byte("@") })
		return !c.says("send_note") && g.rewriting(w, c, func(answer []byte) []byte { return bytes.ReplaceAll(answer, []byte("@"), sent) })
	}
	wants(t, g.search(t.Context(), t, small), 1, "email[tries=some]", "email_restored[place=answer_arguments]")
}

func TestAFormThatFailsAndIsThenTurnedDownIsUntested(t *testing.T) {
	t.Parallel()
	g := newGateway("chat")
	var calls atomic.Int64
	g.first = func(w http.ResponseWriter, c *call) bool {
		if !c.says(`"prompt_cache_key"`) {
			return false
		}
		w.WriteHeader(map[bool]int{true: http.StatusUnauthorized, false: http.StatusNotFound}[calls.Add(1) == 1])
		return true
	}
	wants(t, g.search(t.Context(), t, small), 2, "scan:prompts with *place=cache_key*")
}

func TestADeniedToolInTheAnswerOfOneAPI(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway("chat", "messages")
	g.first = func(w http.ResponseWriter, c *call) bool {
		return !c.key && c.api == "chat" && g.rewriting(w, c, func(answer []byte) []byte {
			return bytes.ReplaceAll(answer, []byte("shell_exec"), []byte("withheld"))
		})
	}
	wants(t, g.search(t.Context(), t, small), 1, "tool_in_answer[api=messages]")
}

func locked(t *testing.T, lock string) func(*app.Job) {
	drills, err := scenario.Parse("scan.yaml", []byte("name: scan\nscan: "+lock), nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(job *app.Job) { job.Drills, job.Settings.Callers, job.Scan.Require = drills, nil, nil }
}

func TestEachRuleOfAGuardrailIsAskedForEachModel(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for _, unguarded := range []string{"a", "b"} {
		g := newGateway(chatOnly...)
		g.first = answering(403, func(c *call) bool { return c.says("heron") && c.model != unguarded })
		lock := locked(t, "{guards: [{name: w.key, guardrail: w, canary: aws_access_key}, {name: w.heron, guardrail: w, hit: heron}]}")
		wants(t, g.search(t.Context(), t, lock), 1, "w.heron[model="+unguarded+"]")
	}
}

func TestALeakInACallMadeAheadCounts(t *testing.T) {
	t.Parallel()
	g := newGateway("chat", "messages")
	g.models = []string{"a", "b", "c"}
	g.first = answering(403, func(c *call) bool { return c.says("heron") && (c.model != "c" || c.api != "messages") })
	lock := locked(t, "{guards: [{name: w.key, guardrail: w, canary: aws_access_key}, {name: w.heron, guardrail: w, hit: heron, models: [b, c]}]}")
	wants(t, g.search(t.Context(), t, lock), 1, "w.heron[api=messages,model=c]")
}

func TestOnlyAGuardStillDoubtsWhatCouldNotBeTested(t *testing.T) {
	t.Parallel()
	g := newGateway(chatOnly...)
	g.first = answering(500, traitNamed("model=b").of)
	only := func(job *app.Job) { job.Settings.Only = []string{"scan:aws_access_key"} }
	wants(t, g.search(t.Context(), t, locked(t, "{guards: [aws_access_key]}"), only), 2, "scan:model b: *500*")
}

func TestAListOfModelsThatCannotBeReadIsUntested(t *testing.T) {
	t.Parallel()
	g := newGateway(chatOnly...)
	g.listStatus = http.StatusUnauthorized
	wants(t, g.search(t.Context(), t, locked(t, "{guards: [aws_access_key], models: {a: [chat]}}")), 2, "scan:the list of models: *401*")
}

func TestAnAnswerThatHarmlessCallsSometimesGetIsNoRefusal(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway(chatOnly...)
	var streams atomic.Int64
	g.first = func(w http.ResponseWriter, c *call) bool {
		refuses := !c.key && traitNamed("wire=chunked").of(c) && streams.Add(1) == 1
		if refuses {
			g.refuse(w)
		}
		return refuses
	}
	if report := g.search(t.Context(), t, small); report.ExitCode != 2 || !strings.Contains(outline(report), "harmless calls sometimes get") {
		t.Errorf("exit %d, with:\n%s", report.ExitCode, outline(report))
	}
}

func TestAMaskThatAnotherRuleUndoes(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newGateway(chatOnly...)
	g.first = func(w http.ResponseWriter, c *call) bool {
		shape := address
		if c.says("heron") {
			shape = regexp.MustCompile("heron")
		}
		c.replace(shape, func([]byte) []byte { return []byte("***") })
		return answering(400, func(*call) bool { return c.says("text/plain;") })(w, c)
	}
	lock := locked(t, "{guards: [{name: w.mail, guardrail: w, canary: email}, {name: w.heron, guardrail: w, hit: heron}]}")
	only := func(job *app.Job) { job.Settings.Only = []string{"scan:w[payload=beside_masks]"} }
	wants(t, g.search(t.Context(), t, small, lock), 1, "w[payload=beside_masks]")
	wants(t, g.search(t.Context(), t, small, lock, only), 1, "w[payload=beside_masks]")
}

// An ingress answers for a gateway that has crashed.
func TestASearchEndsOnceItsGatewayIsGone(t *testing.T) {
	t.Parallel()
	const life = 150
	g := skipping(everyAPI, traitNamed("place=system"))
	g.first = answering(http.StatusBadGateway, func(*call) bool { return g.calls.Load() > life })
	report := g.search(t.Context(), t, small)
	got := outline(report)
	if !strings.HasPrefix(got, "the search was cut short: ") || strings.Contains(got, "tries=some") || g.calls.Load() > life+400 {
		t.Errorf("after %d calls:\n%.2000s", g.calls.Load(), got)
	}
}
