package tail

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"mockryx/envelope"
)

const (
	// sampleSize is how much of each end of some content goes into its digest.
	sampleSize = 512
	// headSize is how far into a file its first event is sought.
	headSize = 64 << 10
	// clockSlack covers the coarsest modification times that file systems keep.
	clockSlack = 2 * time.Second
)

var (
	errRewritten = errors.New("rewritten while it was read")
	errUTF16     = errors.New("the text is UTF-16; logs must be UTF-8")
)

// A role says why a file is followed.
type role int

const (
	stray    role = iota // in a watched folder, and a log only if it holds events
	rotation             // named like a rotation of a named file
	log                  // named by the user, or named like a log
)

// A file is an open file, whatever its name is by now.
type file struct {
	*os.File
	path   string
	role   role
	info   fs.FileInfo
	cursor *cursor
	seen   snapshot
	grown  time.Time

	listed     bool
	lastListed time.Time
	// settled means that it has been read and has not changed since.
	settled bool

	// writtenBy is set if its first sizeFound bytes were written well before it came here.
	writtenBy time.Time
	sizeFound int64
}

type snapshot struct {
	size   int64
	digest string
}

// look takes in the file's present size, and reports whether what was seen of it before has changed.
func (f *file) look() (rewritten bool, err error) {
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	now := snapshot{info.Size(), f.digest(info.Size())}
	if now.digest == "" {
		if after, err := f.Stat(); err == nil && (after.Size() != info.Size() || !after.ModTime().Equal(info.ModTime())) {
			return false, errRewritten
		}
		return false, fmt.Errorf("%s cannot be read", f.path)
	}
	rewritten = !f.holds(f.seen)
	// A snapshot from just before the rewrite would have it reported a second time.
	if rewritten && !f.holds(now) {
		return false, errRewritten
	}
	if now != f.seen {
		f.grown = time.Now()
	}
	f.info, f.seen = info, now
	return rewritten, nil
}

// holds reports whether the file still begins with what s saw.
func (f *file) holds(s snapshot) bool {
	return s.size == 0 || f.digest(s.size) == s.digest
}

// digest stands for the file's first n bytes. It is empty if they cannot be read.
func (f *file) digest(n int64) string {
	head, headErr := readRange(f, 0, min(n, sampleSize))
	tail, tailErr := readRange(f, max(0, n-sampleSize), n)
	if headErr != nil || tailErr != nil {
		return ""
	}
	return shortHash(append(head, tail...))
}

// firstEvent returns a digest that identifies the log in f, or nothing if it is too early to tell.
func (f *file) firstEvent() string {
	head, err := readRange(f, 0, min(f.seen.size, headSize))
	if err != nil {
		return ""
	}
	for line := range bytes.Lines(head) {
		line = trim(line)
		if _, err := envelope.ParseLine(line); err == nil {
			return shortHash(line)
		}
	}
	// A first event may be longer than the head.
	if len(head) == headSize && (f.role != stray || bytes.Contains(head, []byte("agent-event/"))) {
		return shortHash(head)
	}
	return ""
}

// checkEncoding refuses a log that would otherwise seem to hold no events.
func (f *file) checkEncoding() error {
	head, _ := readRange(f, 0, min(f.seen.size, 4)) // a read error shows when the lines are read
	startsWith := func(marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) })
	}
	utf16JSON := startsWith("\xff\xfe{\x00", "\xfe\xff\x00{", "{\x00\"\x00", "\x00{\x00\"")
	switch {
	case utf16JSON, f.role != stray && startsWith("\xff\xfe", "\xfe\xff"):
		return fmt.Errorf("%s: %w", f.path, errUTF16)
	case f.role == log && startsWith("\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd7zX", "BZh", "PK\x03\x04"):
		return fmt.Errorf("%s is compressed; logs must be plain text", f.path)
	}
	return nil
}
