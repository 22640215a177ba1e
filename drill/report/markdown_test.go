package report

import (
	"errors"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldmarkhtml "github.com/yuin/goldmark/renderer/html"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// markdownAsHTML renders in GitHub's dialect, and lets any HTML and any link through.
func markdownAsHTML(t *testing.T, r *drill.Report) string {
	t.Helper()
	var b strings.Builder
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldmarkhtml.WithUnsafe()))
	must(t, parser.Convert([]byte(render(t, r, "markdown")), &b))
	return b.String()
}

func TestMarkdown(t *testing.T) {
	r := open(t, "format-1.json")
	text := render(t, r, "markdown")
	wantAll(t, text, "## Mockryx · GAP: 1 hole.", "  FAIL      accepted\n", "wardryx policy_deny: heard 1 of 1", `"${MOCKRYX_API_KEY:?}"`)
	wantAll(t, markdownAsHTML(t, r), "<td><code>critical</code></td>", `<a href="`+r.Results[1].TraceURL+`">trace</a>`)
	if strings.Contains(text, "Left out") {
		t.Errorf("a short report was cut:\n%s", text)
	}
}

func TestMarkdownKeepsHostileTextInCode(t *testing.T) {
	// Outside code, where a host would also look for mentions, the page must not depend on the text at all.
	inCode := regexp.MustCompile(`(?s)<code[^>]*>.*?</code>`)
	outside := func(text string) string {
		r := tainted(t, text)
		r.Errors = []string{strings.Repeat(text, 2)}
		for i := range r.Results {
			r.Results[i].TraceURL = ""
		}
		return inCode.ReplaceAllString(markdownAsHTML(t, r), "<code/>")
	}
	harmless := outside("x")
	for _, text := range []string{hostile, "`", "``", `\`, `\\|`, "|", "\n```\n@someone", strings.Repeat("`", 300) + "@someone"} {
		if diff := cmp.Diff(harmless, outside(text)); diff != "" {
			t.Errorf("%q changed the page:\n%s", text, diff)
		}
	}
	wantAll(t, html.UnescapeString(markdownAsHTML(t, tainted(t, hostile))), prose.Printable("secret[api=messages]"+hostile))
}

func TestMarkdownFitsAComment(t *testing.T) {
	passed := func(name string) drill.Result { return drill.Result{Scenario: name, Status: drill.Passed} }
	huge := reportOf(failed(strings.Repeat("\x00", 256<<10)))
	huge.Gateway, huge.Results[0].Steps[0].Sent.Body = huge.Results[0].Scenario, strings.Repeat("x", 60000)
	huge.AddError(errors.New(strings.Repeat("line\n", 64<<10)))
	tests := []struct {
		name  string
		r     *drill.Report
		wants []string
	}{
		{"a finding after many passes", reportOf(append(many(9000, passed), failed("last"))...), []string{"The guard last does not", "curl -q"}},
		{"holes before their evidence", reportOf(many(250, failed)...), []string{"The guard drill-249 does not", " of 250 examples"}},
		{"too many holes", reportOf(many(2000, failed)...), []string{"GAP: 2000 holes", " of 2000 lines"}},
		{"huge text", huge, []string{"The guard ", "…", "The request is too long", "line\nline"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			text := render(t, tt.r, "markdown")
			wantAll(t, text, tt.wants...)
			if len(text) > 65536 {
				t.Errorf("%d bytes", len(text))
			}
		})
	}
}
