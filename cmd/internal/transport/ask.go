package transport

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"mockryx/config"
)

// pastedAPI is what people paste after the gateway's address: the base URL of their SDK, or a whole endpoint.
var pastedAPI = regexp.MustCompile(`(/v1(/messages|/chat/completions|/completions|/responses|/embeddings)?)?/*$`)

// Base returns the gateway's address, with the prefix under which it serves as the path.
func Base(s config.Settings) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(s.Gateway))
	if err != nil {
		return nil, errors.New("--gateway is not a URL") // the parser's error would repeat a password
	}
	u.Path, u.RawPath, u.Fragment = pastedAPI.ReplaceAllString(u.Path, ""), "", ""
	return u, nil
}

// A Question is a GET beside the drills, for a path under the gateway's prefix.
type Question struct {
	Path     string // may have a query
	WithKeys bool   // send the operator's keys and headers, as a drill does
	Limit    int64  // the bytes of the body to read
}

// An Answer is as much of the response as was asked for.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Ask asks on a connection of its own, and follows no redirect.
func Ask(ctx context.Context, s config.Settings, q Question) (Answer, error) {
	t, err := New(s)
	if err != nil {
		return Answer{}, err
	}
	t.DisableKeepAlives = true
	request, err := q.request(s)
	if err != nil {
		return Answer{}, err
	}
	response, err := t.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, q.Limit))
	return Answer{response.StatusCode, response.Header, body}, err
}

func (q Question) request(s config.Settings) (*http.Request, error) {
	base, err := Base(s)
	if err != nil {
		return nil, err
	}
	path, query, _ := strings.Cut(q.Path, "?")
	u := &url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path + path, RawQuery: query}
	given := http.Header{}
	for _, line := range s.Headers {
		name, value, _ := strings.Cut(line, ":")
		given.Add(name, strings.TrimSpace(value))
	}
	// An ingress may be reached by its address, and told the name in a header.
	request := &http.Request{Method: http.MethodGet, URL: u, Host: given.Get("Host"), Header: http.Header{"User-Agent": {"mockryx"}}}
	if !q.WithKeys {
		return request, nil
	}
	u.RawQuery = strings.Trim(base.RawQuery+"&"+query, "&")
	if s.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+s.APIKey)
		request.Header.Set("X-Api-Key", s.APIKey)
	}
	if s.ClientKey != "" {
		request.Header.Set("X-Fuse-Key", s.ClientKey)
	}
	if base.User != nil {
		password, _ := base.User.Password()
		request.SetBasicAuth(base.User.Username(), password)
	}
	maps.Copy(request.Header, given)
	return request, nil
}
