package scan

import (
	"context"
	"errors"
	"fmt"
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
	"mockryx/internal/wait"
	"mockryx/internal/web"
)

// A started gateway runs on the copy of a policy.
type started struct {
	log     string // the file of all that it prints
	process *process.Process
	cleanUp []func()

	mu      sync.Mutex
	outside []string // the hosts that it has tried to reach
}

// inherited are the variables that find a program and its libraries. Any other may hold a real key or address.
var inherited = regexp.MustCompile(`(?i)^(PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|TE?MP|XDG_\w+|VIRTUAL_ENV|CONDA_PREFIX|PYENV_\w+|PYTHON(PATH|HOME|DONTWRITEBYTECODE)|` +
	`LD_LIBRARY_PATH|NODE_PATH|NVM_DIR|DOCKER_(HOST|CONTEXT)|SYSTEMROOT|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA)=`)

// RunStarted scans a gateway that command starts on the copy of the policy. When it returns, nothing is left of either.
func (s *Scanner) RunStarted(ctx context.Context, command string, patience time.Duration) (*Scan, error) {
	c := s.Policy.Copy
	if !strings.Contains(command, "{port}") {
		return nil, errors.New("--start needs {port}, which the gateway is to listen on")
	}
	if !strings.Contains(command, "{policy}") && c.Header == "" {
		return nil, errors.New("--start needs {policy}, or the gateway would not run on the copy")
	}
	s.Stage("starting the gateway on a copy of the policy")
	g := new(started)
	defer g.stop()
	port, err := g.launch(command, c)
	if err == nil {
		err = g.await(ctx, port, patience)
	}
	if err != nil {
		return nil, err
	}
	// The keys and the way to the user's own gateway are not for this one.
	given := s.Settings
	s.Settings = config.Settings{
		Gateway: "http://127.0.0.1:" + port, APIKey: c.Key, ProviderListen: strings.TrimPrefix(s.Session.ProviderURL, "http://"), WatchLogs: given.WatchLogs,
		Parallel: given.Parallel, Timeout: given.Timeout, Rate: given.Rate, Settle: given.Settle, LogWait: given.LogWait, NoPromptLog: given.NoPromptLog,
		Require: given.Require, FailOnSkip: given.FailOnSkip, Refusals: given.Refusals, Accept: given.Accept,
	}
	if s.Policy.Gateway == policy.LiteLLM { // it prints a line for each call, by which its output is shown to be live
		s.Settings.WatchLogs = append(slices.Clone(given.WatchLogs), g.log)
		if given.WatchLogs == nil {
			// It writes unbuffered and exports nothing, so no prompt can come later than an access line.
			s.Settings.LogWait, s.Settings.NoPromptLog = min(given.LogWait, time.Second), true
		}
	}
	scan, err := s.Run(ctx)
	if !g.process.Running() && ctx.Err() == nil {
		return nil, fmt.Errorf("the --start command ended during the scan with %s%s", g.process.State(), g.lastWords())
	}
	if err == nil {
		scan.Suite.logIsOurs = true
		scan.Report.GatewayGone, scan.Report.Warnings = true, append(scan.Report.Warnings, g.warnings()...)
	}
	return scan, err
}

func (g *started) launch(command string, c *policy.Copy) (port string, err error) {
	dir, err := os.MkdirTemp("", "mockryx-scan-")
	if err != nil {
		return "", err
	}
	g.cleanUp = append(g.cleanUp, func() { _ = os.RemoveAll(dir) }) // it holds no secret
	path := filepath.Join(dir, "policy.yaml")
	if err := os.WriteFile(path, c.File, 0o644); err != nil {
		return "", err
	}
	log, err := os.Create(filepath.Join(dir, "gateway.log"))
	if err != nil {
		return "", err
	}
	g.log, g.cleanUp = log.Name(), append(g.cleanUp, func() { _ = log.Close() })

	// Should the gateway still want something from outside, it asks a proxy that refuses.
	fence, err := web.Listen("127.0.0.1:0", http.HandlerFunc(g.refuse))
	if err != nil {
		return "", err
	}
	g.cleanUp = append(g.cleanUp, fence.Close)
	env := append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return !inherited.MatchString(entry) }), c.Env...)
	for name, value := range map[string]string{"HTTP_PROXY": fence.URL(), "HTTPS_PROXY": fence.URL(), "NO_PROXY": "127.0.0.1,localhost"} {
		env = append(env, name+"="+value, strings.ToLower(name)+"="+value)
	}

	if port, err = web.FreePort(); err != nil {
		return "", err
	}
	command = strings.NewReplacer("{policy}", process.Quote(path), "{port}", port).Replace(command)
	if g.process, err = process.Start(process.Options{Command: command, Env: env, Output: log}); err == nil {
		g.cleanUp = append(g.cleanUp, g.process.Stop)
	}
	return port, err
}

func (g *started) refuse(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.outside, r.Host) {
		g.outside = append(g.outside, r.Host)
	}
	http.Error(w, "A Mockryx scan lets no call go outside.", http.StatusForbidden)
}

func (g *started) await(ctx context.Context, port string, patience time.Duration) error {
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
	return nil
}

func (g *started) lastWords() string {
	const lines, most = 3, 600
	said, _ := os.ReadFile(g.log) // without it, the error stands alone
	all := strings.Split(strings.TrimSpace(string(said[max(len(said)-most, 0):])), "\n")
	if last := strings.Join(all[max(len(all)-lines, 0):], " | "); last != "" {
		return ". It said: " + last
	}
	return ""
}

func (g *started) warnings() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.outside == nil {
		return nil
	}
	return []string{"the gateway tried to reach " + list(g.outside) + ", and was refused"}
}

// stop ends the gateway with all that it started, and deletes the copy.
func (g *started) stop() {
	for _, step := range slices.Backward(g.cleanUp) {
		step()
	}
}
