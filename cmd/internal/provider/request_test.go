package provider

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"mockryx/internal/budget"
)

func TestAHalfSentRequestTimesOut(t *testing.T) {
	p := New()
	p.readTime = 100 * time.Millisecond
	server := httptest.NewServer(p)
	defer server.Close()
	defer p.Close()
	mustScript(t, p, markerA, "")
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{")
	_ = conn.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(conn); err != nil {
		t.Fatalf("the provider did not hang up: %v", err)
	}
	wantDoubt(t, mustRecord(t, p, markerA), "did not arrive whole")
	mustScript(t, p, markerB, "")
	if r := mustRecord(t, p, markerB); !r.Complete {
		t.Errorf("a later step is in doubt: %s", r.Doubt)
	}
}

// takeRoom holds the share of a body that announces this length.
func takeRoom(t *testing.T, length int64) *budget.Share {
	share := new(budget.Share)
	if _, err := share.Read(t.Context(), bytes.NewReader(make([]byte, budget.Free)), length, budget.Whole); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(share.Release)
	return share
}

func TestOnlyALargeBodyWaitsForRoom(t *testing.T) {
	_, url := start(t)
	others := takeRoom(t, -1)
	send := func(size int, patience time.Duration) error {
		body := `{"messages":[{"role":"user","content":"` + strings.Repeat("a ", size/2) + `"}]}`
		response, err := (&http.Client{Timeout: patience}).Post(url+"/v1/chat/completions", "application/json", strings.NewReader(body))
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	if err := send(budget.Free/2, time.Minute); err != nil {
		t.Errorf("a small body: %v", err)
	}
	if send(budget.Free, time.Second) == nil {
		t.Error("a large body was read though there was no room")
	}
	others.Release()
	if err := send(budget.Free, time.Minute); err != nil {
		t.Errorf("a large body with room: %v", err)
	}
}

func TestABodyThatEndedWhileItWaitedLeavesDoubt(t *testing.T) {
	p, url := start(t)
	mustScript(t, p, markerA, "")
	others := takeRoom(t, budget.Free)
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(conn, "POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", maxBody, strings.Repeat(" ", budget.Free))
	// A free slot is refused once the request waits, since nobody may overtake it.
	ended, end := context.WithCancel(t.Context())
	end()
	for probe := new(budget.Share); err == nil; probe.Release() {
		_, err = probe.Read(ended, bytes.NewReader(make([]byte, budget.Free)), budget.Free, budget.Whole)
	}
	conn.Close()
	others.Release()
	wantDoubt(t, mustRecord(t, p, markerA), "had to wait")
}
