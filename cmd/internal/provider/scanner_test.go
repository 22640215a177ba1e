package provider

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestTheAnonymizerRefusesAResultWithNoStart(t *testing.T) {
	_, url := start(t)
	for results, want := range map[string]int{`[{"start": 0, "end": 2}]`: 200, `[]`: 200, `[{"error": "down"}]`: 422} {
		if got := post(t.Context(), url+"/scanner/anonymize", `{"text": "hi", "analyzer_results": `+results+`}`, ""); got.status != want {
			t.Errorf("%s: got %d, want %d", results, got.status, want)
		}
	}
}

func TestPresidioMasksAllButTheMarker(t *testing.T) {
	const text = `"text": "Grüße, parcel\n[ref mkxabc]"`
	found := presidioAnalysis(gjson.Parse("{"+text+"}"), true).([]object)[0]
	if found["end"] != 14 {
		t.Fatalf("the analyzer found %v", found)
	}
	masked := presidioAnonymized(gjson.Parse(`{`+text+`, "analyzer_results": [{"entity_type": "PERSON", "start": 0, "end": 14}]}`), true).(object)
	if masked["text"] != "<PERSON>[ref mkxabc]" {
		t.Errorf("the anonymizer gave %v", masked)
	}
}
