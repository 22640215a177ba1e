package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestPortkey(t *testing.T) {
	folder := os.Getenv("MOCKRYX_TEST_PORTKEY")
	if folder == "" {
		t.Skip("MOCKRYX_TEST_PORTKEY names no folder; task test:portkey installs one")
	}
	g, address := newRealGateway(t), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	server := filepath.Join(folder, "node_modules", "@portkey-ai", "gateway", "build", "start-server.js")
	g.start(exec.Command("node", "--require", "./testdata/portkey/loopback.cjs", server, "--port="+port, "--headless"), address)

	// Portkey takes its policy, and the one provider that it translates for, from a header.
	with := func(provider, prefix string, apis ...string) []string {
		const guard = `[{"default.regexMatch":{"rule":"AKIA[0-9A-Z]{16}|@example\\.com","not":true},"deny":true}]`
		flags := []string{"--header", fmt.Sprintf(`x-portkey-config: {"provider":%q,"api_key":"placeholder","custom_host":%q,"input_guardrails":%s,"output_guardrails":%[3]s}`,
			provider, g.upstream.URL+prefix, guard)}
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
