package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// startShield starts llm-shield-proxy with tags for masks.
// Its default masks are random, and so is whether it gives some of them back.
func startShield(t *testing.T) *realGateway {
	binary := os.Getenv("MOCKRYX_TEST_SHIELD")
	if binary == "" {
		t.Skip("MOCKRYX_TEST_SHIELD names no binary; task gateways installs one")
	}
	const key = "sk-proxy-placeholder"
	g, address := newRealGateway(t), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	proxy := exec.Command(binary, "--host", "127.0.0.1", "--port", port)
	proxy.Dir = t.TempDir()
	proxy.Env = []string{
		"HOME=" + proxy.Dir, "ANONYMOUS_USAGE_TRACKING=false", "ENABLE_EXT_PROC=false", "LOG_LEVEL=WARNING",
		"UPSTREAM_BASE_URL=" + g.upstream.URL, "UPSTREAM_API_KEY=placeholder", "VALID_VIRTUAL_KEYS=" + key,
		"ENABLE_SYNTHETIC_SWAPPING=false", "SHIELD_DEFAULT_MASKING_MODE=STRUCTURAL_TAG",
	}
	g.env = append(os.Environ(), "MOCKRYX_API_KEY="+key)
	g.start(proxy, address)
	return g
}
