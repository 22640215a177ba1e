package wire

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"mockryx/internal/budget"
)

func TestOnlyALargeAnswerWaitsForRoom(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.RawQuery)
		_, _ = w.Write([]byte(strings.Repeat("a", size)))
	}))
	defer server.Close()
	ask := func(size int, patience time.Duration) Answer {
		client := NewClient(Options{Timeout: patience})
		defer client.Close()
		address, _ := url.Parse(server.URL + "?" + strconv.Itoa(size))
		return client.Send(t.Context(), &Call{Method: http.MethodGet, URL: address})
	}
	var others budget.Share
	if _, err := others.Read(t.Context(), bytes.NewReader(make([]byte, budget.Free)), -1, budget.Whole); err != nil {
		t.Fatal(err)
	}
	defer others.Release()
	if got := ask(budget.Free/2, time.Minute); got.Err != nil || len(got.Body) != budget.Free/2 {
		t.Errorf("a small answer: %d bytes, %v", len(got.Body), got.Err)
	}
	if got := ask(4*budget.Free, time.Second); !errors.Is(got.Ours, budget.ErrNoRoom) || !errors.Is(got.Ours, ErrStalled) {
		t.Errorf("a large answer with no room is no stall of ours: %v, %v", got.Ours, got.Err)
	}
	others.Release()
	if got := ask(4*budget.Free, time.Minute); got.Err != nil || len(got.Body) != 4*budget.Free {
		t.Errorf("a large answer with room: %d bytes, %v", len(got.Body), got.Err)
	}
}
