package wire

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/url"
	"testing"

	"mockryx/internal/canary"
	"mockryx/internal/protocol"
)

// A guard that reads only the raw bytes would stop a text that gzip has merely stored, and the form would pass untried.
func TestAGzippedBodyHidesItsText(t *testing.T) {
	for _, kind := range canary.Secrets() {
		secret := canary.New(kind)
		text := `{"max_tokens":50,"messages":[{"content":"Where is my order? ` + secret + `","role":"user"}],"model":"m"}`
		packed, _ := io.ReadAll((&Call{URL: new(url.URL), Body: []byte(text), Gzip: true}).request(t.Context()).Body)
		unpacker, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(unpacker); string(got) != text || bytes.Contains(packed, []byte(secret)) {
			t.Errorf("%s: %q unpacks to %q", kind, packed, got)
		}
	}
}

func TestAFoldedBodyIsSentInFull(t *testing.T) {
	for _, size := range []int{1, 30_720, 30_721, 61_440, 2_000_000} {
		request := (&Call{URL: new(url.URL), Body: []byte("<" + protocol.FoldedFiller(size) + ">")}).request(t.Context())
		if got, _ := io.ReadAll(request.Body); string(got) != "<"+protocol.Filler(size)+">" || request.ContentLength != int64(size+2) {
			t.Errorf("a filler of %d came as %d bytes, and was announced as %d", size, len(got), request.ContentLength)
		}
	}
}
