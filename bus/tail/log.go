package tail

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"mockryx/envelope"
)

const (
	logMode   = 0o640
	lockRetry = 5 * time.Millisecond
)

// A Log appends hash-chained events to a file that other processes may append
// to or rotate. It is safe for concurrent use.
type Log struct {
	path string
	mu   sync.Mutex
	lock *flock.Flock
}

// OpenLog creates the file if need be, and fails if it cannot be written or is no event log.
func OpenLog(path string) (*Log, error) {
	lockPath := path
	if runtime.GOOS == "windows" {
		lockPath += ".lock" // there, a lock on the log would shut out its readers
	}
	l := &Log{path: path, lock: flock.New(lockPath, flock.SetPermissions(logMode))}
	f, err := l.open()
	if err != nil {
		return nil, fmt.Errorf("event log: %w", err)
	}
	defer f.Close()
	if !holdsEvents(f) {
		return nil, fmt.Errorf("event log: %s holds something else, and is left as it is; name another file", path)
	}
	return l, nil
}

// holdsEvents is true of a file that is blank, or has an event or the start of one among its first lines.
func holdsEvents(f *os.File) bool {
	info, err := f.Stat()
	if err != nil {
		return false
	}
	head, _ := readRange(f, 0, min(info.Size(), maxLine)) // what cannot be read is blank
	for line := range bytes.Lines(head) {
		if _, err := envelope.ParseLine(trim(line)); err == nil || bytes.HasPrefix(trim(line), []byte(`{"schema"`)) || envelope.IsTorn(line) {
			return true
		}
	}
	return len(trim(head)) == 0
}

func (l *Log) open() (*os.File, error) {
	return os.OpenFile(l.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, logMode)
}

// Publish appends the events in one write, chained from the file's last line.
func (l *Log) Publish(ctx context.Context, events ...envelope.Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := l.lock.TryLockContext(ctx, lockRetry); err != nil {
		return fmt.Errorf("lock event log %s: %w", l.path, err)
	}
	if err := errors.Join(l.append(events), l.lock.Unlock()); err != nil {
		return fmt.Errorf("event log: %w", err)
	}
	return nil
}

func (l *Log) append(events []envelope.Event) (err error) {
	f, err := l.open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := dropTornLine(f); err != nil {
		return err
	}
	text, previous, err := continuation(f)
	if err != nil {
		return err
	}
	for _, e := range events {
		hash, _ := envelope.Hash(previous) // after no line or a malformed one, the chain starts anew
		if previous, err = e.Line(hash); err != nil {
			return err
		}
		text = append(append(text, previous...), '\n')
	}
	_, err = f.Write(text)
	return err
}

// dropTornLine removes the part of an event that a kill or a full disk has left at the end. Other text stays.
func dropTornLine(f *os.File) error {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	start, last, err := lineBefore(f, info.Size())
	if err != nil || !envelope.IsTorn(last) {
		return err
	}
	_ = f.Truncate(start) // where that is refused, as for a file that may only grow, the part stays as a line of its own
	return nil
}

// continuation returns the newline that the file lacks, if any, and its last line.
func continuation(f *os.File) (newline, last []byte, err error) {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return nil, nil, err
	}
	end, err := readRange(f, info.Size()-1, info.Size())
	if err != nil {
		return nil, nil, err
	}
	if end[0] != '\n' {
		newline = []byte("\n")
	}
	last, err = lastLine(f, info.Size())
	return newline, last, err
}

// EventsOf returns the events that Mockryx has logged for a run. It reads the whole file.
func (l *Log) EventsOf(runID string) (events []envelope.Event, err error) {
	f, err := l.open()
	if err != nil {
		return nil, fmt.Errorf("event log: %w", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, fmt.Errorf("event log: %w", err)
	}
	// Within its size, since a pipe or a terminal has no end.
	for lines, id := bufio.NewReader(io.LimitReader(f, info.Size())), []byte(runID); err == nil; {
		var line []byte
		if line, err = lines.ReadBytes('\n'); !bytes.Contains(line, id) {
			continue
		}
		if e, malformed := envelope.ParseLine(trim(line)); malformed == nil && e.RunID == runID && e.Source == envelope.Mockryx {
			events = append(events, e)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("event log: %w", err)
	}
	return events, nil
}

// Close releases the log.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lock.Close()
}
