// Package process runs a shell command, and ends it with everything that it started.
package process

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// grace is the time between asking a process group to end and killing it.
const grace = 3 * time.Second

// Options say what to run.
type Options struct {
	Command, Dir string
	Env          []string  // the whole environment; nil inherits
	Input        io.Reader // may be nil
	Output       io.Writer // gets stdout and stderr until Stop returns; may be nil
	Stdout       io.Writer // if set, it gets stdout, and Output only stderr
}

// A Process is a shell command with everything that it starts.
type Process struct {
	cmd             *exec.Cmd
	family          family
	pipes           []*os.File
	readers         sync.WaitGroup
	exited, drained chan struct{}
}

// Start runs the command in a process group of its own. The caller must call [Process.Stop].
func Start(o Options) (*Process, error) {
	p := &Process{cmd: shell(o.Command), exited: make(chan struct{}), drained: make(chan struct{})}
	output, err := p.pipeTo(o.Output)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	stdout := output
	if o.Stdout != nil {
		if stdout, err = p.pipeTo(o.Stdout); err != nil {
			return nil, err
		}
		defer stdout.Close()
	}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = o.Dir, o.Env, o.Input, stdout, output
	mark := newMark()
	p.cmd.Env = append(p.cmd.Environ(), mark)
	// Without this, Wait would hang on a child that holds the input open and does not read it.
	p.cmd.WaitDelay = time.Millisecond
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.family = familyOf(p.cmd.Process.Pid, mark)
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the outcome is read from State
	}()
	go func() {
		defer close(p.drained)
		p.readers.Wait()
	}()
	return p, nil
}

// newMark returns a variable that only one command, and what it starts, has in its environment.
// The name differs each time, so that a command keeps the marks of those above it.
func newMark() string { return "STARTED_BY_" + rand.Text() + "=mockryx" }

// pipeTo returns a pipe that is copied to w, which may be nil, until all its writers have closed it.
func (p *Process) pipeTo(w io.Writer) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if w == nil {
		w = io.Discard
	}
	p.pipes = append(p.pipes, reader)
	p.readers.Go(func() {
		defer reader.Close()
		_, _ = io.Copy(w, reader) // it fails only when Stop closes the pipe
	})
	return writer, nil
}

// Stop ends the whole group and, on Linux, those that have left it, also if the command itself has exited.
func (p *Process) Stop() {
	for _, force := range []bool{false, true} {
		endGroup(p, force)
		patience, cancel := context.WithTimeout(context.Background(), grace)
		for _, done := range []chan struct{}{p.exited, p.drained} {
			select {
			case <-done:
			case <-patience.Done():
			}
		}
		cancel()
	}
	for _, pipe := range p.pipes {
		pipe.Close() // a process that left the group may still hold the other end
	}
	<-p.exited
	<-p.drained
}

// Exited is closed when the command itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running reports whether the command itself still runs.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// State says how the command ended. It is nil while it runs.
func (p *Process) State() *os.ProcessState {
	if p.Running() {
		return nil
	}
	return p.cmd.ProcessState
}
