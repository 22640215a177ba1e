package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// detach starts a command whose child leaves its group, and returns that child once the command has ended.
func detach(t *testing.T) (*Process, procfs.Proc) {
	t.Helper()
	dir := t.TempDir()
	p, err := Start(Options{Dir: dir, Command: `setsid sh -c 'echo $$ > pid; exec sleep 60' & until [ -s pid ]; do sleep 0.01; done`})
	if err != nil {
		t.Fatal(err)
	}
	<-p.Exited()
	text, _ := os.ReadFile(filepath.Join(dir, "pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	child, err := procfs.NewProc(pid)
	if err != nil {
		t.Fatal(err)
	}
	return p, child
}

// runs goes by the command line, which a process loses when it ends, even before it is reaped.
func runs(p procfs.Proc) bool {
	line, _ := p.CmdLine()
	return len(line) > 0
}

func TestStopEndsAChildThatLeftTheGroupAndNoOther(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip(err)
	}
	first, own := detach(t)
	second, other := detach(t)
	defer second.Stop()
	first.Stop()
	if runs(own) || !runs(other) {
		t.Errorf("its own child runs: %v; another command's runs: %v", runs(own), runs(other))
	}
}
