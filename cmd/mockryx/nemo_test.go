package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const neMoRefusal = "I can't respond to that"

func startNeMo(t *testing.T) *realGateway {
	python := os.Getenv("MOCKRYX_TEST_NEMO")
	if python == "" {
		t.Skip("MOCKRYX_TEST_NEMO names no Python; task gateways installs one")
	}
	g, address := newRealGateway(t), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	server := exec.Command(python, "-B", "testdata/nemo/serve.py", port)
	server.Env = []string{
		"HOME=" + t.TempDir(), "NEMO_GUARDRAILS_NO_USAGE_STATS=1", "HF_HUB_OFFLINE=1",
		"OPENAI_API_KEY=placeholder", "MAIN_MODEL_ENGINE=openai", "MAIN_MODEL_BASE_URL=" + g.upstream.URL + "/v1",
	}
	g.start(server, address)
	return g
}

func TestNeMoRefusesInWords(t *testing.T) {
	startNeMo(t).scan("--model", "gpt-4o").exits(1, "Could not be told", `add --refusal "I'm sorry`, "reach the caller in an error")
}
