package wire

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestATLSServerThatHangsUp(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	// Unlike Go's own server, this one does not explain itself to a caller without TLS.
	silent, err := tls.Listen("tcp", "127.0.0.1:0", server.TLS)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	go func() {
		for conn, err := silent.Accept(); err == nil; conn, err = silent.Accept() {
			_, _ = conn.Read(make([]byte, 1))
			conn.Close()
		}
	}()

	for address, want := range map[string]string{server.URL: "demands a client certificate", "http://" + silent.Addr().String(): "use https://"} {
		c := NewClient(Options{Base: server.Client().Transport.(*http.Transport), Timeout: time.Minute})
		to, _ := url.Parse(address)
		if got := c.Send(t.Context(), &Call{Method: http.MethodPost, URL: to}); !errors.Is(got.Ours, ErrSetup) || !strings.Contains(got.Ours.Error(), want) {
			t.Errorf("%s: got %+v, want %q", address, got, want)
		}
		c.Close()
	}
}
