package prove

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mockryx/internal/process"
)

const maxOutput = 16 << 20

// options are those of a command in a folder of the copy.
func (w *workspace) options(dir, command string, output *tail) process.Options {
	o := process.Options{Command: command, Dir: dir, Env: w.environment(dir), Output: output}
	if w.stdin != "" {
		o.Input = strings.NewReader(w.stdin)
	}
	return o
}

// leaveHome gives commands an empty home, so that a guard neither leans on the user's files nor writes among them.
func (w *workspace) leaveHome() error {
	home := filepath.Join(w.scratch, "home")
	w.env = map[string]*string{
		"HOME": &home, "USERPROFILE": &home,
		"XDG_CONFIG_HOME": nil, "XDG_CACHE_HOME": nil, "XDG_DATA_HOME": nil, "XDG_STATE_HOME": nil,
	}
	return os.Mkdir(home, 0o700)
}

func (w *workspace) environment(dir string) []string {
	env := append(os.Environ(), "PWD="+dir, "PYTHONPYCACHEPREFIX="+w.pycache, "PYTHONDONTWRITEBYTECODE=1")
	env = slices.DeleteFunc(env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, replaced := w.env[name]
		return replaced
	})
	for name, value := range w.env {
		if value != nil {
			env = append(env, name+"="+*value)
		}
	}
	return env
}

// An exit is how a command ended.
type exit struct {
	timedOut bool
	state    *os.ProcessState
	output   string // stdout and stderr
	stdout   []byte // only if the workspace keeps it apart
	refused  bool   // for a fixture, by the contract
}

func (e exit) sameAs(other exit) bool {
	return e.refused == other.refused && e.state.ExitCode() == other.state.ExitCode()
}

// run runs a command to its end, or until its time is up or ctx ends.
func (w *workspace) run(ctx context.Context, dir, command string, timeout time.Duration) (exit, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output, stdout tail
	options := w.options(dir, command, &output)
	if w.stdoutApart {
		options.Stdout = &stdout
	}
	p, err := process.Start(options)
	if err != nil {
		return exit{}, err
	}
	select {
	case <-p.Exited():
	case <-ctx.Done():
	}
	timedOut := p.Running()
	p.Stop()
	return exit{timedOut: timedOut, state: p.State(), output: string(stdout) + string(output), stdout: stdout}, nil
}

func (e exit) words() string {
	if e.state.Exited() {
		return fmt.Sprint("exits ", e.state.ExitCode())
	}
	return fmt.Sprint("ends with ", e.state)
}

// abnormal reports a command that could not run or was killed. A shell says so with 126, 127, or 128 plus the signal.
func abnormal(code int) bool {
	return code < 0 || code >= 126 && code <= 128+64 || code > 255
}

// A tail keeps at least the last maxOutput bytes.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if len(*t) > 2*maxOutput {
		*t = append((*t)[:0], (*t)[len(*t)-maxOutput:]...)
	}
	*t = append(*t, p...)
	return len(p), nil
}
