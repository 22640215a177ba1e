package bridge

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"mockryx/bus/tail"
	"mockryx/internal/safefile"
)

const stateFormat = 1

type stateFile struct {
	Format int             `json:"format"`
	ID     string          `json:"id"`
	Logs   []tail.Position `json:"logs"`
}

// state is the saved offsets, held by one bridge at a time.
type state struct {
	path  string
	id    string // names the bridge on the bus
	lock  *flock.Flock
	saved []tail.Position // nil at the very first start
}

func openState(path string) (*state, error) {
	// Saving replaces the state file, so the lock needs a file of its own.
	s := &state{path: path, id: rand.Text(), lock: flock.New(path + ".lock")}
	if err := s.load(); err != nil {
		s.close()
		return nil, fmt.Errorf("state file %s: %w", path, err)
	}
	return s, nil
}

func (s *state) load() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o750); err != nil {
		return err
	}
	if locked, err := s.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another bridge is using it")
	}
	if err := safefile.Prepare(s.path); err != nil {
		return err
	}
	text, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var file stateFile
	if err := json.Unmarshal(text, &file); err != nil {
		return fmt.Errorf("damaged; remove it to start over: %w", err)
	}
	if file.Format != stateFormat {
		return fmt.Errorf("it has format %d, and this version reads format %d", file.Format, stateFormat)
	}
	if slices.ContainsFunc(file.Logs, func(p tail.Position) bool { return p.Offset < 0 }) {
		return errors.New("damaged; remove it to start over: an offset is negative")
	}
	if !idForm.MatchString(file.ID) {
		return errors.New("damaged; remove it to start over: it has no id")
	}
	s.id, s.saved = file.ID, append([]tail.Position{}, file.Logs...)
	return nil
}

func (s *state) save(positions []tail.Position) error {
	if s.saved != nil && slices.Equal(positions, s.saved) {
		return nil
	}
	text, err := json.MarshalIndent(stateFile{Format: stateFormat, ID: s.id, Logs: positions}, "", "  ")
	if err == nil {
		err = safefile.Write(s.path, text)
	}
	if err != nil {
		return fmt.Errorf("save offsets to %s: %w", s.path, err)
	}
	s.saved = positions
	return nil
}

func (s *state) close() { s.lock.Close() }
