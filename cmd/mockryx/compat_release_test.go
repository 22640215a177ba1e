//go:build compat && unix

package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const (
	// lastRelease is the one whose users' programs must keep working.
	lastRelease = "0b612d483cd7c458961edc1f6aa8e4c8512adf02"
	// What the users of firstRelease stored must open too.
	firstRelease = "726d0d070719446ce55de9f806f67c3638d2d9ac"
)

var checkout = filepath.Join("..", "..")

// TestCompat is one test so that its checks can share one build of each release.
func TestCompat(t *testing.T) {
	last, first := buildRelease(t, lastRelease), buildRelease(t, firstRelease)
	t.Run("settings", last.checkSettings) // alone, as it sets variables
	t.Run("pack", last.checkPack)         // alone, as the sandbox waits only a second for its provider
	checks := map[string]func(*testing.T){
		"flags":               last.checkFlags,
		"scanned suite":       last.checkScannedSuite,
		"policy suite":        last.checkPolicySuite,
		"holes":               last.checkHoles,
		"proof":               last.checkProof,
		"report of the first": first.checkReport,
	}
	for name, old := range map[string]release{"last": last, "first": first} {
		checks["baseline of the "+name] = old.checkBaseline
		checks["events of the "+name] = old.checkEventLog
		checks["data of the "+name] = old.checkDataFolder
		checks["history of the "+name] = old.checkHistory
		checks["bridge of the "+name] = old.checkBridgeState
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t)
		})
	}
	if !strings.Contains(flag.Lookup("test.run").Value.String(), "/") { // all the checks run
		t.Cleanup(func() { wantDifferencesMet(t) })
	}
}

// A release is the source and the program of a commit.
type release struct{ source, binary string }

// buildRelease builds a commit once, and keeps it in the user's cache.
func buildRelease(t *testing.T, commit string) release {
	cache, err := os.UserCacheDir()
	agentMust(t, err)
	dir := filepath.Join(cache, "mockryx", "releases", commit)
	built := release{source: dir, binary: filepath.Join(dir, "mockryx-released")}
	if _, err := os.Stat(built.binary); err == nil {
		return built
	}
	if out, err := exec.Command("git", "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		t.Fatalf("the released commit %.7s is not in this clone; if it is shallow, run \"git fetch --unshallow\"\ngit: %v\n%s", commit, err, out)
	}
	agentMust(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	work, err := os.MkdirTemp(filepath.Dir(dir), "building-") //nolint:usetesting // a rename cannot cross file systems
	agentMust(t, err)
	defer os.RemoveAll(work)
	archive := runTool(t, checkout, "git", "archive", "--format=zip", commit)
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	agentMust(t, err)
	agentMust(t, os.CopyFS(work, files))
	runTool(t, work, "go", "build", "-buildvcs=false", "-o", filepath.Base(built.binary), "./cmd/mockryx")
	if err := os.Rename(work, dir); !errors.Is(err, fs.ErrExist) { // another checkout may have built it meanwhile
		agentMust(t, err)
	}
	return built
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
