package agent

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/internal/natsd"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startArchive(t testing.TB) (*bus.Conn, archive) {
	server, err := natsd.Start(natsd.Options{})
	must(t, err)
	t.Cleanup(server.Close)
	conn, err := bus.Connect(t.Context(), bus.Options{URL: server.URL()})
	must(t, err)
	t.Cleanup(conn.Close)
	a := openArchive(conn)
	must(t, errors.Join(a.index.Ensure(t.Context(), 0), a.reports.Ensure(t.Context())))
	return conn, a
}

func store(t *testing.T, a archive, runID, note string) error {
	r := drill.NewReport()
	r.RunID, r.Warnings = runID, []string{note}
	object, err := a.upload(t.Context(), r)
	if err != nil {
		return err
	}
	return a.commit(t.Context(), entry{RunID: runID, Lane: "lane", Object: object, Baseline: object})
}

func TestTheFirstStoredReportWins(t *testing.T) {
	conn, a := startArchive(t)
	var racing sync.WaitGroup
	var winner atomic.Pointer[string]
	for i := range 16 {
		racing.Go(func() {
			note := fmt.Sprint(i)
			if err := store(t, a, "run", note); !errors.Is(err, storage.ErrConflict) && (err != nil || winner.Swap(&note) != nil) {
				t.Errorf("replica %d is not the one winner, and got %v", i, err)
			}
		})
	}
	racing.Wait()
	got, err := ReadReport(t.Context(), conn, "run")
	must(t, err)
	if got.Warnings[0] != *winner.Load() {
		t.Errorf("read the report of %s, and %s won", got.Warnings[0], *winner.Load())
	}
}

func TestExpiryKeepsWhatIsLatestOrUnannounced(t *testing.T) {
	conn, a := startArchive(t)
	for _, run := range []string{"old", "unannounced", "last"} {
		must(t, store(t, a, run, ""))
	}
	must(t, errors.Join(a.set(t.Context(), closed, "old"), a.set(t.Context(), closed, "last")))
	must(t, a.expire(t.Context(), time.Now().Add(time.Hour)))
	for run, want := range map[string]error{"old": ErrNoReport, "unannounced": nil, "last": nil, "*": ErrNoReport} {
		if _, err := ReadReport(t.Context(), conn, run); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", run, err, want)
		}
	}
}

func TestALargeReportIsStored(t *testing.T) {
	conn, a := startArchive(t)
	noise := make([]byte, 18<<20) // which does not compress
	rand.Read(noise)
	note := base64.StdEncoding.EncodeToString(noise)
	must(t, store(t, a, "run", note))
	got, err := ReadReport(t.Context(), conn, "run")
	must(t, err)
	if got.Warnings[0] != note {
		t.Error("the report came back changed")
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	conn, a := startArchive(t)
	must(t, a.index.Put(t.Context(), "report.lane.run", []byte(`{"format":2,"object":{}}`)))
	if _, err := ReadLatest(t.Context(), conn, config.Settings{}, func(drill.Trigger) bool { return true }); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
