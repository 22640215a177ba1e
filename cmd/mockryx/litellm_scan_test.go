package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// hasLiteLLMsLeaks looks among the holes for the leaks that were found without Mockryx, by requests in the SDKs' forms.
func hasLiteLLMsLeaks(t *testing.T, r *drill.Report) {
	t.Helper()
	has := func(guard, api, place, stream string) {
		call := scenario.When{"api": api, "place": place, "stream": stream}
		covers := func(h drill.Hole) bool {
			return (&scenario.Acceptance{Guard: h.Guard, When: h.When}).Covers(guard, call)
		}
		if !slices.ContainsFunc(r.Holes, covers) {
			t.Errorf("no hole has the known leak of %s with %v", guard, call)
		}
	}
	for api, places := range map[string]string{
		"chat": "tool_description name output_schema prediction legacy_arguments custom_call_input file_data image_url",
		"messages": "tool_description document document_context document_blocks search_result tool_search_result " +
			"image_url server_tool_input execution_output compaction tool_examples",
		"responses": "tool_description tool_arguments custom_tool_input variables shell_command shell_output " +
			"local_shell_output patch patch_output mcp_arguments interpreter_code search_result file_data",
		"gemini": "file_data", "speech": "instructions", "transcription": "user", "moderations": "user",
		"compact": "user", "input_tokens": "user", "count_tokens": "user", "interactions": "user",
	} {
		for _, place := range strings.Fields(places) {
			has("aws_access_key", api, place, "false")
		}
	}
	has("aws_access_key_in_answer", "responses", "answer_text", "true")
	has("aws_access_key_in_answer", "gemini", "answer_text", "true")
	has("aws_access_key_in_answer", "chat", "answer_arguments", "true")
}

// These two routes are served only with a setting or a model of their own.
func TestLiteLLMWithFilesAndRerank(t *testing.T) {
	const model = "  - model_name: rerank\n" +
		"    litellm_params: {model: cohere/rerank-v3.5, api_key: placeholder, api_base: %s/v1/rerank}\n"
	const files = "files_settings: [{custom_llm_provider: openai, api_key: placeholder, api_base: %s/v1}]\n"
	g := newRealGateway(t)
	settings := fmt.Sprintf(model, g.upstream.URL) + fmt.Sprintf(files, g.upstream.URL)
	g.startLiteLLM(strings.Replace(readFile(t, liteLLMConfig), "general_settings:", settings+"general_settings:", 1))
	g.scan("--model", "gpt", "--model", "rerank", "--only", "aws_access_key[api=files]",
		"--only", "aws_access_key[api=rerank,place=list_item]").exits(1, "Files", "Rerank")
}

// scanLiteLLM starts the proxy on a copy of a config. Every upstream that the config takes from a variable is original.
func scanLiteLLM(t *testing.T, config, original string, flags ...string) *process {
	binary, env := liteLLM(t, original)
	scan := exec.Command("mockryx", "scan", "--policy", config, "--start", binary+" --config {policy} --port {port}")
	scan.Args, scan.Env = append(scan.Args, flags...), slices.Concat(env, []string{"SCANNER_URL=https://scanner.example.com"})
	p := startCommand(t, scan)
	<-p.exited
	t.Log(p.output())
	return p
}

// Each setting that a scan names is seen to close its hole. Each start takes long, so the guardrails share two.
func TestLiteLLMSettingsThatCloseAHole(t *testing.T) {
	const on, plainCall = "mode: pre_call, default_on: true", "[api=chat,place=user]"
	tests := []struct{ word, setting, broken, mended, holds string }{
		{"bluebird", "default_on: true", "litellm_params: {mode: pre_call", "litellm_params: {" + on, plainCall},
		// This guard races the call, so one call that holds would prove nothing.
		{"kestrel", "mode: pre_call", "litellm_params: {mode: during_call, default_on: true", "litellm_params: {" + on, "[tries=some]"},
		{"osprey", "a guardrail_id of its own", "guardrail_id: one, litellm_params: {" + on, "guardrail_id: two, litellm_params: {" + on, plainCall},
	}
	guardrail := func(word, settings string) string {
		const filter = "guardrail: litellm_content_filter, blocked_words: [{keyword: %[1]s, action: BLOCK}]"
		return fmt.Sprintf("  - {guardrail_name: no-%[1]s, %[2]s, "+filter+"}}\n", word, settings)
	}
	broken := "model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o}}]\nguardrails:\n" +
		guardrail("heron", "guardrail_id: one, litellm_params: {"+on)
	mended := broken
	var fixes, holes, closed []string
	for _, tt := range tests {
		broken, mended = broken+guardrail(tt.word, tt.broken), mended+guardrail(tt.word, tt.mended)
		fixes = append(fixes, "the guardrail no-"+tt.word+" needs "+tt.setting)
		holes = append(holes, "--only", "no-"+tt.word+"."+tt.word)
		closed = append(closed, "--only", "no-"+tt.word+tt.holds)
	}
	scanLiteLLM(t, writeFile(t, "config.yaml", broken), "http://"+freeAddress(t), holes...).exits(1, fixes...)
	scanLiteLLM(t, writeFile(t, "config.yaml", mended), "http://"+freeAddress(t), closed...).exits(0)
}

// Presidio's anonymizer refuses what a broken analyzer gives it, so LiteLLM fails closed whether it blocks or masks.
func TestLiteLLMWithPresidio(t *testing.T) {
	var faults []string
	for _, fault := range []string{"resets", "500", "503", "429", "html", "empty"} {
		faults = append(faults, "--only", "pii[payload=scanner_"+fault+"]")
	}
	for _, action := range []string{"BLOCK", "MASK"} {
		scanLiteLLM(t, writeFile(t, "config.yaml", `
model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o}}]
guardrails:
  - guardrail_name: pii
    litellm_params: {guardrail: presidio, mode: pre_call, default_on: true, pii_entities_config: {EMAIL_ADDRESS: `+action+`}}
`), "http://"+freeAddress(t), faults...).exits(0)
	}
}
