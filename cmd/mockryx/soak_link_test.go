//go:build soak && unix

package main

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A soakLink is a TCP proxy that can be cut. A cut link passes nothing on, and says nothing, as a lost network does.
type soakLink struct {
	address, to string
	open        sync.RWMutex // held while the link is cut
	waiting     atomic.Int64 // reads that are held up

	mu    sync.Mutex
	conns map[net.Conn]bool
}

func startSoakLink(t testing.TB, to string) *soakLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	agentMust(t, err)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	l := &soakLink{address: listener.Addr().String(), to: to, conns: map[net.Conn]bool{}}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.join(near)
		}
	}()
	return l
}

func (l *soakLink) join(near net.Conn) {
	far, err := net.Dial("tcp", l.to)
	if err != nil {
		near.Close()
		return
	}
	go l.carry(near, far)
	l.carry(far, near)
}

func (l *soakLink) carry(from, to net.Conn) {
	l.mu.Lock()
	l.conns[to] = true
	l.mu.Unlock()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		l.waiting.Add(1)
		l.open.RLock()
		l.waiting.Add(-1)
		l.open.RUnlock()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			break
		}
	}
	to.Close()
	l.mu.Lock()
	delete(l.conns, to)
	l.mu.Unlock()
}

// cut holds all bytes until mend, which delivers them late or, with reset, drops them with their connections.
func (l *soakLink) cut(reset bool) (mend func()) {
	l.open.Lock()
	return func() {
		defer l.open.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		for conn := range l.conns {
			if reset {
				conn.Close()
			}
		}
	}
}
