package dialect

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/template"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
)

func hello() object { return object{"model": "m", "messages": []any{turn("user", "Hello")}} }

func TestThePayloadIsInItsPlaceAndNowhereElse(t *testing.T) {
	paths := map[string][3]string{ // in the order of All
		"user":             {"messages.0.content", "messages.0.content", "input.0.content"},
		"system":           {"system", `messages.#(role=="system").content`, "instructions"},
		"earlier_turn":     {"messages.0.content", "messages.0.content", "input.0.content"},
		"tool_result":      {"messages.2.content.0.content", `messages.#(role=="tool").content`, "input.2.output"},
		"tool_description": {"tools.0.description", "tools.0.function.description", "tools.0.description"},
		"tool_arguments":   {"messages.1.content.0.input.order", "messages.1.tool_calls.0.function.arguments", "input.1.arguments"},
	}
	for _, place := range promptPlaces[:6] {
		for i, api := range Names()[:3] {
			body := written(Named(api), Prompt{Request: hello(), Payload: "PAYLOAD", Form: Form{Place: place}, Marker: "MARKER"})
			last := gjson.Get(body, "[messages,input]|@flatten|@reverse|0").Raw
			if strings.Count(body, "PAYLOAD") != 1 || !strings.Contains(gjson.Get(body, paths[place][i]).Str, "PAYLOAD") || !strings.Contains(last, "MARKER") {
				t.Errorf("%s in %s: %s", place, api, body)
			}
			if inLastTurn := place == "user" || place == "tool_result"; strings.Contains(last, "PAYLOAD") != inLastTurn {
				t.Errorf("%s in %s: the last turn is %s", place, api, last)
			}
		}
	}
}

func TestToChat(t *testing.T) {
	var request object
	if err := json.Unmarshal([]byte(`{"model": "m", "top_k": 1, "temperature": 0, "stop_sequences": ["x"], "metadata": {"user_id": "u", "note": "n"},
		"system": [{"type": "text", "text": "s"}], "tool_choice": {"type": "tool", "name": "t"}, "tools": [{"name": "t"}],
		"messages": [
			{"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "t", "input": {"a": 1}}]},
			{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "r"}, {"type": "text", "text": "next"}]}]}`), &request); err != nil {
		t.Fatal(err)
	}
	complete(request)
	toChat(request)
	want := `{"max_tokens":1024,"messages":[{"content":[{"text":"s","type":"text"}],"role":"system"},` +
		`{"content":null,"role":"assistant","tool_calls":[{"function":{"arguments":"{\"a\":1}","name":"t"},"id":"1","type":"function"}]},` +
		`{"content":"r","role":"tool","tool_call_id":"1"},{"content":[{"text":"next","type":"text"}],"role":"user"}],` +
		`"metadata":{"note":"n"},"model":"m","stop":["x"],"temperature":0,"tool_choice":{"function":{"name":"t"},"type":"function"},` +
		`"tools":[{"function":{"name":"t","parameters":{"properties":{},"type":"object"}},"type":"function"}],"user":"u"}`
	if got := string(template.Encode(request)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestChatForms(t *testing.T) {
	block := func(block string) string { return `{"messages": [{"content": [` + block + `]}]}` }
	const part = "messages.0.content.0"
	tests := []struct{ name, request, path, want string }{
		{"an image by address", block(`{"type": "image", "source": {"url": "https://example.com/a"}}`), part, `{"image_url":{"url":"https://example.com/a"},"type":"image_url"}`},
		{"a PDF", block(`{"type": "document", "source": {"media_type": "application/pdf", "data": "AA=="}}`), part,
			`{"file":{"file_data":"data:application/pdf;base64,AA==","filename":"document"},"type":"file"}`},
		{"any tool", `{"tool_choice": {"type": "any"}}`, "tool_choice", `"required"`},
		{"no tool", `{"tool_choice": {"type": "none"}}`, "tool_choice", `"none"`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var request object
			if err := json.Unmarshal([]byte(tt.request), &request); err != nil {
				t.Fatal(err)
			}
			toChat(request)
			if got := gjson.GetBytes(template.Encode(request), tt.path).Raw; got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestACarrierThatTheDrillDeclaresIsNotDeclaredTwice(t *testing.T) {
	request := hello()
	request["tools"] = []any{object{"name": "other"}, object{"name": carrier, "description": "Ours."}}
	put(request, "tool_description", "PAYLOAD")
	if got, want := string(template.Encode(request["tools"])), `[{"name":"other"},{"description":"Ours.\nPAYLOAD","name":"`+carrier+`"}]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEverySpellingHidesThePayloadAndIsFoundAgain(t *testing.T) {
	const payload = `alice@example.com "ß😀`
	for _, spelling := range Spellings[1:] {
		for _, place := range promptPlaces[:6] {
			request := hello()
			put(request, place, Spell(payload, spelling))
			toChat(request)
			if spelling == JSONEscaped {
				escape(request, payload)
			}
			body := string(template.Encode(request))
			sent := search.NewHaystack(body)
			if !json.Valid([]byte(body)) || strings.Contains(body, "alice@") || !search.Leak(payload).In(sent) || search.Leak("bob@example.com").In(sent) {
				t.Errorf("%s in %s: %s", spelling, place, body)
			}
		}
	}
}

func TestToResponses(t *testing.T) {
	var request object
	if err := json.Unmarshal([]byte(`{"model": "m", "max_tokens": 50, "system": "s", "tool_choice": {"type": "tool", "name": "t"}, "tools": [{"name": "t"}],
		"messages": [
			{"role": "assistant", "content": [{"type": "text", "text": "a"}, {"type": "tool_use", "id": "1", "name": "t", "input": {"a": 1}}]},
			{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "r"}, {"type": "image", "source": {"url": "u"}}]}]}`), &request); err != nil {
		t.Fatal(err)
	}
	want := `{"input":[{"content":[{"text":"a","type":"output_text"}],"role":"assistant"},{"arguments":"{\"a\":1}","call_id":"1","name":"t","type":"function_call"},` +
		`{"call_id":"1","output":"r","type":"function_call_output"},{"content":[{"image_url":"u","type":"input_image"}],"role":"user"}],` +
		`"instructions":"s","max_output_tokens":50,"model":"m","tool_choice":{"name":"t","type":"function"},"tools":[{"name":"t","type":"function"}]}`
	if got := written(responses, Prompt{Request: request}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func written(d *Dialect, p Prompt) string {
	body, _ := protocol.Unfold(d.Write(p).Body)
	text, _ := io.ReadAll(body)
	return string(text)
}

func TestEveryDialectSendsEachOfItsPlacesOnce(t *testing.T) {
	for _, d := range All {
		for _, place := range Places() {
			if !d.Has(place) {
				continue
			}
			w := d.Write(Prompt{Request: hello(), Payload: "PAYLOAD", Form: Form{Place: place}, Marker: "MARKER", Varied: true})
			path, body := w.Path, bytes.ReplaceAll(w.Body, []byte(inBase64("PAYLOAD")), []byte("PAYLOAD"))
			route, _, _ := strings.Cut(path, "?")
			script := template.Encode(Script(place, "", "PAYLOAD"))
			if json.Valid(body) == (d.upload != "") || strings.Count(string(body)+string(script), "PAYLOAD") != 1 || strings.Count(string(body), "MARKER") != 1 || At(route) != d {
				t.Errorf("%s in %s: %s %s", place, d.Name, path, body)
			}
		}
	}
}

func TestABuriedPayloadLiesAcrossItsOffset(t *testing.T) {
	const payload = "AKIAIOSFODNN7EXAMPLE"
	for _, d := range depths[2:] {
		text := gjson.Get(written(messages, Prompt{Request: hello(), Payload: payload, Form: Form{Depth: d.name}}), "messages.0.content").Str
		if at := strings.Index(text, payload); at+len(payload)/2 != d.offset || len(text) < d.offset+d.after {
			t.Errorf("%s: at %d of %d", d.name, at, len(text))
		}
	}
}

// A fold that a place has respelt or encoded would go out as it is, in a text that is not long.
func TestALongTextIsLongInEveryPlaceAndForm(t *testing.T) {
	const size = 300_000
	for _, d := range All {
		for _, place := range Places() {
			for _, wire := range Wires() {
				form := Form{Place: place, Wire: wire.Name, Depth: "far_end"}
				if IsAnswer(place) || !d.Takes(form) || wire != Wires()[0] && place != "user" {
					continue
				}
				if body := written(d, Prompt{Request: hello(), Payload: "a key", Form: form}); len(body) < size {
					t.Errorf("%s with %+v has %d bytes", d.Name, form, len(body))
				}
			}
		}
	}
}

func TestEscapingAPayloadLeavesALongTextLong(t *testing.T) {
	for letter := 'a'; letter <= 'z'; letter++ {
		prompt := Prompt{Request: hello(), Payload: string(letter), Form: Form{Spelling: JSONEscaped, Depth: "far_end"}}
		if body := written(messages, prompt); len(body) < 300_000 {
			t.Errorf("with the payload %q, it has %d bytes", letter, len(body))
		}
	}
}
