package wire

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"mockryx/internal/limiter"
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
	others := limiter.Slot{Of: largeAnswers, Alone: true}
	others.Take(t.Context())
	defer others.Release()
	if got := ask(freeAnswer, time.Minute); got.Err != nil || len(got.Body) != freeAnswer {
		t.Errorf("a small answer: %d bytes, %v", len(got.Body), got.Err)
	}
	if got := ask(4*freeAnswer, 3*time.Second); !errors.Is(got.Ours, errNoRoom) {
		t.Errorf("a large answer with no room is not blamed on us: %v, %v", got.Ours, got.Err)
	}
	others.Release()
	if got := ask(4*freeAnswer, time.Minute); got.Err != nil || len(got.Body) != 4*freeAnswer {
		t.Errorf("a large answer with room: %d bytes, %v", len(got.Body), got.Err)
	}
}
