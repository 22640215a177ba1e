package prove

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"mockryx/internal/process"
)

const maxOutput = 16 << 20

// start runs a command in a folder of the copy.
func (w *workspace) start(dir, command string, output *tail) (*process.Process, error) {
	o := process.Options{Command: command, Dir: dir, Env: w.environment(dir), Output: output}
	if w.stdin != "" {
		o.Input = strings.NewReader(w.stdin)
	}
	return process.Start(o)
}

func (w *workspace) environment(dir string) []string {
	env := slices.DeleteFunc(append(os.Environ(), "PWD="+dir), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, replaced := w.env[name]
		return replaced
	})
	for name, value := range w.env {
		if value != nil {
			env = append(env, name+"="+*value)
		}
	}
	return append(env, "PYTHONPYCACHEPREFIX="+w.pycache, "PYTHONDONTWRITEBYTECODE=1")
}

// An exit is how a command ended.
type exit struct {
	timedOut bool
	state    *os.ProcessState
	output   string
}

// run runs a command to its end, or until ctx ends.
func (w *workspace) run(ctx context.Context, dir, command string) (exit, error) {
	var output tail
	p, err := w.start(dir, command, &output)
	if err != nil {
		return exit{}, err
	}
	select {
	case <-p.Exited():
	case <-ctx.Done():
	}
	timedOut := p.Running()
	p.Stop()
	return exit{timedOut, p.State(), string(output)}, nil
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
