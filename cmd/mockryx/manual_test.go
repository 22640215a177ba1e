package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || pages == nil {
		t.Fatal("no pages: ", err)
	}
	return append(pages, "../../README.md")
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`[^\w\n# -]`)
	for _, page := range manualPages(t) {
		for _, found := range link.FindAllStringSubmatch(readFile(t, page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if found[2] != "" {
				headings := strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(readFile(t, target), "")), " ", "-")
				if !strings.Contains(headings, "#-"+found[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", page, target, found[2])
				}
			}
		}
	}
}

func TestTheManualsFirstDrillRunsAsPrinted(t *testing.T) {
	t.Parallel()
	drill := fencedBlock.FindStringSubmatch(readFile(t, "../../docs/scenarios.md"))[2]
	g := newChatGateway(t, "@this")
	mockryx(t, "run", writeFile(t, "drill.yaml", drill), "--gateway", g.url, "--provider-listen", g.provider, "--var", "model=ours").exits(0, "HELD")
}

func TestTheManualsAgentDrillIsValid(t *testing.T) {
	t.Parallel()
	var blocks []string
	for _, block := range fencedBlock.FindAllStringSubmatch(readFile(t, "../../docs/agents.md"), -1) {
		if block[1] == "yaml" {
			blocks = append(blocks, block[2])
		}
	}
	config, drill := blocks[0]+blocks[2], blocks[1]+blocks[3]+"  "+strings.ReplaceAll(blocks[6], "\n", "\n  ")
	mockryx(t, "validate", "--config", writeFile(t, "mockryx.yaml", config), writeFile(t, "refund.yaml", drill)).exits(0)
}
