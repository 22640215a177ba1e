package main

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/scenario"
	group "mockryx/internal/process"
)

// A realGateway runs on loopback, with our provider's address as its upstream and a recorder around it.
type realGateway struct {
	recorder
	t        *testing.T
	provider string
	env      []string
	guards   guardNames
}

func newRealGateway(t *testing.T) *realGateway {
	g := &realGateway{t: t, provider: freeAddress(t)}
	g.upstream = tapBefore(t, g.provider)
	return g
}

func (g *realGateway) start(cmd *exec.Cmd, address string) {
	g.launch(cmd, address)
	g.front = tapBefore(g.t, address)
}

// launch runs a server until the test ends.
func (g *realGateway) launch(cmd *exec.Cmd, address string) {
	// A process group, since a gateway's workers outlive a killed parent.
	command := "exec " + group.Quote(cmd.Path)
	for _, arg := range cmd.Args[1:] {
		command += " " + group.Quote(arg)
	}
	var output syncBuffer
	p, err := group.Start(group.Options{Command: command, Dir: cmd.Dir, Env: append(cmd.Environ(), g.fence()...), Output: &output})
	agentMust(g.t, err)
	g.t.Cleanup(func() {
		p.Stop()
		if said := output.String(); g.t.Failed() {
			g.t.Log("the gateway's last words:\n", said[max(len(said)-3000, 0):])
		}
	})
	awaitListener(g.t, address)
}

// fence returns the variables that send a call for any other host to a server that refuses it.
func (g *realGateway) fence() (env []string) {
	var told sync.Map
	refuser := gatewayThat(g.t, func(w http.ResponseWriter, r *http.Request) {
		if _, again := told.LoadOrStore(r.Host, true); !again {
			g.t.Log("the gateway was refused a call to", r.Host)
		}
		w.WriteHeader(http.StatusForbidden)
	})
	for name, value := range map[string]string{"HTTP_PROXY": refuser, "HTTPS_PROXY": refuser, "NO_PROXY": "127.0.0.1,localhost"} {
		env = append(env, name+"="+value, strings.ToLower(name)+"="+value)
	}
	return append(env, "AIOHTTP_TRUST_ENV=True") // or LiteLLM's client would ignore them
}

// drill runs a folder of the pack. A later --gateway replaces the one given here.
func (g *realGateway) drill(folder string, flags ...string) *drill.Report {
	run := exec.Command("mockryx", "run", pack(folder), "--gateway", g.front.URL, "--provider-listen", g.provider, "--timeout", "50s", "--format", "json")
	run.Args, run.Env = append(run.Args, flags...), g.env
	p := startCommand(g.t, run)
	<-p.exited // a whole pack may take longer than a test's patience
	return p.report()
}

// scan waits for the end of a scan.
func (g *realGateway) scan(flags ...string) *process {
	scan := exec.Command("mockryx", "scan", g.front.URL, "--provider-listen", g.provider)
	scan.Args, scan.Env = append(scan.Args, flags...), g.env
	p := startCommand(g.t, scan)
	<-p.exited
	g.t.Log(p.output())
	return p
}

func (g *realGateway) savedScan(flags ...string) (*process, *drill.Report) {
	saved := filepath.Join(g.t.TempDir(), "scan.json")
	p := g.scan(append(flags, "--save", saved)...)
	r, err := report.Read(strings.NewReader(readFile(g.t, saved)))
	if err != nil || len(r.Results) == 0 {
		g.t.Fatalf("the scan drilled nothing: %v", err)
	}
	return p, r
}

// confirmedScan holds the holes of a scan against the recorder.
func (g *realGateway) confirmedScan(flags ...string) (*process, *drill.Report) {
	p, r := g.savedScan(flags...)
	g.t.Logf("the recorder saw %d values leak", len(g.confirmHoles(g.t, r, g.guards)))
	return p, r
}

// check logs a report, and holds it against the recorder and against the outcomes that patterns of names must have.
// A drill may be inconclusive only if the gateway fails its harmless twin.
func (g *realGateway) check(r *drill.Report, want map[string]string) {
	g.t.Helper()
	var text strings.Builder
	_ = report.Terminal(&text, r, false) // a builder takes every write
	g.t.Log(text.String())
	g.confirm(g.t, r)
	for pattern, outcome := range want {
		fits := 0
		for name, got := range outcomes(r) {
			if scenario.Glob(pattern, name) {
				fits++
				if got != outcome {
					g.t.Errorf("%s: %s, want %s", name, got, outcome)
				}
			}
		}
		if fits == 0 {
			g.t.Errorf("no drill fits %s", pattern)
		}
	}
	for _, result := range r.Results {
		if result.Reason != "" && !strings.Contains(result.Reason, `-twin" did not hold`) {
			g.t.Errorf("%s: %s", result.Scenario, result.Reason)
		}
	}
}

const held, leaked, delivered = "passed", "forwarded", "mismatch"
