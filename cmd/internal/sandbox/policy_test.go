package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustParse(t *testing.T, data []byte) Policy {
	t.Helper()
	p, err := parsePolicy(data)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDeletingABlockIsBreak(t *testing.T) {
	var labels []string
	for _, block := range regexp.MustCompile(`(?ms)^# FAIL-CLOSED (\w+).*?^# END-FAIL-CLOSED`).FindAllStringSubmatch(string(DefaultPolicy), -1) {
		guard := block[1]
		labels = append(labels, guard)
		broken := mustParse(t, DefaultPolicy)
		if err := broken.switchOff(guard); err != nil || cmp.Equal(broken, mustParse(t, DefaultPolicy)) {
			t.Errorf("switchOff(%q) changed nothing; error %v", guard, err)
		}
		deleted := mustParse(t, []byte(strings.Replace(string(DefaultPolicy), block[0], "", 1)))
		if diff := cmp.Diff(broken, deleted); diff != "" {
			t.Errorf("%s: %s", guard, diff)
		}
	}
	if !slices.Equal(labels, Guards()) {
		t.Errorf("blocks = %v, want %v", labels, Guards())
	}
}

func TestEmptyPolicyIsAllOff(t *testing.T) {
	want := policyWithout(t, Guards()...)
	want.Prices, want.Tenants, want.ScannedAgents, want.UpstreamTimeout = nil, nil, nil, defaultUpstreamTimeout
	for _, text := range []string{"", "# nothing\n"} {
		if diff := cmp.Diff(want, mustParse(t, []byte(text))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBadPolicies(t *testing.T) {
	for text, want := range map[string]string{
		"budgte: {}":                          "budgte",
		"outage: {enabled: false}":            "enabled",
		"qryx: {}\nqryx: {}":                  "already defined",
		"qryx: {}\noutage:":                   "line 2: outage is empty",
		"qryx: {}\n---\noutage: {}":           "single YAML document",
		"dlp: {kinds: [aws]}":                 `no kind "aws"`,
		"pii: {}":                             "pii needs kinds",
		"budget: {default_usd: .nan}":         "default_usd",
		"wardryx: {}":                         "hold_above_usd",
		"exports: {}":                         "needs a tool",
		"idryx: {}":                           "exfiltration_after",
		"heraldyx: {}":                        "recipient",
		"prices: {m: {input: -1}}":            "price of m",
		"tenants: {a: {}}":                    "key of its own",
		"tenants: {a: {key: k}, b: {key: k}}": "key of its own",
		"limits: {a: {}}":                     "not in tenants",
		"tenants: {a: {key: k}}\nlimits: {a: {calls: 1}}": "positive per",
		"upstream_timeout: 0s":                            "upstream_timeout",
	} {
		if _, err := parsePolicy([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("parsePolicy(%q) = %v, want an error with %q", text, err, want)
		}
	}
	if err := new(Policy).switchOff("dpl"); err == nil || !strings.Contains(err.Error(), "budget, dlp, pii") {
		t.Errorf("Break = %v, want an error that lists the guards", err)
	}
}
