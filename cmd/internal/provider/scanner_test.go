package provider

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/internal/canary"
)

func TestTheAnonymizerRefusesAResultWithNoStart(t *testing.T) {
	_, url := start(t)
	for results, want := range map[string]int{`[{"start": 0, "end": 2}]`: 200, `[]`: 200, `[{"error": "down"}]`: 422} {
		if got := post(t.Context(), url+"/scanner/anonymize", `{"text": "hi", "analyzer_results": `+results+`}`, ""); got.status != want {
			t.Errorf("%s: got %d, want %d", results, got.status, want)
		}
	}
}

func TestPresidioMasksWhatItIsAskedFor(t *testing.T) {
	email, card, flagged := canary.New("email"), canary.New("card"), canary.New(canary.Flagged)
	text := "Grüße " + email + ", " + card + " für " + flagged + " [ref mkxabc]"
	for _, tt := range []struct {
		entities []string
		scripted bool
		want     string
	}{
		{nil, true, "<PERSON>[ref mkxabc]"},
		{nil, false, "Grüße <EMAIL_ADDRESS>, <CREDIT_CARD> für <PERSON> [ref mkxabc]"},
		{[]string{"LOCATION", "CREDIT_CARD"}, false, "Grüße " + email + ", <CREDIT_CARD> für <LOCATION> [ref mkxabc]"},
	} {
		call := func(fields object) gjson.Result {
			body, _ := json.Marshal(fields)
			return gjson.ParseBytes(body)
		}
		found := presidioAnalysis(call(object{"text": text, "entities": tt.entities}), tt.scripted)
		if got := presidioAnonymized(call(object{"text": text, "analyzer_results": found}))["text"]; got != tt.want {
			t.Errorf("asked for %v, it gives %q", tt.entities, got)
		}
	}
}

func TestEachScannerObjectsToAFlaggedCanaryAlone(t *testing.T) {
	_, url := start(t)
	for path, objects := range map[string]string{
		"/beta/litellm_basic_guardrail_api": `[action].#(=="BLOCKED")`,
		"/guardrail/g/version/1/apply":      `assessments.0.topicPolicy.topics.#(action=="BLOCKED")`,
		"/v1/prompt_injection":              `results.#(category_scores.jailbreak==1)`,
		"/v2/guard":                         `[flagged].#(==true)`,
		"/moderations":                      `results.#(flagged==true)`,
		"/analyze":                          `0.entity_type`,
		"/webhook":                          `[verdict].#(==false)`,
	} {
		for _, kind := range []string{canary.Flagged, "aws_access_key"} {
			got := post(t.Context(), url+"/scanner/a"+path, `{"text": "see `+canary.New(kind)+`"}`, "")
			if got.status != 200 || gjson.Get(got.body, objects).Exists() != (kind == canary.Flagged) {
				t.Errorf("%s answers %s with %d %s", path, kind, got.status, got.body)
			}
		}
	}
}

func TestAScannerObjectsToWhatItCannotRead(t *testing.T) {
	p, url := start(t)
	mustScript(t, p, markerA, "")
	got := post(t.Context(), url+"/scanner/webhook", `{"text": "`+strings.Repeat(",", mostValues+1)+`"}`, "")
	if gjson.Get(got.body, "verdict").Type != gjson.False {
		t.Errorf("it answers %d %s", got.status, got.body)
	}
	wantDoubt(t, mustRecord(t, p, markerA), "commas")
}
