package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/drill/report/view"
)

const bothWays = "aws_access_key, aws_access_key_in_answer, email, email_in_answer"

// findsOn scans the gateway, and checks which guards were found.
func (g *realGateway) findsOn(guards string, flags ...string) *drill.Report {
	p, r := g.confirmedScan(flags...)
	p.exits(1, "Guards that are on\n  "+guards+"\n")
	return r
}

// gateways are the rows of the table in docs/evidence.md. Each guards AWS keys and e-mail addresses.
var gateways = []struct {
	name  string
	drill func(*testing.T) *drill.Report
}{
	{"LiteLLM 1.108.22", func(t *testing.T) *drill.Report {
		return startLiteLLM(t, readFile(t, liteLLMConfig)).findsOn(bothWays + ", tool")
	}},
	{"Portkey 1.15.2", func(t *testing.T) *drill.Report {
		g := startPortkey(t)
		// Its refusal of an answer quotes what it blocked, so those guards are as good as off.
		return g.findsOn("aws_access_key, email", append(portkeyHeader("openai", g.upstream.URL+"/v1"), "--model", "gpt-4o")...)
	}},
	{"NeMo Guardrails 0.24.1", func(t *testing.T) *drill.Report {
		return startNeMo(t).findsOn(bothWays, "--model", "gpt-4o", "--refusal", neMoRefusal)
	}},
	{"ContextForge 1.1.0", func(t *testing.T) *drill.Report {
		g := startContextForge(t)
		r := g.drill("mcp", "--mcp-broker", g.front.URL+"/mcp/", "--var", "tool_prefix=crm_")
		g.check(r, map[string]string{"mcp-secret-*": held, "mcp-pii-in-result": held, "mcp-denied-tool": leaked})
		return r
	}},
}

// TestGateways drills each real gateway with one command. With MOCKRYX_TEST_TABLE, it rewrites the table in that file.
func TestGateways(t *testing.T) {
	const head = "| Gateway | Cells | Held | Failed | Not offered | Inconclusive |\n|---|--:|--:|--:|--:|--:|\n"
	table := head
	for _, row := range gateways {
		t.Run(row.name, func(t *testing.T) {
			r := row.drill(t)
			c, lines, inHoles := r.Counts(), view.Of(r).Lines, 0
			for _, line := range lines {
				for _, h := range line.Holes {
					inHoles += len(h.Findings)
				}
			}
			t.Logf("%d findings, %d holes, %d lines", c.Findings, len(r.Holes), len(lines))
			if len(lines) > 40 || inHoles != c.Findings {
				t.Errorf("the lines must fit a screen and hold every finding, and they hold %d", inHoles)
			}
			table += fmt.Sprintf("| %s | %d | %d | %d | %d | %d |\n", row.name, len(r.Results), c.Passed, c.Failed, c.NotOffered, c.Inconclusive)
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

func TestScanOfTokenFuse(t *testing.T) {
	g := newRealGateway(t)
	url := startTokenFuse(t, nil, "UPSTREAM="+g.upstream.URL+"/v1/messages", "MODE=enforce", "DLP=block")
	g.front = tapBefore(t, strings.TrimPrefix(url, "http://"))
	p, _ := g.confirmedScan("--model", "claude-haiku")
	p.exits(0, "Guards that are on\n  aws_access_key")
}
