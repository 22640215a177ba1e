//go:build !windows

package prove

import (
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/internal/process"
)

// TestMain lets this program stand in for a gateway, as "PROGRAM gateway PORT".
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "gateway" {
		serveRules(os.Args[2])
	}
	skipPythonShim()
	_ = flag.Set("test.parallel", "8") // some wait for a timeout; the command line may still change it
	os.Exit(m.Run())
}

// skipPythonShim puts Python itself on the PATH, since a version manager's shim takes many times as long to start.
func skipPythonShim() {
	found, _ := exec.LookPath("python3")
	itself, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err == nil && string(itself) != found {
		os.Setenv("PATH", filepath.Dir(string(itself))+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
}

// serveRules answers by the first rule of rules.yaml whose word is in the request.
func serveRules(port string) {
	var rules []struct{ Word, Then string }
	if text, err := os.ReadFile("rules.yaml"); err != nil || yaml.Unmarshal(text, &rules) != nil || len(rules) == 0 {
		os.Exit(1)
	}
	panic(http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, rule := range rules {
			w.Header().Set("X-Has-"+rule.Then, "yes")
		}
		for _, rule := range rules {
			if !strings.Contains(string(body), rule.Word) {
				continue
			}
			switch rule.Then {
			case "drop":
				panic(http.ErrAbortHandler)
			case "die":
				os.Exit(1)
			case "hang":
				<-r.Context().Done()
			default:
				w.WriteHeader(map[string]int{"serve": 200, "ignore": 204, "refuse": 403, "decline": 400, "fail": 502}[rule.Then])
				_, _ = io.WriteString(w, "{}")
			}
			return
		}
	})))
}

func rule(word, then string) string { return "- {word: '" + word + "', then: " + then + "}\n" }

func guarded(label, word, then string) string { return marked("#", label, rule(word, then)) }

// drillOf is a control, and then a step that expects a refusal for each word.
func drillOf(name string, words ...string) string {
	request := func(word string) string {
		return "request: {model: m, max_tokens: 1, messages: [{role: user, content: " + word + "}]}"
	}
	text := "---\nname: " + name + "\nsteps:\n- {name: twin, control: true, " + request("harmless") + ", expect: {status: 200}}\n"
	for _, word := range words {
		text += "- {name: " + word + ", " + request(word) + ", expect: {status: 403}}\n"
	}
	return text
}

// gatewayPlan takes a command in which GATEWAY stands for the stand-in.
func gatewayPlan(t *testing.T, start, rules, drills string, s config.Settings) Plan {
	t.Helper()
	repo := repoWith(t, files{"rules.yaml": rules, "drills.yaml": drills})
	loaded := app.Job{Settings: s}
	err := loaded.Load([]string{filepath.Join(repo, "drills.yaml")})
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	start = strings.ReplaceAll(start, "GATEWAY", process.Quote(self)+" gateway {port}")
	return Plan{Repo: repo, Files: []string{"rules.yaml"}, Trial: Gateway{start, new(app.Session), loaded}}
}

func TestGatewayOutcomes(t *testing.T) {
	t.Parallel()
	guard, rest := guarded("guard", "attack", "refuse"), rule("", "serve")
	attack := drillOf("attack", "attack")
	tests := []struct {
		name, rules, drills string
		code                int
		outcome, shows      string
	}{
		{"killed", guard + rest, attack, 0, "KILLED", "1 hostile, 1 control"},
		{"a skip is a finding", guard + rest, attack + "requires: dlp\n", 0, "KILLED", ""},
		{"red baseline", guard + rest, drillOf("other", "other"), 2, "NOT-RUN", `the baseline is red: other, step "other"`},
		{"does not start", marked("#", "all", rule("attack", "refuse")+rest), attack, 2, "INVALID", "did not start"},
		{"refused all the same", guard + rule("attack", "decline") + rest, attack, 2, "KILLED-ELSEWHERE", "still refused"},
		{"only its header goes", guard + rest, strings.Replace(drillOf("loaded", "hello"), "status: 403", "status: 200, header: {x-has-refuse: yes}", 1), 2, "KILLED-ELSEWHERE", "only a header"},
		{"5xx", guard + rule("attack", "fail") + rest, attack, 2, "KILLED-ELSEWHERE", "502"},
		{"5xx, then a miss", guard + rule("attack-1", "fail") + rest, drillOf("attack", "attack-1", "attack-2"), 2, "KILLED-ELSEWHERE", ""},
		{"transport", guard + rule("attack", "drop") + rest, attack, 2, "KILLED-ELSEWHERE", "expected an answer"},
		{"control", guarded("allow", "harmless", "serve") + rule("", "refuse"), attack, 2, "KILLED-ELSEWHERE", "control"},
		{"control, and a harmless step not marked as one", guarded("allow", "harmless", "serve") + rule("", "refuse"),
			attack + strings.Replace(drillOf("hello"), "control: true, ", "", 1), 2, "KILLED-ELSEWHERE", "control"},
		{"no control, and the mutant serves nothing", guarded("allow", "harmless", "serve") + rule("attack", "refuse") + rule("", "ignore"),
			strings.Replace(attack, "control: true, ", "", 1), 2, "KILLED-ELSEWHERE", "add an allowed step with control: true"},
		{"dies after a miss", guard + rule("attack-2", "die") + rest, drillOf("a", "attack-1") + "serial: true\n" + drillOf("b", "attack-2"), 2, "KILLED-ELSEWHERE", "died"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			proves(t, gatewayPlan(t, "GATEWAY", tt.rules, tt.drills, config.Settings{}), tt.code, tt.outcome, tt.shows)
		})
	}
	t.Run("an accepted finding", func(t *testing.T) {
		s := config.Settings{Accept: []config.Acceptance{{Drill: "attack", Cause: "mismatch", Until: time.Now().AddDate(1, 0, 0)}}}
		// No entry covers a guard that is wholly off, so another drill of it holds.
		drills := attack + "guard: filter\n" + drillOf("other", "other") + "guard: filter\n"
		proves(t, gatewayPlan(t, "GATEWAY", guard+rule("other", "refuse")+rest, drills, s), 1, "SURVIVED")
	})
	t.Run("a fixed port", func(t *testing.T) {
		proves(t, gatewayPlan(t, "true", guard+rest, attack, config.Settings{}), 2, "NOT-RUN", "must hold {port}")
	})
	t.Run("every address gets the port", func(t *testing.T) {
		s := config.Settings{Gateway: "http://127.0.0.1:{port}/base", Targets: map[string]string{"side": "http://127.0.0.1:{port}"}}
		side := "name: side\nsteps:\n- {name: s, http: {target: side, method: POST, path: /, body: attack}, expect: {status: 403}}\n"
		proves(t, gatewayPlan(t, "GATEWAY", guard+rest, side, s), 0, "KILLED", "0 control")
	})
}

func TestGatewayThatHangs(t *testing.T) {
	t.Parallel()
	plan := gatewayPlan(t, "GATEWAY", guarded("guard", "attack", "refuse")+rule("attack", "hang"), drillOf("attack", "attack"), config.Settings{})
	plan.Timeout = 4 * time.Second
	proves(t, plan, 2, "TIMEOUT")
}

func TestGrid(t *testing.T) {
	t.Parallel()
	rules := guarded("alone", "single", "refuse") + guarded("first", "double", "refuse") + guarded("second", "double", "refuse")
	plan := gatewayPlan(t, "GATEWAY", rules, drillOf("single", "single")+drillOf("double", "double"), config.Settings{})
	proof := proves(t, plan, 1, "KILLED SURVIVED SURVIVED",
		"RED WITHOUT  alone  first  second\nsingle       X      .      .\ndouble       .      .      .\n",
		"no drill needs:\n  first\n  second\n", "an unmarked one does):\n  double\n")
	if diff := cmp.Diff([]string{"double"}, proof.Drills.NeverRed); diff != "" {
		t.Error(diff)
	}
}

func TestReplayMustBeNoticedByTheSameDrill(t *testing.T) {
	kill := func(drills ...string) observation {
		return observation{outcome: Killed, report: new(drill.Report), noticed: drills}
	}
	if got := reconcile(kill("a"), kill("b")); got.outcome != Flaky {
		t.Errorf("different drills: got %s", got.outcome)
	}
	if got := reconcile(kill("a", "b"), kill("b", "c")); got.outcome != Killed || !cmp.Equal(got.noticed, []string{"b"}) {
		t.Errorf("one drill in common: got %s by %v", got.outcome, got.noticed)
	}
}

func TestAnotherGatewayOnThePortIsNotOurs(t *testing.T) {
	t.Parallel()
	// Our command only tells the port, which this test then takes.
	told := filepath.Join(t.TempDir(), "port")
	plan := gatewayPlan(t, "echo {port} >port && mv port "+process.Quote(told)+" && sleep 600", guarded("guard", "attack", "refuse"), drillOf("twin-only"), config.Settings{})
	plan.Timeout = 20 * time.Second
	go func() {
		var port []byte
		if !await(t.Context(), func() bool { port, _ = os.ReadFile(told); return len(port) > 0 }) {
			return
		}
		listener, err := net.Listen("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
		if err != nil {
			panic(err)
		}
		t.Cleanup(func() { listener.Close() })
		_ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	}()
	proves(t, plan, 2, "NOT-RUN", "still answers after the --start command was ended")
}
