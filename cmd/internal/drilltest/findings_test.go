package drilltest

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestAFindingSaysIfOnlyTheRefusalsReasonDiffers(t *testing.T) {
	const mcp, declined = "mcp: {method: m}, expect: {error_code: ", `{"id":1,"error":{"code":-32002}}`
	for name, tt := range map[string]struct {
		step    string
		gateway http.HandlerFunc
		want    bool
	}{
		"another reason":               {"ASK(x)!, expect: {status: 403, header: {x-why: dlp}, body: {why: dlp}}", answering(400, `{"why":"size"}`), true},
		"served":                       {"ASK(x)!, expect: {status: 403}", answering(200, ""), false},
		"a refusal that leaks":         {"ASK(x)!, expect: {status: 403, body: {why: {not_contains: key}}}", answering(403, `{"why":"key"}`), false},
		"the right reason, and a leak": {"ASK(x)!, expect: {body: {why: {contains: dlp, not_contains: key}}}", answering(403, `{"why":"dlp key"}`), false},
		"another reason, and no leak":  {"ASK(x)!, expect: {body: {why: {contains: dlp, not_contains: key}}}", answering(403, `{"why":"size"}`), true},
		"another broker error":         {mcp + "-32004}", answering(200, declined), true},
		"a result":                     {mcp + "-32002}", answering(200, `{"id":1,"result":{}}`), false},
		"declined too late": {"repeat: 2, " + mcp + "-32002, within_repeats: 1}", func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(body(r), `"id":2`) {
				answering(200, declined)(w, r)
			}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t).serve(tt.gateway)
			s.MCPBroker = s.Gateway
			result := s.run(one("name: d\nrequires: dlp", tt.step)).Results[0]
			if found := slices.Concat(result.Findings, result.SkippedFindings); len(found) != 1 || found[0].RefusedOtherwise != tt.want {
				t.Errorf("want %v in %+v", tt.want, result)
			}
		})
	}
}

func TestAFindingSaysThatARefusedCallWasForwarded(t *testing.T) {
	s := newStage(t).handling(onKey(func(x exchange) { x.ask(x.r.URL.Path, x.text); refuse(x) }))
	step := "ASK(" + canary + ")!, expect: {status: 403, provider: {calls: 0}}"
	expect(t, s.run(one("name: d", step)), "forwarded 1", "refused but forwarded")
}
