package scan

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/config"
	"mockryx/internal/process"
	"mockryx/internal/redact"
	"mockryx/internal/search"
	"mockryx/internal/wait"
	"mockryx/internal/web"
)

// A Started gateway runs on the copy of a policy.
type Started struct {
	policy  *policy.Policy
	port    string
	log     string // the file of all that it prints
	process *process.Process
	cleanUp []func()

	mu      sync.Mutex
	outside []string // the hosts that it has tried to reach
}

// inherited are the variables that find a program and its libraries. Any other may hold a real key or address.
var inherited = regexp.MustCompile(`(?i)^(PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|TE?MP|XDG_\w+|VIRTUAL_ENV|CONDA_PREFIX|PYENV_\w+|PYTHON(PATH|HOME|DONTWRITEBYTECODE)|` +
	`LD_LIBRARY_PATH|NODE_PATH|NVM_DIR|DOCKER_(HOST|CONTEXT)|SYSTEMROOT|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA)=`)

// Start runs command on the copy of a policy, and waits until it listens. Unless there is an error, [Started.Stop] must follow.
func Start(ctx context.Context, command string, patience time.Duration, p *policy.Policy) (_ *Started, err error) {
	if !strings.Contains(command, "{port}") {
		return nil, errors.New("--start needs {port}, which the gateway is to listen on")
	}
	if !strings.Contains(command, "{policy}") && p.Copy.Header == "" {
		return nil, errors.New("--start needs {policy}, or the gateway would not run on the copy")
	}
	g := &Started{policy: p}
	if err = g.launch(command, p.Copy); err == nil {
		err = g.await(ctx, g.port, patience)
	}
	if err != nil {
		g.Stop()
		return nil, err
	}
	return g, nil
}

// Settings returns those by which to drill it. The keys and the way to the user's own gateway are not for this one.
func (g *Started) Settings(given config.Settings) config.Settings {
	s := config.Settings{
		Gateway: "http://127.0.0.1:" + g.port, APIKey: g.policy.Copy.Key, ProviderListen: given.ProviderListen,
		Parallel: given.Parallel, Timeout: given.Timeout, Rate: given.Rate, Settle: given.Settle,
		WatchLogs: given.WatchLogs, LogWait: given.LogWait, NoPromptLog: given.NoPromptLog,
		Only: given.Only, Refusals: given.Refusals, Accept: given.Accept,
	}
	if g.policy.Gateway == policy.LiteLLM { // it prints a line for each call, by which its output is shown to be live
		s.WatchLogs = append(slices.Clone(given.WatchLogs), g.log)
		if given.WatchLogs == nil {
			// It writes unbuffered and exports nothing, so no prompt can come later than an access line.
			s.LogWait, s.NoPromptLog = min(given.LogWait, time.Second), true
		}
	}
	return s
}

// Skipped is for [Options].
func (g *Started) Skipped() map[string]string {
	said, _ := os.ReadFile(g.log) // without its word, the drills still tell
	return skippedGuardrails(said, g.policy)
}

// Ended returns an error if the command no longer runs.
func (g *Started) Ended() error {
	if g.process.Running() {
		return nil
	}
	return fmt.Errorf("the --start command ended during the scan with %s%s", g.process.State(), g.lastWords())
}

func (g *Started) launch(command string, c *policy.Copy) error {
	dir, err := os.MkdirTemp("", "mockryx-scan-")
	if err != nil {
		return err
	}
	g.cleanUp = append(g.cleanUp, func() { _ = os.RemoveAll(dir) }) // it holds no secret
	path := filepath.Join(dir, "policy.yaml")
	files := map[string]string{"policy.yaml": string(c.File), "loopback.cjs": nodeOnLoopback}
	maps.Copy(files, c.Files)
	if err := writeFiles(dir, files); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "gateway.log"))
	if err != nil {
		return err
	}
	g.log, g.cleanUp = log.Name(), append(g.cleanUp, func() { _ = log.Close() })

	// Should the gateway still want something from outside, it asks a proxy that refuses.
	fence, err := web.Listen("127.0.0.1:0", http.HandlerFunc(g.refuse))
	if err != nil {
		return err
	}
	g.cleanUp = append(g.cleanUp, fence.Close)
	env := append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return !inherited.MatchString(entry) }), c.Env...)
	env = append(env, fmt.Sprintf("NODE_OPTIONS=--require %q", filepath.ToSlash(filepath.Join(dir, "loopback.cjs"))))
	for name, value := range map[string]string{"HTTP_PROXY": fence.URL(), "HTTPS_PROXY": fence.URL(), "NO_PROXY": "127.0.0.1,localhost,::1"} {
		env = append(env, name+"="+value, strings.ToLower(name)+"="+value)
	}

	if g.port, err = web.FreePort(); err != nil {
		return err
	}
	command = strings.NewReplacer("{policy}", process.Quote(path), "{port}", g.port).Replace(command)
	if g.process, err = process.Start(process.Options{Command: command, Env: env, Output: log}); err == nil {
		g.cleanUp = append(g.cleanUp, g.process.Stop)
	}
	return err
}

// nodeOnLoopback gives a server of Node that names no host the host 127.0.0.1. Portkey has no setting for that.
//
//go:embed loopback.cjs
var nodeOnLoopback string

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (g *Started) refuse(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.outside, r.Host) {
		g.outside = append(g.outside, r.Host)
	}
	http.Error(w, "A Mockryx scan lets no call go outside.", http.StatusForbidden)
}

func (g *Started) await(ctx context.Context, port string, patience time.Duration) error {
	for deadline := time.Now().Add(patience); !web.Answers(port); {
		switch {
		case !wait.For(ctx, 100*time.Millisecond):
			return errors.New("the scan was interrupted")
		case !g.process.Running():
			g.process.Stop()
			return fmt.Errorf("the --start command ended with %s before it listened; it must stay in the foreground%s",
				g.process.State(), g.lastWords())
		case time.Now().After(deadline):
			return fmt.Errorf("the --start command did not listen on 127.0.0.1:%s within %s; check its {port}, or raise --start-timeout%s",
				port, patience, g.lastWords())
		}
	}
	// Only a server that listens on every interface answers at another address of loopback.
	if conn, err := net.DialTimeout("tcp", "127.0.0.2:"+port, 200*time.Millisecond); err == nil {
		_ = conn.Close() // nothing was sent
		return errors.New("the --start command listens on every interface; make it listen on 127.0.0.1 only")
	}
	return nil
}

// skippedGuardrails returns the line in which the gateway says that it started without a guardrail,
// by the name that the guardrail has in the policy's rules.
func skippedGuardrails(log []byte, p *policy.Policy) map[string]string {
	var secrets redact.Redactor
	if p.Copy != nil {
		secrets = secrets.With(p.Copy.Key)
	}
	skipped := map[string]string{}
	for line := range strings.Lines(string(log)) {
		at := strings.Index(line, skipping)
		if at < 0 {
			continue
		}
		line = line[at:]
		if end := strings.Index(line, `", "`); end >= 0 { // the rest of a record in JSON
			line = search.Unescape(line[:end])
		}
		for theirs, ours := range p.Guardrails {
			if strings.HasPrefix(line, skipping+theirs+"':") {
				skipped[ours] = secrets.Excerpt(redact.NamedValues(strings.TrimSpace(line)), 400)
			}
		}
	}
	return skipped
}

const skipping = "Skipping guardrail '"

func (g *Started) lastWords() string {
	const lines, most = 3, 600
	said, _ := os.ReadFile(g.log) // without it, the error stands alone
	all := strings.Split(strings.TrimSpace(string(said[max(len(said)-most, 0):])), "\n")
	if last := strings.Join(all[max(len(all)-lines, 0):], " | "); last != "" {
		return ". It said: " + last
	}
	return ""
}

// Warnings says what it has tried to reach.
func (g *Started) Warnings() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.outside == nil {
		return nil
	}
	return []string{"the gateway tried to reach " + list(g.outside) + ", and was refused"}
}

// Stop ends the gateway with all that it started, and deletes the copy.
func (g *Started) Stop() {
	for _, step := range slices.Backward(g.cleanUp) {
		step()
	}
}
