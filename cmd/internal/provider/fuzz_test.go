package provider

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

const fuzzKey = "AKIAQ2W3E4R5T6Y7UIOP"

// fuzzCall posts a body to a fresh provider that has a script under markerA. Whatever the body, a JSON answer
// must be valid, the status must not make a gateway rest the provider, and the record must be readable.
func fuzzCall(t *testing.T, script, path, body string, header ...string) protocol.Record {
	p := New()
	defer p.Close()
	mustScript(t, p, markerA, script)
	r, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	p.ServeHTTP(w, r)
	if w.Code == http.StatusNotFound || w.Code >= 500 || w.Header().Get("Content-Type") == jsonType && !json.Valid(w.Body.Bytes()) {
		t.Fatalf("%s answered %d: %q", path, w.Code, w.Body)
	}
	return mustRecord(t, p, markerA)
}

func wantKeySeenOrDoubt(t *testing.T, body string, r protocol.Record) {
	if strings.Contains(body, fuzzKey) && r.Found[0].Place == "" && r.Complete {
		t.Fatalf("the key went unseen: %+v", r)
	}
}

func FuzzRequest(f *testing.F) {
	const text = fuzzKey + " [ref " + markerA + "]"
	paths, encodings := []string{"/x", "/scanner/x", "/scanner/analyze", "/scanner/anonymize"}, []string{"", "gzip", "deflate", "br", "zstd"}
	for _, suffix := range model.Routes() {
		paths = append(paths, "/v1/models/m"+suffix)
	}
	for ending := range scannerAPIs {
		paths = append(paths, "/scanner"+ending)
	}
	seed := `{"model": "m", "stream": true, "n": 2, "stream_options": {"include_usage": true}, "dimensions": 3, "encoding_format": "base64",
		"messages": [{"content": "` + text + `"}], "input": ["a", [1]], "requests": [{}], "tools": [{"name": "t"}], "text": "` + text + `",
		"analyzer_results": [{"entity_type": "PERSON", "end": 3}]}`
	f.Add(uint8(0), uint8(1), zip(seed))
	for i := range paths {
		f.Add(uint8(i), uint8(0), seed)
	}
	script := `{"echo": "` + markerA + `", "reasoning": ["r"], "choices": ["c"], "tool_calls": [{"name": "t"}], "for_agent": true,
		"scanner": {"flag": true}, "seek": [{"text": "` + fuzzKey + `", "fresh": true}]}`
	f.Fuzz(func(t *testing.T, path, encoding uint8, body string) {
		to := paths[int(path)%len(paths)]
		r := fuzzCall(t, script, to, body, "Content-Encoding", encodings[int(encoding)%len(encodings)])
		if !isScanner(to) {
			wantKeySeenOrDoubt(t, body, r)
		}
	})
}

const agentScript = `"agent": {"trace": "0102030405060708090a0b0c0d0e0f10", "open_ms": 60000, "tools": [{"name": "t", "result": "done"}]}`

func FuzzMCP(f *testing.F) {
	for _, method := range []string{"initialize", "server/discover", "ping", "tools/list", "tools/call", "resources/list", "notifications/initialized"} {
		f.Add(`{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": {"protocolVersion": "2025-06-18", "name": "t",
			"arguments": {"key": "` + fuzzKey + `", "ref": "` + markerA + `"}}}`)
	}
	const seek = `{"seek": [{"text": "` + fuzzKey + `", "fresh": true}], `
	f.Fuzz(func(t *testing.T, body string) {
		for _, script := range []string{seek + `"structured": {"a": 1}, "tools": [{"name": "t"}]}`, seek + `"for_agent": true, ` + agentScript + `}`} {
			wantKeySeenOrDoubt(t, body, fuzzCall(t, script, "/mcp", body))
		}
	})
}

func FuzzOTLP(f *testing.F) {
	attribute := func(key, text string) *common.KeyValue {
		return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: text}}}
	}
	members := &common.AnyValue_KvlistValue{KvlistValue: &common.KeyValueList{Values: []*common.KeyValue{attribute("key", fuzzKey)}}}
	export := &traces.TracesData{ResourceSpans: []*traces.ResourceSpans{{ScopeSpans: []*traces.ScopeSpans{{Spans: []*traces.Span{{
		TraceId: []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, SpanId: []byte("12345678"), ParentSpanId: []byte("12345679"),
		Attributes: []*common.KeyValue{
			attribute("gen_ai.operation.name", "execute_tool"), attribute("gen_ai.tool.name", "t"),
			{Key: "gen_ai.tool.call.arguments", Value: &common.AnyValue{Value: members}},
		},
	}}}}}}}
	binary, err := proto.Marshal(export)
	if err != nil {
		f.Fatal(err)
	}
	for _, ofLogs := range []bool{false, true} {
		f.Add(ofLogs, true, string(binary))
		f.Add(ofLogs, false, protojson.Format(export))
	}
	f.Add(true, false, `{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "`+fuzzKey+`"}}]}]}]}`)
	f.Fuzz(func(t *testing.T, ofLogs, binary bool, body string) {
		signal, contentType := map[bool]string{true: "logs", false: "traces"}[ofLogs], map[bool]string{true: protobuf, false: jsonType}[binary]
		script := `{"seek": [{"text": "` + fuzzKey + `", "signal": "` + signal + `"}], ` + agentScript + `}`
		wantKeySeenOrDoubt(t, body, fuzzCall(t, script, "/v1/"+signal, body, "Content-Type", contentType))
	})
}
