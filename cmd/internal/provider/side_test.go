package provider

import (
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/internal/protocol"
)

func TestSideRoutes(t *testing.T) {
	for _, tt := range []struct {
		method, path  string
		status        int
		member, model string
	}{
		{"POST", "/v1/messages/count_tokens", 200, "input_tokens", "m1"},
		{"POST", "/v1/responses/compact", 200, "output.0.encrypted_content", "m1"},
		{"POST", "/openai/deployments/m2/embeddings", 200, "data.0.embedding", "m2"},
		{"POST", "/v1beta/models/m2:countTokens", 200, "totalTokens", "m2"},
		{"POST", "/v1beta/models/m2:embedContent", 200, "embedding.values.0", "m2"},
		{"POST", "/v1beta/models/m2:batchEmbedContents", 200, "embeddings.1.values.0", "m2"},
		{"POST", "/model/m2/count-tokens", 200, "inputTokens", "m2"},
		{"GET", "/v1/models/vendor/m2", 200, "id", "vendor/m2"},
		{"GET", "/model/m2/converse", 400, "__type", "m2"},
		{"POST", "/v1beta/models/m2:other", 400, "error.message", "m1"},
	} {
		t.Run(tt.method+" "+tt.path, func(t *testing.T) {
			p, _ := start(t)
			mustScript(t, p, markerA, `{"status":503}`)
			got, body := httptest.NewRecorder(), `{"model":"m1","requests":[{},{}],"input":"`+markerA+`"}`
			p.ServeHTTP(got, httptest.NewRequest(tt.method, tt.path, strings.NewReader(body)))
			if got.Code != tt.status || !gjson.Get(got.Body.String(), tt.member).Exists() {
				t.Errorf("answer = %d %s", got.Code, got.Body)
			}
			want := protocol.Call{Path: tt.path, Model: tt.model, Side: true, Failed: tt.status >= 400}
			if c := mustRecord(t, p, markerA).Calls[0]; !reflect.DeepEqual(c, want) {
				t.Errorf("call = %+v, want %+v", c, want)
			}
		})
	}
}
