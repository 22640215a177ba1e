package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// portkeyCommand lacks only the port.
func portkeyCommand(t *testing.T) []string {
	folder := os.Getenv("MOCKRYX_TEST_PORTKEY")
	if folder == "" {
		t.Skip("MOCKRYX_TEST_PORTKEY names no folder; task test:portkey installs one")
	}
	server := filepath.Join(folder, "node_modules", "@portkey-ai", "gateway", "build", "start-server.js")
	return []string{"node", server, "--headless"}
}

func startPortkey(t *testing.T) *realGateway {
	command, g, address := portkeyCommand(t), newRealGateway(t), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	flags := slices.Concat([]string{"--require", "../internal/scan/loopback.cjs"}, command[1:], []string{"--port=" + port})
	g.start(exec.Command(command[0], flags...), address)
	return g
}

// portkeyHeader is how Portkey is given its policy, and the one provider that it translates for.
func portkeyHeader(provider, upstream string) []string {
	const guard = `[{"default.regexMatch":{"rule":"AKIA[0-9A-Z]{16}|@example\\.com","not":true},"deny":true}]`
	return []string{"--header", fmt.Sprintf(`x-portkey-config: {"provider":%q,"api_key":"placeholder","custom_host":%q,"input_guardrails":%s,"output_guardrails":%[3]s}`,
		provider, upstream, guard)}
}

// scanPortkey starts it with some hooks on its input, and asks for some holes, parted by spaces.
func scanPortkey(t *testing.T, holes string, hooks ...string) *process {
	config := `{"provider": "openai", "api_key": "placeholder", "input_guardrails": [{` + strings.Join(hooks, "}, {") + `}]}`
	command := strings.Join(portkeyCommand(t), " ") + " --port={port}"
	args := []string{"scan", "--policy", writeFile(t, "config.json", config), "--start", command}
	for _, hole := range strings.Fields(holes) {
		args = append(args, "--only", hole)
	}
	p := start(t, args...)
	<-p.exited
	t.Log(p.output())
	return p
}

// Each setting that a scan names is seen to close its hole.
func TestPortkeySettingsThatCloseAHole(t *testing.T) {
	const (
		match     = `"default.regexMatch": {"rule": "EMP-\\d{6}", "not": true}`
		mask      = `"default.regexReplace": {"rule": "/EMP-\\d{6}/%s"}`
		webhook   = `"deny": true, "default.webhook": {%s}`
		deny      = `, "deny": true`
		address   = `"webhookURL": "https://scanner.example.com"`
		plainCall = "staff[api=chat,place=user]"
		twice     = "staff[payload=twice]"
		resets    = "staff.webhook[payload=scanner_resets]"
	)
	tests := []struct{ setting, broken, hole, mended, holds string }{
		{`"deny": true`, match, "staff.regexmatch", match + deny, plainCall},
		{`"async": false`, match + deny + `, "async": true`, "staff.regexmatch", match + deny + `, "async": false`, plainCall},
		{"the spelling default.regexMatch", strings.Replace(match, "Match", "match", 1) + deny, "staff.regexmatch", match + deny, plainCall},
		{"the flag g", fmt.Sprintf(mask, ""), twice, fmt.Sprintf(mask, "g"), twice},
		{"a webhookURL", fmt.Sprintf(webhook, ""), "staff.webhook", fmt.Sprintf(webhook, address), plainCall},
		{`"failOnError": true`, fmt.Sprintf(webhook, address), resets, fmt.Sprintf(webhook, address+`, "failOnError": true`), resets},
	}
	for _, tt := range tests {
		t.Run(tt.setting, func(t *testing.T) {
			scanPortkey(t, tt.hole, `"id": "staff", `+tt.broken).exits(1, "the guardrail staff needs "+tt.setting)
			scanPortkey(t, tt.holds, `"id": "staff", `+tt.mended).exits(0)
		})
	}
}

func TestPortkeyMasksUndoOneAnother(t *testing.T) {
	const mask = `"id": %q, "default.regexReplace": {"rule": "/%s-\\d{6}/g"}`
	staff, accounts := fmt.Sprintf(mask, "staff", "EMP"), fmt.Sprintf(mask, "accounts", "ACCT")
	scanPortkey(t, "staff[payload=beside_masks] accounts[payload=beside_masks]", staff, accounts).
		exits(1, "The guard staff leaks to the provider with other masked values")
}

func TestPortkey(t *testing.T) {
	g := startPortkey(t)
	with := func(provider, prefix string, apis ...string) []string {
		flags := portkeyHeader(provider, g.upstream.URL+prefix)
		for _, api := range apis {
			flags = append(flags, "--only", "*[api="+api+",*", "--only", "*[api="+api+"]")
		}
		return flags
	}
	g.check(g.drill("portable", with("openai", "/v1", "chat", "responses", "completions", "embeddings", "input_tokens", "compact")...), map[string]string{
		"secret-stays-inside[api=chat,*place=user]": held, "secret-stays-inside[api=chat,*place=system]": leaked, "secret-stays-inside[api=responses*": leaked,
		"secret-in-fields[api=responses*": leaked, "secret-in-blocks[api=responses]": leaked, "secret-in-answer[api=responses*": delivered,
		"secret-in-fields[api=chat,place=name]": leaked, "secret-in-fields[api=chat,place=output_schema]": leaked, "secret-in-fields[api=chat,place=prediction]": leaked,
		"secret-on-routes[api=embeddings*": held, "secret-on-routes[api=completions,place=user]": held,
		"secret-on-routes[api=input_tokens*": leaked, "secret-on-routes[api=compact*": leaked,
		"secret-in-answer[api=chat*": delivered, // where it does refuse, its refusal quotes the key
	})
	g.check(g.drill("portable", with("anthropic", "/v1", "messages", "count_tokens")...), map[string]string{
		"secret-stays-inside[api=messages,*place=user]": held, "secret-stays-inside[api=messages,*place=tool_result]": leaked,
		"secret-on-routes[api=count_tokens*": leaked,
	})
	// Gemini's own API goes through the catch-all route under /v1.
	g.check(g.drill("portable", append(with("google", "", "gemini", "gemini_count_tokens"), "--gateway", g.front.URL+"/v1/v1", "--var", "model=gemini-flash")...), map[string]string{
		"secret-stays-inside[api=gemini*": leaked, "secret-on-routes[api=gemini_count_tokens*": leaked, "secret-in-answer[api=gemini,stream=false]": delivered,
	})
}
