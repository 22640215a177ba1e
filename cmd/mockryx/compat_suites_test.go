//go:build compat && unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// writeSuite has the release scan with every leak accepted, and returns the config of the suite that it leaves.
func (old release) writeSuite(t *testing.T, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	accept := writeFile(t, "mockryx.yaml", "accept: [{drill: '*', cause: forwarded, reason: in review, until: 2999-01-01}]")
	old.start(t, append([]string{"scan", "--config", accept, "--write", dir, "--settle", "50ms"}, flags...)...).exits(0, "(accepted)")
	return filepath.Join(dir, "mockryx.yaml")
}

// checkSuite runs a suite with both programs, each on a fresh gateway in front of the provider's address.
func (old release) checkSuite(t *testing.T, name, config string, exit int, gateway func(provider string) string) {
	t.Helper()
	run := func(program starter) *process {
		provider := freeAddress(t)
		return program(t, "run", "--config", config, "--gateway", gateway(provider), "--provider-listen", provider, "--format", "json")
	}
	wantSameVerdicts(t, name, run(old.start).exits(exit), run(start).wait())
}

func (old release) checkScannedSuite(t *testing.T) {
	// Each kind that it guards adds hundreds of drills.
	policy := writeFile(t, "policy.yaml", "dlp: {kinds: [aws_access_key]}\npii: {kinds: [pii_email]}\noutage: {}\nupstream_timeout: 30s")
	sandbox := func(broken string) func(string) string {
		return func(provider string) string {
			return old.sandbox(t, "--policy", policy, "--upstream", "http://"+provider, "--break", broken)
		}
	}
	provider := freeAddress(t)
	config := old.writeSuite(t, sandbox("pii")(provider), "--provider-listen", provider, "--require", "email")
	old.checkSuite(t, "scanned suite", config, 0, sandbox("pii"))
	old.checkSuite(t, "scanned suite, dlp broken", config, 1, sandbox("pii,dlp"))
}

func (old release) checkPolicySuite(t *testing.T) {
	staging := func(policy string) func(string) string {
		return func(provider string) string {
			address := freeAddress(t)
			_, port, _ := strings.Cut(address, ":")
			path := writeFile(t, "config.yaml", strings.Replace(policy, "https://llm.example.com", "http://"+provider, 1))
			startCommand(t, exec.Command("wordfilter", path, port, os.DevNull))
			awaitListener(t, address)
			return "http://" + address
		}
	}
	oneOff := strings.Replace(wordPolicy, "default_on: true, blocked", "blocked", 1)
	bothOff := strings.ReplaceAll(oneOff, "default_on: true, ", "")
	config := old.writeSuite(t, "--policy", writeFile(t, "config.yaml", oneOff), "--log-wait", "200ms",
		"--start", strings.Replace(filterCommand, "NOTES", os.DevNull, 1))
	old.checkSuite(t, "policy suite", config, 0, staging(oneOff))
	old.checkSuite(t, "policy suite, secrets off", config, 1, staging(bothOff))
}
