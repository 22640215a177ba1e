// Package transport builds the way to a gateway from the operator's settings: whom to trust, what to show, and by which proxy.
package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"mockryx/config"
	"mockryx/internal/decode"
	"mockryx/internal/safefile"
)

// New reads the files that s names. The transport uses no proxy but the one that s gives.
func New(s config.Settings) (t *http.Transport, err error) {
	t = &http.Transport{TLSClientConfig: new(tls.Config), ForceAttemptHTTP2: true}
	if s.GatewayCA != "" {
		if t.TLSClientConfig.RootCAs, err = trusting(s.GatewayCA); err != nil {
			return nil, fmt.Errorf("--gateway-ca: %w", err)
		}
	}
	if s.GatewayCert != "" || s.GatewayKey != "" {
		pair, err := keyPair(s.GatewayCert, s.GatewayKey)
		if err != nil {
			return nil, fmt.Errorf("--gateway-cert and --gateway-key: %w", err)
		}
		t.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	if s.Proxy != "" {
		// The error does not repeat the address, which may hold a password.
		proxy, err := url.Parse(s.Proxy)
		if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
			return nil, errors.New("--proxy must be a URL that starts with http://, https:// or socks5://")
		}
		t.Proxy = http.ProxyURL(proxy)
	}
	return t, nil
}

func readText(path string) ([]byte, error) {
	const maxMiB = 16
	raw, err := safefile.Read(path, maxMiB)
	return decode.Text(raw), err
}

// trusting adds to the system's authorities, which a --target may need.
func trusting(path string) (*x509.CertPool, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return pool, nil
}

func keyPair(certFile, keyFile string) (tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return tls.Certificate{}, errors.New("give both; they may name the same file")
	}
	cert, certErr := readText(certFile)
	key, keyErr := readText(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
