//go:build !windows

package process

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
)

func shell(command string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func endGroup(p *Process, force bool) {
	signal := syscall.SIGTERM
	if force {
		signal = syscall.SIGKILL
	}
	_ = syscall.Kill(-p.cmd.Process.Pid, signal) // the group may be gone already
	for _, pid := range p.family.strays() {
		_ = syscall.Kill(pid, signal)
	}
}

var plainWord = regexp.MustCompile(`^[\w@+:,./-]+$`)

// Quote makes text one word of a shell command.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
