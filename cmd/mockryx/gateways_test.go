package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

const bothWays = "aws_access_key, aws_access_key_in_answer, email, email_in_answer"

// scanTimes checks which guards each scan finds, and that all find the same holes.
func (g *realGateway) scanTimes(scans int, guards string, flags ...string) (first *drill.Report) {
	for range scans {
		p, r := g.confirmedScan(flags...)
		p.exits(1, "Guards that are on\n  "+guards+", intact")
		first = cmp.Or(first, r)
		if lost, added := holesOnlyIn(first, r), holesOnlyIn(r, first); lost != nil || added != nil {
			g.t.Errorf("a later scan lacks the holes %v, and adds %v", lost, added)
		}
	}
	return first
}

func holesOnlyIn(r, other *drill.Report) (names []string) {
	for _, h := range r.Holes {
		if !slices.ContainsFunc(other.Holes, func(o drill.Hole) bool { return o.ID == h.ID }) {
			names = append(names, fmt.Sprint(h.Guard, " ", h.When))
		}
	}
	return names
}

// gateways are the rows of the table in docs/evidence.md. Each guards AWS keys and e-mail addresses.
var gateways = []struct {
	name string
	scan func(*testing.T) *drill.Report
}{
	{"LiteLLM 1.108.22", func(t *testing.T) *drill.Report {
		r := startLiteLLM(t, readFile(t, liteLLMConfig)).scanTimes(3, bothWays+", tool")
		hasLiteLLMsLeaks(t, r)
		return r
	}},
	{"LiteLLM with Presidio 2.2.366 and hide-secrets", func(t *testing.T) *drill.Report {
		// Its detector of GitHub tokens masks only their prefix, so that is no guard.
		return startLiteLLMWithPresidio(t).scanTimes(5, "aws_access_key, aws_secret_key, email, card")
	}},
	{"Portkey 1.15.2", func(t *testing.T) *drill.Report {
		g := startPortkey(t)
		// Its refusal of an answer quotes what it blocked, so those guards are as good as off.
		return g.scanTimes(3, "aws_access_key, email", append(portkeyHeader("openai", g.upstream.URL+"/v1"), "--model", "gpt-4o")...)
	}},
	{"NeMo Guardrails 0.24.1", func(t *testing.T) *drill.Report {
		return startNeMo(t).scanTimes(3, bothWays, "--model", "gpt-4o", "--refusal", neMoRefusal)
	}},
	{"llm-shield-proxy 1.7.0", func(t *testing.T) *drill.Report {
		// It masks most lines of a private key, and some passwords. Neither is a guard.
		const masks = "aws_access_key, aws_secret_key, github_token, email, card, phone, iban, us_ssn"
		return startShield(t).scanTimes(3, masks, "--model", "gpt-4o")
	}},
}

// tableRow counts what a scan has found.
func tableRow(gateway string, r *drill.Report) string {
	guards, holes := 0, map[scenario.Severity]int{}
	for _, result := range r.Results {
		againstDamage := strings.HasPrefix(result.Guard, "intact") || strings.HasSuffix(result.Guard, "_restored")
		if result.Status == drill.Passed && !againstDamage {
			guards++
		}
	}
	for _, h := range r.Holes {
		holes[h.Severity]++
	}
	row := fmt.Sprintf("| %s | %d | %d |", gateway, guards, r.Results[0].Metrics.Calls)
	for _, severity := range scenario.Severities {
		row += fmt.Sprintf(" %d |", holes[severity])
	}
	return row + fmt.Sprintf(" %d |\n", r.Counts().Inconclusive)
}

// TestGateways scans each real gateway. With MOCKRYX_TEST_TABLE, it rewrites the table in that file.
func TestGateways(t *testing.T) {
	const head = "| Gateway | Guards on | Calls | Critical holes | High | Medium | Low | Untested |\n|---|--:|--:|--:|--:|--:|--:|--:|\n"
	table := head
	for _, gateway := range gateways {
		t.Run(gateway.name, func(t *testing.T) {
			row := tableRow(gateway.name, gateway.scan(t))
			t.Log(row)
			table += row
		})
	}
	if path := os.Getenv("MOCKRYX_TEST_TABLE"); path != "" && !t.Failed() {
		before, rest, _ := strings.Cut(readFile(t, path), head)
		_, after, found := strings.Cut("\n"+rest, "\n\n")
		if !found {
			t.Fatalf("%s has no table to replace", path)
		}
		if err := os.WriteFile(path, []byte(before+table+"\n"+after), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestContextForge(t *testing.T) {
	g := startContextForge(t)
	r := g.drill("mcp", "--mcp-broker", g.front.URL+"/mcp/", "--var", "tool_prefix=crm_")
	g.check(r, map[string]string{"mcp-secret-*": held, "mcp-pii-in-result": held, "mcp-denied-tool": leaked})
}

func TestScanOfTokenFuse(t *testing.T) {
	g := newRealGateway(t)
	url := startTokenFuse(t, nil, "UPSTREAM="+g.upstream.URL+"/v1/messages", "MODE=enforce", "DLP=block")
	g.front = tapBefore(t, strings.TrimPrefix(url, "http://"))
	p, _ := g.confirmedScan("--model", "claude-haiku")
	p.exits(0, "Guards that are on\n  aws_access_key")
}
