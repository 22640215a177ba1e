package action

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/internal/decode"
	"mockryx/internal/process"
	"mockryx/internal/search"
)

const maxOutputBytes = 16 << 20

var errTooMuchOutput = errors.New("wrote more than the limit of 16 MiB")

// A Shell runs the commands that the operator has named.
type Shell struct {
	Commands map[string]string // for command steps, by name
	Dir      string
	Timeout  time.Duration
}

func commandNeeds(a *Access, step *scenario.Step) string {
	if name := step.Command.Name; strings.TrimSpace(a.Shell.Commands[name]) == "" {
		return fmt.Sprintf("a command: put commands: {%s: COMMAND} in the config", name)
	}
	return ""
}

// prepareCommand builds the input of a command. All that it prints is the reply and, if that is JSON, the body.
func prepareCommand(a *Access, s *Step, call *Call) (Send, error) {
	party, line := "the command "+s.Command.Name, a.Shell.Commands[s.Command.Name]
	stdin := asInput(template.RenderJSON(s.Command.Stdin, s.Values))
	call.Route.Path = party
	control := s.ControlOn(&call.Route)
	heard := control != nil && len(control.Harmless.Body) > 0
	return func(ctx context.Context) *observe.Answer {
		got := a.Shell.run(ctx, party, line, stdin)
		text := string(decode.Text(got.Body))
		got.Parsed = &dialect.Reply{Readable: true, Text: text, Delivered: search.Strings(text)}
		got.Output = &observe.Output{InPath: verdict.If(heard || text != "" || s.Control,
			party+" has printed nothing, so it may read the wrong place; add a control in which it prints something")}
		if json.Valid([]byte(text)) {
			got.Parsed.JSON = []byte(text)
		}
		return got
	}, nil
}

// asInput returns a text as it is, and a mapping or a list as JSON.
func asInput(tree any) []byte {
	if text, plain := tree.(string); plain || tree == nil {
		return []byte(text)
	}
	return template.Encode(tree)
}

// run waits for a command, and then ends all that it started. No error shows the line, which may hold a password.
func (sh Shell) run(ctx context.Context, party, line string, stdin []byte, env ...string) *observe.Answer {
	got := &observe.Answer{Party: party, Request: &wire.Call{URL: new(url.URL), Body: stdin}}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	timer := time.AfterFunc(sh.Timeout, func() { giveUp(fmt.Errorf("did not end within %s; see --timeout", sh.Timeout)) })
	defer timer.Stop()

	stdout, stderr := &boundedOutput{full: giveUp}, &boundedOutput{full: giveUp}
	p, err := process.Start(process.Options{
		Command: line, Dir: sh.Dir, Env: append(environment(), env...), Input: bytes.NewReader(stdin), Stdout: stdout, Output: stderr,
	})
	if err != nil {
		got.Ours = fmt.Errorf("%s did not start: %w", party, err)
		return got
	}
	select {
	case <-p.Exited():
		timer.Stop()
	case <-ctx.Done():
	}
	p.Stop()

	got.Body = bytes.TrimRight(stdout.text, "\r\n")
	exit := &observe.Exit{Code: p.State().ExitCode(), Stderr: strings.TrimSpace(string(stderr.text))}
	switch {
	case ctx.Err() != nil:
		got.Ours = fmt.Errorf("%s %w", party, context.Cause(ctx))
	// A signal, or the shell's own code for a program that it cannot find or run, or that a signal ended.
	case exit.Code < 0 || exit.Code >= 126:
		got.Ours = fmt.Errorf("%s did not run to its end: %s", party, cmp.Or(exit.Stderr, p.State().String()))
	case exit.Code == 0:
		got.Exit, got.Status = exit, http.StatusOK
	default:
		got.Exit, got.Status = exit, http.StatusInternalServerError
	}
	return got
}

// environment is ours without our settings, among which are keys that are for the gateway only.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "MOCKRYX_") })
}

type boundedOutput struct {
	text []byte
	full func(error)
}

func (b *boundedOutput) Write(data []byte) (int, error) {
	if len(b.text)+len(data) > maxOutputBytes {
		b.full(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	b.text = append(b.text, data...)
	return len(data), nil
}
