package tail_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/envelope"
)

func TestMain(m *testing.M) {
	_ = errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40")) // the command line may still change them
	goleak.VerifyTestMain(m)
}

// line is a reaction to run-1 whose data is its label.
func line(label string) string {
	return fmt.Sprintf(`{"schema":"s","ts":"2026-01-01T00:00:00Z","source":"x","type":"t","agent_id":"a","run_id":"run-1","data":%q}`+"\n", label)
}

// A scene is a folder, a correlator, and what its present watch has been told.
type scene struct {
	rapid.TB
	dir string
	c   *bus.Correlator

	mu     sync.Mutex
	stop   func()
	told   []string
	blinds error
}

func newScene(t *testing.T) *scene {
	s := &scene{TB: t, dir: t.TempDir(), c: bus.NewCorrelator(), stop: func() {}}
	t.Cleanup(s.c.Close)
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scene) write(name, text string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	f, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	s.must(err)
	_, err = f.WriteString(text)
	s.must(errors.Join(err, f.Close()))
}

func (s *scene) content() string {
	text, err := os.ReadFile(s.path(events))
	s.must(err)
	return string(text)
}

func (s *scene) rename(from, to string) { s.must(os.Rename(s.path(from), s.path(to))) }

func (s *scene) follow(names ...string) {
	for i, name := range names {
		names[i] = s.path(name)
	}
	s.must(tail.Follow(s.c, names))
	s.watch()
}

func (s *scene) watch() {
	_ = s.c.Sync(context.Background()) // the last watch is to be told nothing more
	s.stop()
	s.mu.Lock()
	s.told, s.blinds = nil, nil
	s.mu.Unlock()
	var err error
	s.stop, err = s.c.Watch(context.Background(), envelope.Query{Source: "x", Type: "t", RunID: "run-1"}, func(e envelope.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.told = append(s.told, strings.Trim(string(e.Data), `"`))
	}, func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.told, s.blinds = append(s.told, "!"), errors.Join(s.blinds, err)
	})
	s.must(err)
}

// want syncs and checks all that the watch was told: labels, and "!" for going blind.
func (s *scene) want(told string) {
	s.Helper()
	if err := s.c.Sync(context.Background()); !strings.Contains(told, "!") {
		s.must(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.told, " "); got != told {
		s.Fatalf("told %q, want %q (%v)", got, told, s.blinds)
	}
}

func (s *scene) wantError(err error, text string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		s.Fatalf("got error %v, want one with %q", err, text)
	}
}

const events = "events.ndjson"

// These hold whether the file or its folder is named. The file starts with one old line.
var rotations = map[string]func(*scene){
	"renamed just after the write": func(s *scene) {
		s.write(events, line("a"))
		s.rename(events, "any-name")
		s.write(events, line("b"))
		s.want("a b")
	},
	"the writer keeps the renamed file": func(s *scene) {
		s.rename(events, "kept.ndjson")
		s.want("")
		s.write("kept.ndjson", line("a"))
		s.want("a")
	},
	"rotated twice": func(s *scene) {
		s.rename(events, events+".2")
		s.write(events, line("a"))
		s.rename(events, events+".1")
		s.want("a")
	},
	"deleted and written anew": func(s *scene) {
		s.must(os.Remove(s.path(events)))
		s.write(events, line("a"))
		s.want("a")
	},
	"copied and truncated": func(s *scene) {
		s.write(events, line("a"))
		s.want("a")
		s.write(events+".1", s.content())
		s.must(os.Truncate(s.path(events), 0))
		s.write(events, line("b")+line("c")+line("d"))
		s.want("a ! b c d")
		s.watch()
		s.write(events, line("e"))
		s.want("e")
	},
	"truncated under a writer that does not append": func(s *scene) {
		s.must(os.Truncate(s.path(events), 0))
		s.want("!")
		f, err := os.OpenFile(s.path(events), os.O_WRONLY, 0)
		s.must(err)
		_, err = f.WriteAt([]byte(line("a")), 5<<20)
		s.must(errors.Join(err, f.Close()))
		s.want("! a")
	},
	"replaced by a longer copy": func(s *scene) {
		s.write(".new", s.content()+line("a"))
		s.rename(".new", events)
		s.write(events, line("b"))
		s.want("a b")
	},
	"replaced by an edited copy": func(s *scene) {
		s.write(events, line("a")+line("b"))
		s.watch()
		s.write(".new", line("old")+line("edited")+line("b"))
		s.rename(".new", events)
		s.want("!")
		s.write(events, line("c"))
		s.want("! c")
	},
	"an old log is moved into place": func(s *scene) {
		s.write(".new", line("ancient"))
		s.must(os.Chtimes(s.path(".new"), time.Time{}, time.Now().Add(-time.Hour)))
		s.rename(".new", events)
		s.want("")
		if s.c.HeardFrom("x") {
			s.Error("an old log showed its source to be alive")
		}
		s.write(events, line("a"))
		s.want("a")
	},
	"compressed rotations and editors' files": func(s *scene) {
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, err := w.Write([]byte("\n" + line("packed")))
		s.must(errors.Join(err, w.Close()))
		s.write(events+".1.gz", packed.String())
		for _, name := range []string{"." + events + ".swp", events + "~", "#" + events + "#", "sub/" + events} {
			s.write(name, line(name))
		}
		s.write("report.json", "{\n\"run_id\": \"run-1\"\n}\n")
		s.want("")
	},
}

func TestRotation(t *testing.T) {
	for kind, watched := range map[string]string{"file": events, "folder": "."} {
		for name, play := range rotations {
			t.Run(kind+"/"+name, func(t *testing.T) {
				s := newScene(t)
				s.write(events, line("old"))
				s.follow(watched)
				play(s)
			})
		}
	}
}

func TestSymlinkSwap(t *testing.T) {
	s := newScene(t)
	s.write("one/log", line("old"))
	if err := os.Symlink(s.path("one/log"), s.path("current")); err != nil {
		t.Skip(err)
	}
	s.follow("current", "one")
	s.write("one/log", line("a"))
	s.write("two/log", line("b"))
	s.must(os.Symlink(s.path("two/log"), s.path("next")))
	s.rename("next", "current")
	s.want("a b")
}

func TestALatePathIsInconclusiveUntilItComes(t *testing.T) {
	for _, watched := range []string{"a/b/" + events, "a/b"} {
		s := newScene(t)
		s.follow(watched)
		s.wantError(s.c.Sync(t.Context()), s.path(watched))
		s.write("a/b/"+events, line("a"))
		s.want("a")
	}
}

func TestAnOldFolderMovedIntoPlaceIsNotNew(t *testing.T) {
	s := newScene(t)
	s.write("archive/"+events, line("old"))
	for _, name := range []string{"archive/" + events, "archive"} {
		s.must(os.Chtimes(s.path(name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	s.follow("logs")
	s.rename("archive", "logs")
	s.want("")
}

func TestHalfWrittenLines(t *testing.T) {
	s := newScene(t)
	s.write(events, line("old")+line("at open")[:30])
	s.follow(events)
	s.write(events, line("at open")[30:]+line("at watch")[:30])
	s.want("")
	s.watch()
	s.write(events, line("at watch")[30:]+line("a")[:30])
	s.want("")
	s.write(events, line("a")[30:]+strings.TrimSpace(line("b")))
	s.want("a b")
	s.write(events, "\n"+line("c"))
	s.want("a b c")
	if notes := s.c.Notes(); notes != nil {
		t.Error(notes)
	}
}

func TestWindowsText(t *testing.T) {
	s := newScene(t)
	s.follow(events)
	s.write(events, "\ufeff"+strings.ReplaceAll(line("a")+"\n"+line("b"), "\n", "\r\n"))
	s.want("a b")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line("c"))
	s.must(err)
	s.write(events, wide)
	s.want("a b !")
	s.wantError(s.blinds, "UTF-16")

	s.write("wide/log.txt", wide)
	s.wantError(tail.Follow(s.c, []string{s.path("wide")}), "log.txt: the text is UTF-16")
	s.rename("wide/log.txt", events)
	s.wantError(s.c.Sync(t.Context()), "UTF-16")
}

func TestLinesThatEndInCarriageReturnsAreNotTakenForSilence(t *testing.T) {
	old := strings.ReplaceAll(line("older")+line("old"), "\n", "\r")
	for _, before := range []string{"", old} {
		s := newScene(t)
		s.write(events, before)
		s.follow(events)
		s.write(events, strings.ReplaceAll(line("a")+line("b"), "\n", "\r"))
		s.want("!")
		s.wantError(s.blinds, "carriage return")
	}
}

func TestOversizeLines(t *testing.T) {
	s := newScene(t)
	s.follow(events)
	filler := strings.Repeat("x", 4<<20-len(line(""))+1)
	s.write(events, strings.Replace(line(filler+"x"), "run-1", "run-2", 1)+line("a"))
	s.write(events, strings.Replace(line(filler), "run-1", "run-2", 1))
	s.want("a")
	s.write(events, strings.Repeat("x", 5<<20-2)+"run-1\n")
	s.want("a !")
	if notes := s.c.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "2 oversize log lines") {
		t.Error(notes)
	}
}

func TestAChainBreakComesBeforeTheEventsOfItsRead(t *testing.T) {
	s := newScene(t)
	linked := func(label, previous string) string {
		hash, err := envelope.Hash([]byte(previous))
		s.must(err)
		return strings.Replace(line(label), "{", `{"prev_hash":"`+hash+`",`, 1)
	}
	s.write(events, line("old")+"\n")
	s.follow(events)
	s.write(events, linked("a", line("dropped")))
	s.want("! a")
	s.watch()
	good := linked("b", line("a"))
	offset := len(s.content() + good)
	s.write(events, good+linked("c", line("dropped")))
	s.want("! b c")
	s.wantError(s.blinds, fmt.Sprintf("%s, offset %d", s.path(events), offset))
	if !errors.Is(s.blinds, envelope.ErrChainBreak) {
		t.Error(s.blinds)
	}
}

func TestEveryLineIsHeardOnceWhateverTheWriterDoes(t *testing.T) {
	tempDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		s := &scene{TB: t, dir: tempDir(), c: bus.NewCorrelator(), stop: func() {}}
		defer s.c.Close()
		s.write(events, line("old"))
		s.follow(rapid.SampledFrom([]string{events, "."}).Draw(t, "watched"))
		var want []string
		check := func(*rapid.T) {
			s.must(s.c.Sync(t.Context()))
			s.mu.Lock()
			slices.Sort(s.told) // lines in different files have no order
			s.mu.Unlock()
			s.want(strings.Join(want, " "))
		}
		n := 0
		next := func() int { n++; return n }
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				label := fmt.Sprintf("%04d", next())
				text := line(label)
				cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
				s.write(events, text[:cut])
				if rapid.Bool().Draw(t, "read between") {
					s.must(s.c.Sync(t.Context()))
				}
				s.write(events, text[cut:])
				want = append(want, label)
			},
			"rotate": func(*rapid.T) { s.rename(events, fmt.Sprint(events, ".", next())); s.write(events, "") },
			"copy":   func(*rapid.T) { s.write(fmt.Sprint(events, ".", next()), s.content()) },
			"replace": func(*rapid.T) {
				s.write(".new", s.content())
				s.rename(".new", events)
			},
			"junk":  func(*rapid.T) { s.write(events, "junk\r\n\n") },
			"check": check,
			"watch": func(t *rapid.T) { check(t); s.watch(); want = nil },
		})
		check(t)
	})
}

func TestLogKeepsTheChainAmongWriters(t *testing.T) {
	s := newScene(t)
	event := envelope.Event{Time: time.Now(), Source: "x", Type: "t", AgentID: "a"}
	var g errgroup.Group
	for range 4 {
		log, err := tail.OpenLog(s.path(events))
		s.must(err)
		defer log.Close()
		for i := range 10 {
			e := event
			e.RunID = fmt.Sprintf("%p-%d", log, i)
			g.Go(func() error { return log.Publish(t.Context(), e, event, e) })
		}
	}
	s.must(g.Wait())
	var chain envelope.Chain
	for text := range strings.Lines(s.content()) {
		s.must(chain.Link([]byte(text)))
	}
	if n := strings.Count(s.content(), "prev_hash"); n != 119 {
		t.Errorf("%d lines are linked", n)
	}
	if info, _ := os.Stat(s.path(events)); os.PathSeparator == '/' && info.Mode().Perm()&^0o640 != 0 {
		t.Errorf("mode %v", info.Mode())
	}
}

func TestLogStartsANewLineAfterAHalfOne(t *testing.T) {
	for last, linked := range map[string]bool{line("a")[:30]: false, strings.TrimSpace(line("a")): true} {
		s := newScene(t)
		s.write(events, last)
		log, err := tail.OpenLog(s.path(events))
		s.must(err)
		s.must(errors.Join(log.Publish(t.Context(), envelope.Event{Source: "x", Type: "t", AgentID: "a"}), log.Close()))
		added, kept := strings.CutPrefix(s.content(), last+"\n")
		if _, err := envelope.ParseLine([]byte(added)); err != nil || !kept || strings.Contains(added, "prev_hash") != linked {
			t.Errorf("the log is now %q", s.content())
		}
	}
}

func TestLogLeavesAnotherKindOfFileAlone(t *testing.T) {
	for text, isLog := range map[string]bool{
		"model_list: []\n": false, `{"provider": "openai"}`: false, "{\n  \"schema\": \"s\"\n}\n": false,
		"\n": true, "started\n" + line("a"): true, "\ufeff" + line("a"): true,
	} {
		s := newScene(t)
		s.write(events, text)
		log, err := tail.OpenLog(s.path(events))
		if err == nil {
			s.must(log.Close())
		}
		if isLog != (err == nil) || !isLog && !strings.Contains(err.Error(), "holds something else") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestLogDropsOnlyItsOwnTornLine(t *testing.T) {
	e := envelope.Event{Time: time.Now(), Type: "sim_run", AgentID: "a", RunID: "run-1"}
	for source, dropped := range map[string]bool{envelope.Mockryx: true, "wardryx": false} {
		e.Source = source
		whole, _ := e.Line("")
		s, torn := newScene(t), string(whole[:len(whole)-1])
		s.write(events, line("a")+torn)
		log, err := tail.OpenLog(s.path(events))
		s.must(err)
		s.must(errors.Join(log.Publish(t.Context(), e), log.Close()))
		if got := s.content(); !strings.HasPrefix(got, line("a")) || strings.Contains(got, torn+"\n") == dropped {
			t.Errorf("the log is now %q", got)
		}
	}
}
