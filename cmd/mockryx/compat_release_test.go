//go:build compat && unix

package main

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// releasedCommit is the release that this tree must stay compatible with.
const releasedCommit = "726d0d070719446ce55de9f806f67c3638d2d9ac"

var checkout = filepath.Join("..", "..")

// TestCompat is one test so that its checks can share one build of the release.
func TestCompat(t *testing.T) {
	old := buildRelease(t)
	t.Run("api", old.checkAPI)
	t.Run("flags", old.checkFlags)
	t.Run("settings", old.checkSettings)
	t.Run("pack", old.checkPack)
	t.Run("report", old.checkReport)
	t.Run("baseline", old.checkBaseline)
	t.Run("events", old.checkEventLog)
	t.Run("data", old.checkDataFolder)
	t.Run("bridge", old.checkBridgeState)
}

// A release is the source and the program of releasedCommit.
type release struct{ source, binary string }

func buildRelease(t *testing.T) release {
	if out, err := exec.Command("git", "cat-file", "-e", releasedCommit+"^{commit}").CombinedOutput(); err != nil {
		t.Fatalf("the released commit %.7s is not in this clone; if it is shallow, run \"git fetch --unshallow\"\ngit: %v\n%s", releasedCommit, err, out)
	}
	old := release{source: t.TempDir(), binary: filepath.Join(t.TempDir(), "mockryx-released")}
	archive := runTool(t, checkout, "git", "archive", "--format=zip", releasedCommit)
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	agentMust(t, err)
	agentMust(t, os.CopyFS(old.source, files))
	runTool(t, old.source, "go", "build", "-buildvcs=false", "-o", old.binary, "./cmd/mockryx")
	return old
}

// runTool returns a program's stdout. It has no deadline, since a cold build can take minutes.
func runTool(t *testing.T, dir, name string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return out
}

// A starter starts one of the two programs: it is start, or a release's start.
type starter func(t testing.TB, args ...string) *process

func (old release) start(t testing.TB, args ...string) *process {
	t.Helper()
	return startCommand(t, exec.Command(old.binary, args...))
}

func (old release) pack(path string) string { return filepath.Join(old.source, "scenarios", path) }

// sandbox starts the released sandbox, and returns its URL.
func (old release) sandbox(t *testing.T, flags ...string) string {
	t.Helper()
	address := freeAddress(t)
	old.start(t, append([]string{"sandbox", "--listen", address}, flags...)...)
	awaitListener(t, address)
	return "http://" + address
}

// stopForUpgrade ends a service as its supervisor would.
func stopForUpgrade(p *process) {
	p.t.Helper()
	agentMust(p.t, p.Process.Signal(syscall.SIGTERM))
	p.exits(0)
}
