package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"mockryx/internal/costly"
)

const refusedDrill = `
name: refused-%d
steps:
  - {name: request, request: {model: m, messages: [{role: user, content: hi}]}, expect: {status: 403}}
  - {name: http, http: {path: /v1/../x}, expect: {status: 403}}
---`

func refusedDrills(t *testing.T, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, refusedDrill, i)
	}
	return writeFile(t, "drills.yaml", text.String())
}

func TestAGatewayWithAPrivateCAAndClientCertificates(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	// As Windows saves it.
	cert := writeFile(t, "cert.pem", "\ufeff"+strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), "\n", "\r\n"))
	keyFile := writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	run := func(flags ...string) *process {
		return mockryx(t, append([]string{"run", refusedDrills(t, 3), "--gateway", server.URL}, flags...)...)
	}
	if p := run().exits(2, "pass --gateway-ca FILE"); strings.Count(p.stdout.String(), "do not trust") > 1 {
		t.Errorf("more than one message:\n%s", p.output())
	}
	run("--gateway-ca", cert).exits(2, "pass --gateway-cert FILE")
	run("--gateway-ca", keyFile).exits(2, "holds no certificate")
	run("--gateway-ca", cert, "--gateway-cert", cert).exits(2, "give both")
	run("--gateway-ca", cert, "--gateway-cert", cert, "--gateway-key", keyFile).exits(0, "HELD")
}

func TestAnExplicitProxy(t *testing.T) {
	t.Parallel()
	gateway := "http://" + freeAddress(t)
	proxy := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") == "":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case strings.HasPrefix(r.RequestURI, gateway+"/v1/"):
			w.WriteHeader(http.StatusForbidden)
		}
	})
	run := func(proxy string) *process {
		return mockryx(t, "run", refusedDrills(t, 1), "--gateway", gateway, "--proxy", proxy)
	}
	run(strings.Replace(proxy, "//", "//me:proxy-password@", 1)).exits(0)
	run(proxy).exits(2, "the proxy refuses us")
	if p := run("http://me:proxy-password@"+freeAddress(t)).exits(2, "the proxy cannot be reached"); strings.Contains(p.output(), "proxy-password") {
		t.Errorf("the password is in:\n%s", p.output())
	}
}

func TestAGatewayWithARateLimit(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	limited := func() string {
		var mu sync.Mutex
		var taken []time.Time
		return gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if n := len(taken); n >= 20 && time.Since(taken[n-20]) < time.Second {
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			taken = append(taken, time.Now())
			w.WriteHeader(http.StatusForbidden)
		})
	}
	// A busy machine may slow the run under the limit by itself, so this one has far too many calls.
	advice := regexp.MustCompile(`pass --rate (\d+/s)`).FindStringSubmatch(mockryx(t, "run", refusedDrills(t, 200), "--gateway", limited()).output())
	if advice == nil {
		t.Fatal("no rate was suggested")
	}
	mockryx(t, "run", refusedDrills(t, 12), "--gateway", limited(), "--rate", advice[1]).exits(0)
	mockryx(t, "run", refusedDrills(t, 1), "--gateway", limited(), "--rate", "20").exits(2, "such as 20/s")
}
