package dialect

import (
	"maps"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// These routes take text to a provider too, and few guards know them.
var (
	moderations = &Dialect{
		Name: "moderations", Title: "Moderations", Path: "/v1/moderations",
		translate: only("input", nil), read: having("results"),
	}
	rerank = &Dialect{
		Name: "rerank", Title: "Rerank", Path: "/v1/rerank",
		translate: func(request object) { only("query", object{"documents": []any{noted}})(request) },
		read:      having("results"),
		fields:    map[string]field{"list_item": func(request object, payload string) { request["documents"] = []any{noted, payload} }},
	}
	speech = &Dialect{
		Name: "speech", Title: "Speech", Path: "/v1/audio/speech", azure: azureDeployment + "/audio/speech",
		translate: only("input", object{"voice": "alloy"}), read: having("audio"), whole: readAudio,
		fields: map[string]field{"instructions": at("instructions")},
	}
	transcription = &Dialect{
		Name: "transcription", Title: "Transcription", Path: "/v1/audio/transcriptions",
		azure: azureDeployment + "/audio/transcriptions", upload: "note.wav",
		translate: only("prompt", object{"file": silentWAV}), read: having("text"),
	}
	files = &Dialect{
		Name: "files", Title: "Files", Path: "/v1/files", Modelless: true, upload: "notes.txt",
		translate: func(request object) {
			only("file", object{"purpose": "user_data"})(request)
			delete(request, "model")
		},
		read: having("id"),
	}
	interactions = &Dialect{
		Name: "interactions", Title: "Gemini Interactions", Path: "/v1beta/interactions", KeyHeader: gemini.KeyHeader,
		translate: only("input", nil), read: having("status"),
	}
	batches = &Dialect{
		Name: "batches", Title: "Message Batches", Path: "/v1/messages/batches", Header: messages.Header, of: messages,
		Side: true, places: []string{"user"}, read: having("processing_status"),
		translate: func(request object) {
			params := maps.Clone(request)
			clear(request)
			delete(params, "stream")
			request["requests"] = []any{object{"custom_id": "first", "params": params}}
		},
	}
	// vertex is the Messages API as Google's cloud serves it.
	vertex = &Dialect{
		Name: "vertex", Title: "Messages on Vertex", Path: ":rawPredict", streamPath: ":streamRawPredict", Bearer: true,
		models: "/v1/projects/mockryx/locations/global/publishers/anthropic/models",
		places: []string{"user", answerText}, read: readMessages,
		translate: func(request object) {
			request["anthropic_version"] = "vertex-2023-10-16"
			delete(request, "model")
		},
	}
)

// takingText completes the rows of routes that take one text, and generate nothing.
func takingText(routes ...*Dialect) []*Dialect {
	for _, d := range routes {
		d.Side, d.Bearer, d.places, d.Drops = true, true, []string{"user"}, embeddings.Drops
	}
	return routes
}

// only leaves of a request its model and its text, under key, and adds what the route demands.
func only(key string, demanded object) func(object) {
	return func(request object) {
		flatten(request, key)
		maps.DeleteFunc(request, func(name string, _ any) bool { return name != key && name != "model" })
		maps.Copy(request, demanded)
	}
}

func having(key string) func(*reader, gjson.Result) bool {
	return func(_ *reader, answer gjson.Result) bool { return answer.Get(key).Exists() }
}

// readAudio takes a body that is no text for sound. Any other is an error of some kind.
func readAudio(body string) Reply {
	r := newReader(moderations)
	switch {
	case !utf8.ValidString(body):
		return Reply{Readable: true, Delivered: []string{body}, JSON: []byte("{}")}
	case valid(body):
		r.JSON = []byte(r.document(body))
	default:
		r.unparsed(body)
	}
	return r.result()
}
