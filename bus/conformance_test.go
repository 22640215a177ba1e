package bus_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/envelope"
)

// A medium is a bus or a log, seen from a producer.
type medium struct {
	store  func(events ...envelope.Event) error
	raw    func(text string)
	follow func(*bus.Correlator) error
}

func busMedium(t *testing.T) medium {
	s := startServer(t, "")
	producer, js := s.connect()
	listener, _ := s.connect()
	return medium{
		store: func(events ...envelope.Event) error { return producer.Publish(t.Context(), events...) },
		raw: func(text string) {
			_, err := js.Publish(t.Context(), "agent.events.any.thing", []byte(text))
			must(t, err)
		},
		follow: func(c *bus.Correlator) error { return c.FollowBus(t.Context(), listener) },
	}
}

func logMedium(t *testing.T) medium {
	path := filepath.Join(t.TempDir(), "events.ndjson")
	log, err := tail.OpenLog(path)
	must(t, err)
	return medium{
		store: func(events ...envelope.Event) error { return log.Publish(t.Context(), events...) },
		raw: func(text string) {
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
			must(t, err)
			_, err = fmt.Fprintln(f, text)
			must(t, errors.Join(err, f.Close()))
		},
		follow: func(c *bus.Correlator) error { return tail.Follow(c, []string{path}) },
	}
}

func asLine(t *testing.T, e envelope.Event) string {
	line, err := e.Line("")
	must(t, err)
	return string(line)
}

func many(n int, run string) []envelope.Event {
	events := make([]envelope.Event, n)
	for i := range events {
		events[i] = reaction(run)
	}
	return events
}

var conformance = map[string]func(*testing.T, medium, *bus.Correlator){
	"an event arrives without a sync": func(t *testing.T, m medium, c *bus.Correlator) {
		e := listen(t, c, byRun("r"))
		must(t, m.store(reaction("r")))
		eventually(t, "it is heard", func() bool { return e.count() == 1 })
	},
	"only the selected events count": func(t *testing.T, m medium, c *bus.Correlator) {
		e := listen(t, c, byRun("r"))
		source, kind, ours := reaction("r"), reaction("r"), reaction("r")
		source.Source, kind.Type, ours.Simulated = "qryx", "other", true
		must(t, m.store(reaction("r2"), source, kind, ours, reaction("r")))
		e.want(t, c, 1)
	},
	"joining by agent": func(t *testing.T, m medium, c *bus.Correlator) {
		e := listen(t, c, envelope.Query{Source: "idryx", Type: "finding", AgentID: reaction("r").AgentID})
		own, none := reaction("r"), reaction("r")
		own.RunID, none.RunID = "its-own", ""
		must(t, m.store(reaction("r2"), own, none))
		m.raw(strings.ReplaceAll(asLine(t, reaction("r")), "/", `\/`))
		e.want(t, c, 3)
	},
	"a backlog is not new, and a sync waits for one": func(t *testing.T, m medium, c *bus.Correlator) {
		slow, err := c.Watch(t.Context(), byRun("r"), func(envelope.Event) { _ = strings.Repeat("x", 1<<17) }, func(error) {})
		must(t, err)
		defer slow()
		must(t, m.store(many(1000, "r")...))
		e := listen(t, c, byRun("r"))
		e.want(t, c, 0)
		must(t, m.store(many(1000, "r")...))
		e.want(t, c, 1000)
	},
	"identical events count twice": func(t *testing.T, m medium, c *bus.Correlator) {
		e := listen(t, c, byRun("r"))
		line := asLine(t, reaction("r"))
		m.raw(line)
		m.raw(line)
		e.want(t, c, 2)
	},
	"stop ends one watch": func(t *testing.T, m medium, c *bus.Correlator) {
		stopped, open := listen(t, c, byRun("r")), listen(t, c, byRun("r"))
		stopped.stop()
		must(t, m.store(reaction("r")))
		open.want(t, c, 1)
		stopped.want(t, c, 0)
	},
	"sources are heard for any run": func(t *testing.T, m medium, c *bus.Correlator) {
		simulated, ours := reaction("r"), reaction("r")
		simulated.Source, simulated.Simulated, ours.Source = "qryx", true, envelope.Mockryx
		must(t, m.store(reaction("r"), simulated, ours))
		must(t, c.Sync(t.Context()))
		for source, want := range map[string]bool{"idryx": true, "qryx": false, envelope.Mockryx: false, "earlier": false} {
			if c.HeardFrom(source) != want {
				t.Errorf("HeardFrom(%s) is not %v", source, want)
			}
		}
	},
	"an unreadable event blinds only the watch it mentions": func(t *testing.T, m medium, c *bus.Correlator) {
		hit, other := listen(t, c, byRun("run-1")), listen(t, c, byRun("run-2"))
		must(t, m.store(reaction("run-2")))
		m.raw(`{"source":"idryx","run_id":"run-1","data":{"cut`)
		m.raw(`not JSON`)
		other.want(t, c, 1)
		wantError(t, hit.blind(), "mentions run-1")
		if notes := c.Notes(); len(notes) != 1 || !strings.HasPrefix(notes[0], "Skipped 2 ") {
			t.Errorf("notes: %q", notes)
		}
	},
	"many steps at once": func(t *testing.T, m medium, c *bus.Correlator) {
		var g errgroup.Group
		for i := range 200 {
			g.Go(func() error {
				run := fmt.Sprint("run-", i)
				heard := make(chan envelope.Event, 2)
				if err := m.store(reaction(run)); err != nil {
					return err
				}
				stop, err := c.Watch(t.Context(), byRun(run), func(e envelope.Event) { heard <- e }, func(err error) { t.Error(err) })
				if err != nil {
					return err
				}
				defer stop()
				if err := errors.Join(m.store(reaction(run)), c.Sync(t.Context())); err != nil || len(heard) != 1 {
					return errors.Join(err, fmt.Errorf("%s heard %d events", run, len(heard)))
				}
				return nil
			})
		}
		must(t, g.Wait())
	},
	"closing blinds": func(t *testing.T, _ medium, c *bus.Correlator) {
		e := listen(t, c, byRun("r"))
		c.Close()
		wantError(t, e.blind(), "no longer listening")
		wantError(t, c.Sync(t.Context()), "no longer listening")
	},
}

func TestConformance(t *testing.T) {
	for feed, open := range map[string]func(*testing.T) medium{"bus": busMedium, "log": logMedium} {
		for name, check := range conformance {
			t.Run(feed+"/"+name, func(t *testing.T) {
				m, c := open(t), newCorrelator(t)
				earlier := reaction("r")
				earlier.Source = "earlier"
				must(t, m.store(earlier, reaction("r")))
				must(t, m.follow(c))
				check(t, m, c)
			})
		}
	}
}

func TestAnEventInTwoFeedsCountsOnce(t *testing.T) {
	stream, log, c := busMedium(t), logMedium(t), newCorrelator(t)
	must(t, errors.Join(stream.follow(c), log.follow(c)))
	e := listen(t, c, byRun("r"))
	first := reaction("r")
	first.Data = json.RawMessage(`{"a":1,"b":2}`)
	must(t, log.store(first))
	first.Data = json.RawMessage(`{"b": 2.0, "a": 1}`)
	must(t, stream.store(first))
	e.want(t, c, 1)

	// The same again, as a bridge would carry it: under the id of its line.
	must(t, log.store(first))
	e.want(t, c, 2)
	first.ID = e.events[1].ID
	must(t, stream.store(first, reaction("r")))
	e.want(t, c, 3)
}

func TestNoFeedProvesNothing(t *testing.T) {
	wantError(t, newCorrelator(t).Sync(t.Context()), "no bus or log")
}
