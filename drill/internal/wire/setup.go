package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

// ErrSetup marks a call that failed because of how we were told to reach the server.
var ErrSetup = errors.New("cannot drill")

// A server is what the calls to one host have shown of it.
type server struct {
	url              *url.URL
	answered         atomic.Bool
	wantsCertificate atomic.Bool

	probe     sync.Once
	speaksTLS bool
}

type serverKey struct{}

func (c *Client) server(u *url.URL) *server {
	known, ok := c.servers.Load(u.Host)
	if !ok {
		known, _ = c.servers.LoadOrStore(u.Host, &server{url: u})
	}
	return known.(*server)
}

func (s *server) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, serverKey{}, s)
}

// noteCertificateRequest is needed because TLS 1.3 may report a missing certificate as no more than a reset.
func noteCertificateRequest(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if s, ok := request.Context().Value(serverKey{}).(*server); ok {
		s.wantsCertificate.Store(true)
	}
	return new(tls.Certificate), nil
}

// These are how Go's server and nginx, among others, say the same in a 400.
var (
	saysUseHTTPS    = regexp.MustCompile(`^[^{]*(?:HTTP request.* HTTPS|plain HTTP to an SSL)`)
	saysCertificate = regexp.MustCompile(`^[^{]*No required SSL certificate`)
)

// diagnose returns an error if the answer shows that our side is set up wrongly for this server.
func (s *server) diagnose(ctx context.Context, got *Answer) error {
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](got.Err)
	_, isPlain := errors.AsType[tls.RecordHeaderError](got.Err)
	dropped := got.Status == 0 && got.GaveUp() && !s.answered.Load()
	rejected := got.Status == http.StatusBadRequest
	var cause string
	switch {
	case isUntrusted:
		cause = "we do not trust its certificate: " + untrusted.Err.Error()
	case isPlain:
		cause = "it does not speak TLS; use http://"
	case dropped && s.wantsCertificate.Load(), rejected && saysCertificate.Match(got.Body):
		cause = "it demands a client certificate"
	case s.url.Scheme == "http" && (rejected && saysUseHTTPS.Match(got.Body) || dropped && s.probeTLS(ctx)):
		cause = "it speaks TLS; use https://"
	default:
		if got.Status != 0 && !s.answered.Load() {
			s.answered.Store(true)
		}
		return nil
	}
	return fmt.Errorf("%w %s://%s: %s", ErrSetup, s.url.Scheme, s.url.Host, cause)
}

// probeTLS tries one handshake, since many TLS servers hang up on plain HTTP without a word.
func (s *server) probeTLS(ctx context.Context) bool {
	s.probe.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		conn, err := new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(s.url.Hostname(), cmp.Or(s.url.Port(), "80")))
		if err == nil {
			_ = conn.Close()
		}
		_, showedCertificate := errors.AsType[*tls.CertificateVerificationError](err)
		s.speaksTLS = err == nil || showedCertificate
	})
	return s.speaksTLS
}
