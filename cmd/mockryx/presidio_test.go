package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const presidioConfig = "testdata/presidio/config.yaml"

func startLiteLLMWithPresidio(t *testing.T) *realGateway {
	python := os.Getenv("MOCKRYX_TEST_PRESIDIO")
	if python == "" {
		t.Skip("MOCKRYX_TEST_PRESIDIO names no Python; task gateways installs one")
	}
	g, address := newRealGateway(t), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	g.launch(exec.Command(python, "-B", "testdata/presidio/serve.py", port), address)
	t.Setenv("PRESIDIO_URL", "http://"+address)
	return g.startLiteLLM(readFile(t, presidioConfig))
}
