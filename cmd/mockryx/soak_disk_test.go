//go:build soak && unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mockryx/envelope"
)

// A soakDisk is a small file system that a test can fill.
type soakDisk struct {
	t   *testing.T
	dir string
}

// mountSoakDisk mounts a tmpfs in a namespace that ends with the test, and reaches it through that namespace's one process.
func mountSoakDisk(t *testing.T) soakDisk {
	dir := t.TempDir()
	if said, err := exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", dir).CombinedOutput(); err != nil {
		t.Skipf("no tmpfs can be mounted here: %v %s", err, said)
	}
	holder := startCommand(t, exec.Command("unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=4m none "$0" && echo mounted && exec sleep 600`, dir))
	eventually(t, "the mount", func() bool { return strings.Contains(holder.output(), "mounted") })
	return soakDisk{t, fmt.Sprint("/proc/", holder.Process.Pid, "/root", dir)}
}

func (d soakDisk) path(name string) string { return filepath.Join(d.dir, name) }

func (d soakDisk) fill() (free func()) {
	if os.WriteFile(d.path("ballast"), make([]byte, 5<<20), 0o600) == nil {
		d.t.Fatal("the disk did not fill")
	}
	return func() { agentMust(d.t, os.Remove(d.path("ballast"))) }
}

const soakNoSpace = "no space left on device"

func soakRefusingGateway(t *testing.T) string {
	return gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
}

func TestSoakFullDiskKeepsTheSavedReport(t *testing.T) {
	t.Parallel()
	disk := mountSoakDisk(t)
	saved := disk.path("last.json")
	run := []string{"run", writeFile(t, "drill.yaml", agentDrill), "--gateway", soakRefusingGateway(t), "--save", saved}
	mockryx(t, run...).exits(0)
	before := readFile(t, saved)
	disk.fill()
	mockryx(t, run...).exits(2, soakNoSpace, saved)
	if readFile(t, saved) != before {
		t.Error("the earlier report was harmed")
	}
}

func TestSoakFullDiskLeavesTheEventLogReadable(t *testing.T) {
	t.Parallel()
	disk := mountSoakDisk(t)
	log := disk.path("events.ndjson")
	run := []string{"run", writeFile(t, "drill.yaml", agentDrill), "--gateway", soakRefusingGateway(t), "--events", log}
	mockryx(t, run...).exits(0)
	free := disk.fill()
	// The log's last page has room for a few more runs.
	eventually(t, "a run to fail", func() bool { return mockryx(t, run...).ProcessState.ExitCode() != 0 })
	mockryx(t, run...).exits(2, soakNoSpace)
	free()
	mockryx(t, run...).exits(0)
	var chain envelope.Chain
	torn := 0
	for line := range strings.Lines(readFile(t, log)) {
		agentMust(t, chain.Link([]byte(line)))
		if _, err := envelope.ParseLine([]byte(line)); err != nil {
			torn++
		}
	}
	if torn > 1 {
		t.Errorf("%d lines are torn, though only one write was cut short", torn)
	}
}

func TestSoakFullDiskStopsTheBridgeAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk, b, log := mountSoakDisk(t), startAgentBus(t), filepath.Join(t.TempDir(), "events.ndjson")
	args := []string{"bridge", "--bus", b.url, "--state", disk.path("state.json"), log}
	bridge := agentProcess{process: start(t, args...)}
	bridge.logs("following logs")
	free := disk.fill()
	sample := readFile(t, bridgeSample)
	agentWrite(t, log, sample)
	bridge.exits(2, "save offsets", soakNoSpace)
	free()
	start(t, args...)
	eventually(t, "the offsets to be saved", func() bool {
		return strings.Contains(readFile(t, disk.path("state.json")), fmt.Sprint(`"offset": `, len(sample)))
	})
	if got, want := b.count("AGENT_EVENTS"), strings.Count(sample, "\n"); got != want {
		t.Errorf("the bus holds %d events of %d lines", got, want)
	}
}

func TestSoakFullDiskOnlyHoldsUpTheEmbeddedBus(t *testing.T) {
	t.Parallel()
	disk, address := mountSoakDisk(t), freeAddress(t)
	a := startAgent(t, writeFile(t, "drill.yaml", agentDrill), "--gateway", soakRefusingGateway(t), "--environment", "staging",
		"--bus-listen", address, "--data-dir", disk.path("data"))
	b := &agentBus{t: t, url: "nats://" + address}
	first := b.trigger("1", "--format", "json").exits(0).report()
	free := disk.fill()
	a.logs(soakNoSpace)
	a.shows("/readyz", http.StatusServiceUnavailable, "not ready")
	b.trigger("2", "--wait-timeout", "2s").exits(2)
	free()
	a.shows("/readyz", http.StatusOK, "ready")
	b.trigger("3").exits(0)
	mockryx(t, "report", "--bus", b.url, first.RunID).exits(0)
}
