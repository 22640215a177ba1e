package report

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// leaks returns a family whose variants share one finding, and each sent a body of its own.
func leaks() *drill.Report {
	r := reportOf()
	r.Gateway = "http://127.0.0.1:4100"
	for _, api := range []string{"chat", "messages", "gemini"} {
		result := failed("secret[api=" + api + "]")
		result.Family, result.Variant = "secret", scenario.Variant{API: api}
		result.Findings[0].Cause, result.Steps[0].Sent.Body = drill.Forwarded, "body for "+api
		result.At.File = "drills.yaml"
		r.Results = append(r.Results, result)
	}
	r.Conclude()
	return r
}

func TestEveryLeakingCellLeadsToItsOwnCommand(t *testing.T) {
	r := leaks()
	page := html.UnescapeString(render(t, r, "html"))
	cells := regexp.MustCompile(`href="#(drill-\d+)">LEAK`).FindAllStringSubmatch(page, -1)
	if len(cells) != len(r.Results) {
		t.Fatalf("%d cells leak", len(cells))
	}
	for i, cell := range cells {
		_, section, _ := strings.Cut(page, `id="`+cell[1]+`"`)
		section, _, _ = strings.Cut(section, "</section>")
		wantAll(t, section, "curl -q", "--data-raw '"+r.Results[i].Steps[0].Sent.Body+"'", "The leak shows at the upstream")
	}
}

func TestNoCurlLineThatCannotRepeatItsFinding(t *testing.T) {
	for why, edit := range map[string]func(*drill.Report){
		"has ended with it": func(r *drill.Report) { r.GatewayGone = true },
		"did not keep the body": func(r *drill.Report) {
			for _, result := range r.Results {
				result.Steps[0].Sent.BodyOmitted = true
			}
		},
		"played a script": func(r *drill.Report) {
			for _, result := range r.Results {
				result.Steps[0].Scripted = true
			}
		},
	} {
		r := leaks()
		edit(r)
		for _, format := range []string{"html", "markdown"} {
			text := html.UnescapeString(render(t, r, format))
			wantAll(t, text, "POST http://127.0.0.1:4100/v1/messages", "mockryx run drills.yaml --gateway http://127.0.0.1:4100 --only 'secret[api=chat]'")
			if strings.Contains(text, "curl -q") {
				t.Errorf("%s offers curl, though: %s", format, why)
			}
		}
	}
}
