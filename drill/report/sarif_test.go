package report

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/drill"
)

func wantSARIF(t *testing.T, r *drill.Report, wants map[string]string) {
	t.Helper()
	text := render(t, r, "sarif")
	for path, want := range wants {
		if got := gjson.Get(text, "runs.0."+path+"|@ugly").Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

// inFolderWith runs the rest of a test where some files exist.
func inFolderWith(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for _, file := range files {
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, nil, 0o600))
	}
}

func TestSARIF(t *testing.T) {
	r := open(t, "format-1.json")
	r.Holes[0].Baseline = drill.HoleKnown
	inFolderWith(t, "drills.yaml")
	wantSARIF(t, r, map[string]string{
		"tool.driver.rules.#.id":                                `["secret/critical","inconclusive-drill"]`,
		"results.#.ruleId":                                      `["secret/critical","inconclusive-drill"]`,
		"results.0.[level,baselineState]":                       `["error","unchanged"]`,
		"results.1.level":                                       `"warning"`,
		"tool.driver.rules.1.properties":                        `{"tags":["inconclusive"]}`,
		"results.0.locations.0.physicalLocation.region":         `{"startLine":12,"startColumn":5,"endLine":12,"endColumn":6}`,
		"results.0.partialFingerprints.primaryLocationLineHash": `"` + r.Holes[0].ID + `"`,
		"invocations.0.[executionSuccessful,exitCode]":          `[true,1]`,
		"invocations.0.toolExecutionNotifications.#.level":      `["error","warning","note","note"]`,
	})
}

func TestSARIFPlacesADrillWithoutAFileAtItself(t *testing.T) {
	inFolderWith(t)
	var text strings.Builder
	must(t, RenderAt(&text, reportOf(failed("secret")), "sarif", "out.sarif"))
	wantAll(t, text.String(), `"uri": "out.sarif"`)
}

func TestSARIFOfAnAcceptedGapOpensNoAlert(t *testing.T) {
	r := open(t, "format-1.json")
	r.Holes, r.Results = nil, r.Results[2:5] // accepted, skipped and inconclusive
	r.Conclude()
	wantSARIF(t, r, map[string]string{"results": "[]", "invocations.0.[executionSuccessful,exitCode]": `[false,2]`})
	note := gjson.Get(render(t, r, "sarif"), "runs.0.invocations.0.toolExecutionNotifications.0.message.text").Str
	wantAll(t, note, "secret[api=chat]", "accepted  until 2027-03-31: the chat filter is being rolled out")
}

func TestSARIFOfALoadError(t *testing.T) {
	r := reportOf()
	r.AddError(errors.New("no such folder"))
	wantSARIF(t, r, map[string]string{
		"results": "[]", "tool.driver.rules": "[]",
		"invocations": `[{"executionSuccessful":false,"exitCode":2,"toolExecutionNotifications":[{"level":"error","message":{"text":"Errors: no such folder"}}]}]`,
	})
}

func TestSARIFAddressesFiles(t *testing.T) {
	inFolderWith(t, "drills/a.yaml", "a b#1?%é.yaml", "dlp:v2.yaml")
	inside, err := filepath.Abs("drills/a.yaml")
	must(t, err)
	for file, want := range map[string]string{
		"./drills//a.yaml": "drills/a.yaml", inside: "drills/a.yaml", "a b#1?%é.yaml": "a%20b%231%3F%25%C3%A9.yaml", "dlp:v2.yaml": "./dlp:v2.yaml",
	} {
		result := failed("secret")
		result.Findings[0].At.File = file
		wantSARIF(t, reportOf(result), map[string]string{"results.0.locations.0.physicalLocation.artifactLocation.uri": `"` + want + `"`})
	}
}

func TestSARIFMessagesHoldNoLinkOrPlaceholder(t *testing.T) {
	message := gjson.Get(render(t, tainted(t, hostile), "sarif"), "runs.0.results.0.message.text").Str
	wantAll(t, message, "<script>", " {{0}} ")
	if strings.Contains(message, "](") {
		t.Errorf("a link in %s", message)
	}
}
