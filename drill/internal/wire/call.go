// Package wire sends one HTTP call, exactly once, and says what came back. It judges nothing.
package wire

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mockryx/internal/protocol"
)

// A Call is one HTTP request, ready to be sent.
type Call struct {
	Method  string
	URL     *url.URL
	Headers []Header
	Body    []byte // its filler may be folded
	// Verbatim asks for a connection of its own, and for no compression.
	Verbatim bool
	// Gzip and Chunked say how Body travels. The headers that announce it are among Headers.
	Gzip, Chunked bool
	// HangUpAt is a text at which to stop reading a 2xx, and to close the connection.
	HangUpAt string
}

// A Header has the value Prefix + Value. If Variable is set, Value is a secret, and reports name it so.
type Header struct{ Name, Prefix, Value, Variable string }

// JSONContent says that a body is JSON.
var JSONContent = Header{Name: "Content-Type", Value: "application/json"}

// Below returns the address of a path, which may have a query, under base.
func Below(base *url.URL, path string) *url.URL {
	u := *base
	path, query, _ := strings.Cut(path, "?")
	if query != "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+query, "&")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/")+path, ""
	return &u
}

// Remove takes out the headers of a name.
func (c *Call) Remove(name string) {
	c.Headers = slices.DeleteFunc(c.Headers, func(h Header) bool { return strings.EqualFold(h.Name, name) })
}

// Finish adds the URL's password as a header. An error means that a captured value does not fit where it is used.
func (c *Call) Finish() error {
	given := slices.ContainsFunc(c.Headers, func(h Header) bool { return strings.EqualFold(h.Name, "Authorization") })
	if user := c.URL.User; user != nil && !given {
		password, _ := user.Password()
		credential := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		c.Headers = append(c.Headers, Header{Name: "Authorization", Prefix: "Basic ", Value: credential, Variable: "BASIC_AUTH"})
	}
	if path := c.URL.Opaque; strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' }) || strings.HasPrefix(path, "//") {
		return fmt.Errorf("a captured value made the path %q unusable", path)
	}
	for _, h := range c.Headers {
		if strings.ContainsFunc(h.Value, func(r rune) bool { return r != '\t' && r < utf8.RuneSelf && unicode.IsControl(r) }) {
			return fmt.Errorf("the value of the %s header holds a control character", h.Name)
		}
	}
	return nil
}

func (c *Call) request(ctx context.Context) *http.Request {
	request := &http.Request{Method: c.Method, URL: c.URL, Host: c.URL.Host, Header: make(http.Header, len(c.Headers)+1)}
	body, length := protocol.Unfold(c.Body)
	if c.Gzip {
		body, length = gzipped(body)
	}
	if length > 0 {
		// Without GetBody, net/http cannot send the call a second time.
		request.Body, request.ContentLength = io.NopCloser(body), int64(length)
	}
	for _, h := range c.Headers {
		request.Header.Add(h.Name, h.Prefix+h.Value)
	}
	if c.Chunked { // net/http writes the header itself, and HTTP/2 has none
		request.ContentLength = -1
		request.Header.Del("Transfer-Encoding")
	}
	// net/http would pass over the Host of a --header, with which an ingress is reached by its address.
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "mockryx")
	}
	return request.WithContext(ctx)
}

func gzipped(body io.Reader) (io.Reader, int) {
	packed := new(bytes.Buffer) // which takes every write
	w := gzip.NewWriter(packed)
	_, _ = io.Copy(w, body)
	_ = w.Close()
	return packed, packed.Len()
}
