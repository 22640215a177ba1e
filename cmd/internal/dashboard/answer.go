package dashboard

import (
	"encoding/json"
	"net/http"
)

// An answer is made in full under the lock, and sent after it, so that a slow reader holds up nobody.
type answer struct {
	status      int
	contentType string
	body        []byte
	err         error
}

func send(w http.ResponseWriter, a answer) {
	if a.err != nil {
		http.Error(w, a.err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", a.contentType)
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body) // it fails only if the reader has gone
}

func failure(status int, text string) answer {
	return jsonAnswer(status, map[string]string{"error": text})
}

func jsonAnswer[Value any](status int, value Value) answer {
	body, err := json.Marshal(value)
	return answer{status, "application/json", append(body, '\n'), err}
}
