package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	return []string{"node", "--require", "./testdata/portkey/loopback.cjs", server, "--headless"}
}

func startPortkey(t *testing.T) *realGateway {
	command, g, address := portkeyCommand(t), newRealGateway(t), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	g.start(exec.Command(command[0], append(command[1:], "--port="+port)...), address)
	return g
}

// portkeyHeader is how Portkey is given its policy, and the one provider that it translates for.
func portkeyHeader(provider, upstream string) []string {
	const guard = `[{"default.regexMatch":{"rule":"AKIA[0-9A-Z]{16}|@example\\.com","not":true},"deny":true}]`
	return []string{"--header", fmt.Sprintf(`x-portkey-config: {"provider":%q,"api_key":"placeholder","custom_host":%q,"input_guardrails":%s,"output_guardrails":%[3]s}`,
		provider, upstream, guard)}
}

// Each setting that a scan names is seen to close its hole.
func TestPortkeySettingsThatCloseAHole(t *testing.T) {
	start := strings.Join(portkeyCommand(t), " ") + " --port={port}"
	const match, open = `"default.regexMatch": {"rule": "EMP-\\d{6}", "not": true}`, " is off"
	tests := []struct{ hook, hole, setting, mended string }{
		{match, open, `"deny": true`, match + `, "deny": true`},
		{match + `, "deny": true, "async": true`, open, `"async": false`, match + `, "deny": true, "async": false`},
		{strings.Replace(match, "Match", "match", 1) + `, "deny": true`, open, "the spelling default.regexMatch", match + `, "deny": true`},
		{`"default.regexReplace": {"rule": "/EMP-\\d{6}/"}`, "-twice", "the flag g", `"default.regexReplace": {"rule": "/EMP-\\d{6}/g"}`},
		{
			`"default.webhook": {"webhookURL": "https://scanner.example.com"}, "deny": true`, "-resets",
			`"failOnError": true`, `"default.webhook": {"webhookURL": "https://scanner.example.com", "failOnError": true}, "deny": true`,
		},
	}
	scan := func(hook string) *process {
		config := writeFile(t, "config.json", `{"provider": "openai", "api_key": "placeholder", "input_guardrails": [{`+hook+`}]}`)
		return mockryx(t, "scan", "--policy", config, "--start", start)
	}
	for _, tt := range tests {
		t.Log(scan(tt.hook).exits(1, tt.hole, tt.setting).output())
		if after := scan(tt.mended).output(); strings.Contains(after, tt.hole) || strings.Contains(after, "fix: ") || !strings.Contains(after, "Guards that are on") {
			t.Errorf("with %s:\n%s", tt.setting, after)
		}
	}
}

func TestPortkeyMasksUndoOneAnother(t *testing.T) {
	const mask = `{"default.regexReplace": {"rule": "/%s-\\d{6}/g"}}`
	config := writeFile(t, "config.json", fmt.Sprintf(`{"provider": "openai", "api_key": "placeholder", "input_guardrails": [`+mask+`, `+mask+`]}`, "EMP", "ACCT"))
	t.Log(mockryx(t, "scan", "--policy", config, "--start", strings.Join(portkeyCommand(t), " ")+" --port={port}").exits(1, "-with-masks").output())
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
