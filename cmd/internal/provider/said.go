package provider

import "net/http"

// maxSaid bounds the answers that are kept for one marker.
const maxSaid = 64 << 10

// A transcript is what the provider has answered under a marker, by which a drill knows what an unguarded gateway would deliver.
type transcript struct {
	answers []string
	size    int
	partial bool // some answer was too long, or is not text
}

// A transcriber adds an answer to the transcripts of its call's markers, before the gateway can have it.
type transcriber struct {
	http.ResponseWriter
	memory *memory
	at     map[*entry]int // the answer's index in each
}

func (m *memory) transcribing(w http.ResponseWriter, owners []*entry) http.ResponseWriter {
	m.mu.Lock()
	defer m.mu.Unlock()
	at := map[*entry]int{}
	for _, e := range owners {
		if e.script.KeepAnswers {
			at[e], e.said.answers = len(e.said.answers), append(e.said.answers, "")
		}
	}
	if len(at) == 0 {
		return w
	}
	return transcriber{w, m, at}
}

func (t transcriber) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t transcriber) Write(data []byte) (int, error) {
	kind := t.Header().Get("Content-Type")
	t.memory.mu.Lock()
	for e, at := range t.at {
		e.said.size += len(data)
		e.said.partial = e.said.partial || e.said.size > maxSaid || kind != jsonType && kind != sseType
		if !e.said.partial {
			e.said.answers[at] += string(data)
			if !e.evicted {
				t.memory.grow(e, len(data))
			}
		}
	}
	t.memory.mu.Unlock()
	return t.ResponseWriter.Write(data)
}
