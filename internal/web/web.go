// Package web runs the HTTP listeners, which bind to loopback unless told otherwise.
package web

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// A Server serves in the background until it is closed.
type Server struct {
	server  *http.Server
	address net.Addr
	stopped chan struct{}
}

// Address completes ADDR, :PORT or PORT. An absent host is loopback, never every interface.
func Address(addr string) (string, error) {
	addr = strings.TrimSuffix(strings.TrimPrefix(addr, "http://"), "/")
	if !strings.Contains(addr, ":") && strings.Trim(addr, "0123456789") == "" {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return "", fmt.Errorf("%q is not an address such as 127.0.0.1:4100", addr)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), cmp.Or(port, "0")), nil
}

// BeyondLoopback reports whether other machines could reach a listener on addr.
// It is false for a malformed address, which Listen refuses with the reason.
func BeyondLoopback(addr string) bool {
	addr, err := Address(addr)
	if err != nil {
		return false
	}
	host, _, _ := net.SplitHostPort(addr) // Address has joined it
	return !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}

// Listen binds addr and starts to serve. Port 0 picks a free one.
func Listen(addr string, handler http.Handler) (*Server, error) {
	addr, err := Address(addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &Server{
		server:  &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute},
		address: listener.Addr(),
		stopped: make(chan struct{}),
	}
	go func() {
		defer close(s.stopped)
		_ = s.server.Serve(listener) // it retries passing errors, and returns when closed
	}()
	return s, nil
}

// URL is where the server listens.
func (s *Server) URL() string { return "http://" + s.address.String() }

// Close drops every connection, and returns when the listener has stopped.
func (s *Server) Close() {
	_ = s.server.Close() // its only errors are those of closing the listener
	<-s.stopped
}
