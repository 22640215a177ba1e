package config

import (
	"net/url"
	"regexp"
	"strings"
)

// runIDPlaceholder finds the run id's place in trace_url: ${{ run_id }}, or with fewer braces.
var runIDPlaceholder = regexp.MustCompile(`\$?\{\{? *run_id *\}\}?`)

// traceIDPlaceholder is its like for the trace id of an agent step.
var traceIDPlaceholder = regexp.MustCompile(`\$?\{\{? *trace_id *\}\}?`)

// TraceLink fills in trace_url. It is empty if that asks for an id which is.
func (s *Settings) TraceLink(runID, traceID string) string {
	if traceID == "" && traceIDPlaceholder.MatchString(s.TraceURL) {
		return ""
	}
	link := traceIDPlaceholder.ReplaceAllLiteralString(s.TraceURL, traceID)
	return runIDPlaceholder.ReplaceAllLiteralString(link, strings.ReplaceAll(url.QueryEscape(runID), "+", "%20"))
}
