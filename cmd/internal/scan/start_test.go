package scan

import (
	"maps"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/internal/redact"
)

func TestTheGatewaysWordThatItSkippedAGuardrail(t *testing.T) {
	const log = "\x1b[92m05:00:00 - LiteLLM Proxy:ERROR\x1b[0m: init_guardrails.py:37 - Skipping guardrail 'PII mask': unknown ssn, with sk-of-the-copy\n" +
		`{"message": "Skipping guardrail '\u5bc6': no api_base", "level": "ERROR"}` + "\n" +
		"Skipping guardrail 'another': it is not in the policy\n"
	p := &policy.Policy{Guardrails: map[string]string{"PII mask": "pii-mask", "PII": "pii", "密": "密"}, Copy: &policy.Copy{Key: "sk-of-the-copy"}}
	want := map[string]string{
		"pii-mask": "Skipping guardrail 'PII mask': unknown ssn, with " + redact.Mask,
		"密":        "Skipping guardrail '密': no api_base",
	}
	if got := skippedGuardrails([]byte(log), p); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAGatewayOnEveryInterfaceIsRefused(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("its loopback has one address")
	}
	for host, refused := range map[string]bool{"127.0.0.1": false, "0.0.0.0": true} {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			t.Fatal(err)
		}
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		err = new(Started).await(t.Context(), port, time.Minute)
		if listener.Close(); refused != (err != nil && strings.Contains(err.Error(), "every interface")) {
			t.Errorf("on %s: %v", host, err)
		}
	}
}
