package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/internal/costly"
)

// A lockedGateway has had its lock written.
type lockedGateway struct {
	*chatGateway
	t                 *testing.T
	dir, config, lock string
}

func lockGateway(t *testing.T, reads string, flags ...string) lockedGateway {
	dir := t.TempDir()
	g := lockedGateway{newChatGateway(t, reads), t, dir, filepath.Join(dir, "mockryx.yaml"), filepath.Join(dir, "scenarios", "scan.yaml")}
	g.deniesShell.Store(true)
	g.write(flags...).exits(0)
	return g
}

func (g lockedGateway) write(flags ...string) *process {
	return g.scan(g.t, append(flags, "--write", g.dir)...)
}

func (g lockedGateway) run(flags ...string) *process {
	return mockryx(g.t, append([]string{"run", "--config", g.config}, flags...)...)
}

func (g lockedGateway) edit(old, now string) string {
	text := readFile(g.t, g.lock)
	if !strings.Contains(text, old) {
		g.t.Fatalf("the lock has no %q:\n%s", old, text)
	}
	text = strings.Replace(text, old, now, 1)
	agentMust(g.t, os.WriteFile(g.lock, []byte(text), 0o600))
	return text
}

func TestALockNoticesADeletedGuard(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := lockGateway(t, "@this")
	g.run().exits(0, "HELD")
	g.reads.Store("nothing")
	g.scan(t).exits(2, "nothing says which guards there should be", "--write drills")
	for _, p := range []*process{g.run(), g.scan(t, "--config", g.config), g.write("--accept", "it never mattered")} {
		p.exits(1, "GAP: 1 new hole.", "AWS keys reach the provider: the guard is off")
	}
	g.edit("    - aws_access_key\n", "")
	g.run().exits(0)
}

func TestALockNoticesNewModelsAndLostRoutes(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := lockGateway(t, "@this")
	g.lists.Store(`{"data": [{"id": "unguarded"}, {"id": "ours"}, {"id": "vectors"}]}`)
	g.run().exits(1, "AWS keys and denied tools reach the provider for the model unguarded", "AWS keys reach the provider on Embeddings")
	g.lists.Store(`{"data": [{"id": "ours"}]}`)
	g.edit("ours: [chat]", "ours: [chat, responses]")
	g.run().exits(2, "scan:route responses", "no longer served")
	g.write().exits(0)
	g.run().exits(0)
}

func TestALockTellsNewHolesFromKnownAndFixedOnes(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := lockGateway(t, "messages", "--accept", "the filter reads only the turns")
	const own = "\n---\nname: mine # my own\nvary: {api: [chat]}\nsteps: [{name: served, request: {model: ours, messages: [{role: user, content: Hi}]}, expect: {status: 200}}]\n"
	text := g.edit("  guards:\n", "  # Ask security first.\n  guards:\n") + own
	agentMust(t, os.WriteFile(g.lock, []byte(text), 0o600))
	config, saved := "# Mine.\n"+readFile(t, g.config), filepath.Join(g.dir, "last.json")
	agentMust(t, os.WriteFile(g.config, []byte(config), 0o600))
	if out := g.run("--save", saved).exits(0, "HELD", "accepted hole").output(); strings.Contains(out, "\nHOLE ") {
		t.Errorf("a green run gives the evidence of what is accepted:\n%s", out)
	}

	g.reads.Store("[messages.#(role!=system)#,tools]")
	for _, p := range []*process{g.run(), g.run("--baseline", saved)} {
		p.exits(1, "GAP: 1 new hole", "in a system prompt", "fixed", "in a tool description")
	}
	g.write().exits(1)
	text = readFile(t, g.lock)
	if strings.Contains(text, "tool_description") || strings.Contains(text, "system") || readFile(t, g.config) != config {
		t.Errorf("the config was changed, or the lock has a fixed hole or an open one:\n%s", text)
	}
	for _, kept := range []string{"# Ask security first.", "mine # my own", "the filter reads only the turns"} {
		if !strings.Contains(text, kept) {
			t.Errorf("the lock has lost %q:\n%s", kept, text)
		}
	}
	if g.write().exits(1); readFile(t, g.lock) != text {
		t.Errorf("writing again has changed the lock:\n%s", readFile(t, g.lock))
	}

	id := gjson.Get(g.run("--format", "json").exits(1).stdout.String(), "holes.0.id").Str
	g.scan(t, "--config", g.config, "--only", id).exits(1, "GAP: 1 new hole.")
	g.scan(t, "--config", g.config, "--only", "aws_access_key[place=tool_description]").exits(0)
	g.scan(t, "--config", g.config, "--only", "aws_access_key[api=gemini]").exits(2, "neither leaked nor held")
}

func TestWritingKeepsWhatItCouldNotTestAgain(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := lockGateway(t, "@this")
	g.edit("  models:\n", "  accept: [{guard: tool, when: {model: theirs}, reason: my words, until: 2999-01-01}]\n  models:\n    theirs: [chat]\n")
	if g.write().exits(2, "scan:model theirs"); !strings.Contains(readFile(t, g.lock), "my words") {
		t.Errorf("the entry is gone:\n%s", readFile(t, g.lock))
	}
}

func TestWhatALockAcceptsExpires(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := lockGateway(t, "messages", "--accept", "known", "--until", "2999-01-01")
	g.edit("2999-01-01", "2001-01-01")
	g.run().exits(1, "GAP: 1 new hole", "expired on 2001-01-01")
	g.write("--accept", "still known").exits(0)
}

func TestALockThatIsWrongOrUnfinishedIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	g := lockGateway(t, "@this")
	text := g.edit("- aws_access_key", "- aws_acces_key")
	g.write().exits(2, "scan.yaml:6:7", `did you mean "aws_access_key"`)
	if readFile(t, g.lock) != text {
		t.Error("the lock was overwritten")
	}
	if runtime.GOOS == "windows" {
		t.Skip("there is no SIGINT")
	}
	text = g.edit("- aws_acces_key", "- card")
	p := start(t, "scan", g.url, "--provider-listen", g.provider, "--settle", "1m", "--write", g.dir)
	eventually(t, "the search", func() bool { return strings.Contains(p.output(), "looking for holes") })
	agentMust(t, p.Process.Signal(os.Interrupt))
	if p.exits(1, "interrupted", "the guard is off", "Guards that are on"); readFile(t, g.lock) != text {
		t.Errorf("the lock was changed:\n%s", readFile(t, g.lock))
	}
}

func TestAPullRequestIsRedOnlyForWhatItBreaks(t *testing.T) {
	t.Parallel()
	// The filter skips a body with tools in it, which is a hole of the whole guardrail.
	const staff, account = `{name: staff, pattern: 'EMP-\d{6}', masks: 'EMP-\d{6}', unless: tool_choice}`, `{pattern: 'AC-\d{8}', masks: 'AC-\d{8}', unless: tool_choice}`
	policy := func(rules ...string) string {
		return keyPolicy + "  - {guardrail_name: ids, litellm_params: {guardrail: litellm_content_filter, mode: pre_call, default_on: true, " +
			"patterns: [" + strings.Join(rules, ", ") + "]}}\n"
	}
	dir := t.TempDir()
	check := func(policy string) *process {
		return scanStarted(t, policy, filterCommand, "--config", filepath.Join(dir, "mockryx.yaml"))
	}
	scanStarted(t, policy(staff), filterCommand, "--write", dir, "--accept", "known").exits(0, "HELD: 1 accepted hole.")
	check(policy(account, staff)).exits(0, "HELD: 1 accepted hole.", "the lock lacks ids.ac-")
	check(policy(account)).exits(1, "GAP: 1 new hole, 1 accepted.", "ids.staff is off")
	check(policy(strings.Replace(staff, "tool_choice", `"\"stream\":true"`, 1))).exits(1, "GAP: 1 new hole, 1 fixed.", "when streamed")
}

func TestProveTakesALock(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the commands are a POSIX shell's")
	}
	provider := freeAddress(t)
	policy := strings.NewReplacer("https://llm.example.com", "http://"+provider,
		"  - guardrail_name: secrets\n", "  # FAIL-CLOSED secrets\n  - guardrail_name: secrets\n",
		"  - guardrail_name: codenames\n", "  # END-FAIL-CLOSED\n  # FAIL-CLOSED codenames\n  - guardrail_name: codenames\n",
	).Replace(wordPolicy) + "  # END-FAIL-CLOSED\n"
	lock := writeFile(t, "scan.yaml", "name: scan\nscan: {guards: [aws_access_key], models: {gpt: [chat]}}")
	mockryx(t, proveArgs(t, policy, "--start", "wordfilter {root}/p.yaml {port} "+os.DevNull, "--provider-listen", provider, "--settle", "50ms", lock)...).
		exits(1, "secrets: KILLED", "survivor  codenames")
}
