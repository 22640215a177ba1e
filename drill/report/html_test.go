package report

import (
	"html"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mockryx/internal/prose"
)

func TestHTML(t *testing.T) {
	r := open(t, "format-1.json")
	page := render(t, r, "html")
	wantAll(t, html.UnescapeString(page), "<title>GAP · Mockryx", `href="#drill-2">FAIL</a>`, `id="drill-2"`, "wardryx policy_deny after ",
		`"${MOCKRYX_API_KEY:?}"`, `<a href="`+r.Results[0].TraceURL+`">`, "default-src 'none'", "2 failed, 1 skipped, 1 inconclusive; 1 accepted finding")
	if found := regexp.MustCompile(`<script|<link|src=|url\(|@import|ZgotmplZ`).FindString(page); found != "" {
		t.Errorf("the page holds %q", found)
	}
}

func TestHTMLKeepsHostileTextAsText(t *testing.T) {
	tags := func(text string) []string {
		r := tainted(t, text)
		for i := range r.Results {
			r.Results[i].TraceURL = ""
		}
		return regexp.MustCompile(`<[^>]*>`).FindAllString(render(t, r, "html"), -1)
	}
	if diff := cmp.Diff(tags("x"), tags(hostile)); diff != "" {
		t.Errorf("hostile text changed the markup:\n%s", diff)
	}
	wantAll(t, html.UnescapeString(render(t, tainted(t, hostile), "html")), prose.Printable("secret[api=messages]"+hostile))
}
