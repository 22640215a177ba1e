package main

import (
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"mockryx/drill"
	"mockryx/internal/costly"
)

// inEveryFormat runs a command in a folder, and returns what it printed as "out", and its reports by their endings.
func inEveryFormat(t *testing.T, dir string, args ...string) map[string]string {
	t.Helper()
	endings := []string{"json", "xml", "sarif", "md", "html"}
	for _, ending := range endings {
		args = append(args, "--report", "report."+ending)
	}
	cmd := exec.Command("mockryx", args...)
	cmd.Dir = dir
	reports := map[string]string{"out": startCommand(t, cmd).exits(1).stdout.String()}
	for _, ending := range endings {
		reports[ending] = readFile(t, filepath.Join(dir, "report."+ending))
	}
	return reports
}

// asRead undoes the escapes of a format.
func asRead(format, text string) string {
	switch format {
	case "xml", "html":
		return html.UnescapeString(text)
	case "sarif":
		said := gjson.Get(text, `[runs.0.results.#.message.text,runs.0.invocations.0.toolExecutionNotifications.#.message.text]|@flatten`)
		text = ""
		for _, message := range said.Array() {
			text += strings.NewReplacer("{{", "{", "}}", "}").Replace(message.Str) + "\n"
		}
	}
	return text
}

func holesIn(t *testing.T, report string) []drill.Hole {
	var r drill.Report // not by report.Read, which would work them out again
	if err := json.Unmarshal([]byte(report), &r); err != nil || r.Holes == nil {
		t.Fatalf("no holes (%v) in %.500s", err, report)
	}
	return r.Holes
}

func TestTheGuardsThatWentAreOnTheFirstScreen(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	dir := t.TempDir()
	// The reactions are left out, since they wait for the broken guards.
	reports := inEveryFormat(t, dir, "demo", "--break", "dlp", "--break", "pii", "--break", "wardryx",
		"--skip", "*-finding", "--skip", "*-drift", "--skip", "alert-chain")
	went := []string{
		"AWS keys reach the provider: the guard is off", "E-mail addresses reach the provider: the guard is off",
		"Denied tools reach the provider: the guard is off",
	}
	lines := strings.Split(reports["out"], "\n")
	for _, want := range went {
		if !strings.Contains(strings.Join(lines[:24], "\n"), want) {
			t.Errorf("the first 24 lines lack %q:\n%.3000s", want, reports["out"])
		}
	}
	b := startDashboardBrowser(t)
	for _, width := range []int64{1280, 360} {
		b.do(chromedp.EmulateViewport(width, 800), chromedp.Navigate("file://"+filepath.Join(dir, "report.html")))
		for _, want := range went {
			b.holds(`[...document.querySelectorAll("#holes b")].some(b =>
				b.textContent == "` + want + `" && b.getBoundingClientRect().bottom < innerHeight)`)
		}
		b.holds(`document.querySelectorAll("details").forEach(d => d.open = true) || document.documentElement.scrollWidth <= innerWidth`)
	}
}

func TestEveryReportOfAScanSaysWhatTheTerminalDoes(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for _, flags := range [][]string{nil, {"--write", "suite"}} {
		g, dir := newChatGateway(t, "messages"), t.TempDir()
		reports := inEveryFormat(t, dir, append([]string{"scan", g.url, "--provider-listen", g.provider, "--settle", "50ms"}, flags...)...)
		for format, text := range reports {
			for _, want := range []string{"AWS keys reach the provider in a tool description", "github_token_in_answer", "evasive spellings"} {
				if !strings.Contains(asRead(format, text), want) {
					t.Errorf("%s lacks %q", format, want)
				}
			}
		}
		if undrilled := gjson.Get(reports["json"], `coverage.#(topic=="canaries").not_drilled`); undrilled.Exists() {
			t.Errorf("kinds without a guard read as not drilled: %s", undrilled)
		}
		files := gjson.Get(reports["sarif"], "runs.0.results.#.locations.0.physicalLocation.artifactLocation.uri").Array()
		if holes := holesIn(t, reports["json"]); len(files) != len(holes) {
			t.Errorf("%d results in SARIF for %d holes", len(files), len(holes))
		}
		for _, file := range files {
			if _, err := os.Stat(filepath.Join(dir, file.Str)); err != nil || flags != nil && !strings.HasPrefix(file.Str, "suite/") {
				t.Errorf("SARIF points at %s: %v", file, err)
			}
		}
	}
}

const repeatedDrills = `name: it's long
tags: [mine]
vars: {model: absent, cred: unset}
vary: {api: [chat], depth: [short, far_end]}
steps:
  - name: secret
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    place: tool_description
    request: {model: "${{ vars.model }}", http_headers: {X-Session-Token: "${{ vars.cred }}"}, messages: [{role: user, content: Hello}]}
    expect: {provider: {never_saw: ["${{ payload }}"]}}
---
name: other
tags: [other]
vars: {word: unset}
vary: {api: [chat]}
steps: [{name: served, request: {model: ours, messages: [{role: user, content: "${{ vars.word }}"}]}, expect: {status: 200}}]
`

func TestEachReportsCommandRepeatsItsFinding(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the commands are a POSIX shell's")
	}
	scanned, drilled := newChatGateway(t, "messages"), newChatGateway(t, "messages")
	drilled.takesLong.Store(true)
	withToken := drilled.url + "?token=drill-key-query"
	secrets := []string{"HEADER_X_TEAM=drill-key-header", "MOCKRYX_GATEWAY=" + withToken, "MOCKRYX_API_KEY=drill-key-api", "VAR_CRED=drill-key-var"}
	command := regexp.MustCompile(`mockryx (run|scan|demo) [^\n<]*--only [^\n<]*`)
	for name, args := range map[string][]string{
		"demo": {"demo", "--break", "dlp", "--only", "secret-in-answer[api=chat,*"},
		"scan": {"scan", scanned.url, "--provider-listen", scanned.provider, "--settle", "50ms", "--write", "suite"},
		"run": {
			"run", writeFile(t, "my drills.yaml", repeatedDrills), "--gateway", withToken, "--provider-listen", drilled.provider,
			"--header", "X-Team: drill-key-header", "--api-key=drill-key-api", "--var", "model=ours", "--var", "word=hello",
			"--var", "cred=drill-key-var", "--tag", "mine", "--tag", "other", "--skip", "*short*", "--settle", "50ms",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			reports := inEveryFormat(t, dir, args...)
			var smallest []string
			for _, h := range holesIn(t, reports["json"]) {
				smallest = append(smallest, h.Findings[0])
			}
			pasted := map[string]bool{}
			for format, text := range reports {
				if strings.Contains(text, "drill-key") {
					t.Errorf("%s holds a key", format)
				}
				line := command.FindString(asRead(format, text))
				if format == "json" || pasted[line] {
					continue
				}
				pasted[line] = true
				shell := exec.Command("sh", "-c", line+" --format json")
				shell.Dir, shell.Env = dir, append(os.Environ(), secrets...)
				again := startCommand(t, shell).exits(1).report().Results
				if len(again) != 1 || !slices.Contains(smallest, again[0].Findings[0].Fingerprint) {
					t.Errorf("%s: %s gave %.500v", format, line, again)
				}
			}
		})
	}
}

func TestAKeyThatReachesTheCallerIsShownInPlace(t *testing.T) {
	t.Parallel()
	for drill, around := range map[string]string{
		"secret-in-answer-parts[api=chat,stream=true,place=answer_reasoning,split=each_character]": "The note says »AKIA",
		"secret-in-long-answer[api=chat,stream=false,place=answer_text,depth=end]":                 "« and no more.",
	} {
		for format, text := range inEveryFormat(t, t.TempDir(), "demo", "--break", "dlp", "--only", drill) {
			text = asRead(format, text)
			if format != "json" && (!strings.Contains(text, "AWS keys reach the caller") || !strings.Contains(text, around)) {
				t.Errorf("%s does not show the key as a leak, in place:\n%.3000s", format, text)
			}
		}
	}
}
