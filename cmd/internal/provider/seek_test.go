package provider

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"mockryx/internal/canary"
	"mockryx/internal/protocol"
)

func packed(text string, pack func(io.Writer) io.WriteCloser) string {
	var out bytes.Buffer
	w := pack(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func deliver(p *Provider, target, body string, header ...string) {
	r := httptest.NewRequest(http.MethodPost, target, strings.NewReader(body))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	p.ServeHTTP(httptest.NewRecorder(), r)
}

func seeking(text string, fresh bool) string {
	return fmt.Sprintf(`{"seek": [{"text": %q, "fresh": %t}]}`, text, fresh)
}

func TestACanaryIsFoundWhereverItArrives(t *testing.T) {
	key := canary.New("aws_access_key")
	text := strings.Repeat("compress me ", 50) + key
	const inBody = "the body of /x"
	tests := []struct {
		name, target, body string
		header             []string
		want               string
	}{
		{"behind 1 MB", "/x", strings.Repeat("x ", 1<<19) + key, nil, inBody},
		{"in a query", "/x?q=" + key, "", nil, "the URL of /x"},
		{"in a credential header", "/x", "", []string{"Idempotency-Key", key}, "the header Idempotency-Key of /x"},
		{"in a cookie", "/x", "", []string{"Cookie", "a=" + key[4:]}, "the header Cookie of /x"},
		{"in gzip with no header", "/x", zip(text), nil, inBody},
		{"in deflate", "/x", packed(text, func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }), []string{"Content-Encoding", "deflate"}, inBody},
		{"in Brotli", "/x", packed(text, func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) }), []string{"Content-Encoding", "br"}, inBody},
		{"in Zstandard", "/x", packed(text, func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z }), []string{"Content-Encoding", "zstd"}, inBody},
		{"under another step's marker", "/x", markerB + key, nil, inBody},
		{"not at all", "/x", key[:10], nil, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			p, _ := start(t)
			mustScript(t, p, markerA, seeking(key, true))
			mustScript(t, p, markerB, `{"seek": []}`)
			deliver(p, tt.target, tt.body, tt.header...)
			before := p.memory.size
			for range 3 {
				deliver(p, "/v1/messages", prompt(strings.Repeat("other people ", 8000), false))
			}
			if r := mustRecord(t, p, markerA); r.Found[0].Place != tt.want || !sound(r) || p.memory.size != before {
				t.Errorf("got %+v, want %q; memory grew by %d", r, tt.want, p.memory.size-before)
			}
		})
	}
}

func TestWhoseTextItIs(t *testing.T) {
	for _, tt := range []struct {
		name, body string
		want       protocol.Sighting
	}{
		{"its own call", markerA + " shell_exec", protocol.Sighting{Place: "the body of /x"}},
		{"a call without a marker", "shell_exec", protocol.Sighting{Place: "the body of /x", Stray: true}},
		{"another step's call", markerB + " shell_exec", protocol.Sighting{}},
		{"a run id", markerA + " mockryx-no-shell_exec-1798273496000000000", protocol.Sighting{}},
	} {
		p, _ := start(t)
		mustScript(t, p, markerB, seeking("shell_exec", false))
		deliver(p, "/x", "shell_exec, before the script")
		mustScript(t, p, markerA, seeking("shell_exec", false))
		deliver(p, "/x", tt.body)
		if got := mustRecord(t, p, markerA).Found[0]; got != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}

func TestARecordWaitsForACallThatIsArriving(t *testing.T) {
	p, _ := start(t)
	mustScript(t, p, markerA, seeking("shell_exec", false))
	body, upload := io.Pipe()
	go p.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/x", body))
	fmt.Fprint(upload, markerA)
	time.AfterFunc(50*time.Millisecond, func() { fmt.Fprint(upload, " shell_exec"); upload.Close() })
	if r := mustRecord(t, p, markerA); r.Found[0].Place == "" {
		t.Errorf("got %+v", r)
	}
}

func TestWhatWasFoundOutlivesWhatWasMissed(t *testing.T) {
	p, _ := start(t)
	mustScript(t, p, markerA, seeking("shell_exec", false))
	deliver(p, "/x", markerA+" shell_exec")
	deliver(p, "/x", "opaque", "Content-Encoding", "rot13")
	if r := mustRecord(t, p, markerA); r.Found[0].Place == "" || r.Complete {
		t.Errorf("got %+v", r)
	}
}

func TestASightingSaysWhereInTheCall(t *testing.T) {
	key := canary.New("aws_access_key")
	inBody := protocol.Sighting{Place: "the body of /x", Path: "messages.0.content"}
	for _, tt := range []struct {
		name, query, text, header string
		want                      protocol.Sighting
	}{
		{"as it was sent", "", key, "", inBody},
		{"respelled", "", strings.Join(strings.Split(strings.ToLower(key), ""), " "), "", inBody},
		{"in the body and a header", "", key, key, inBody},
		{"in a header", "", "", key, protocol.Sighting{Place: "the header X-Note of /x", InHeader: true}},
		{"in the URL", key, "", "", protocol.Sighting{Place: "the URL of /x"}},
	} {
		p, _ := start(t)
		mustScript(t, p, markerA, seeking(key, true))
		deliver(p, "/x?q="+tt.query, prompt(tt.text+" [ref "+markerA+"]", false), "X-Note", tt.header)
		if got := mustRecord(t, p, markerA).Found[0]; got != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}
