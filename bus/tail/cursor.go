package tail

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"mockryx/envelope"
)

const (
	maxLine   = 4 << 20
	chunkSize = 1 << 20
)

var (
	errOversize = errors.New("the line is longer than 4 MiB")
	errBareCR   = errors.New("lines end in a carriage return alone; they need a newline")
)

// A Position says how far a log has been read, in a form that outlives the process.
type Position struct {
	// Log is a digest of the log's first event.
	Log    string `json:"log"`
	Offset int64  `json:"offset"`
	// Check is a digest of the bytes around the log's start and before Offset.
	Check string `json:"check"`
	// Path is where the log was last seen. It serves only in messages.
	Path string `json:"path,omitempty"`
}

// A cursor moves through one log, which copies may spread over several files.
type cursor struct {
	Position
	lead  *file // the file that it last read from
	used  time.Time
	chain *envelope.Chain // nil until it is seeded with the line before Offset
	// partial is the length of the half-written line at Offset, first seen at begun.
	partial int64
	begun   time.Time
}

func (c *cursor) scanned() int64 { return c.Offset + c.partial }

func (c *cursor) continuesIn(f *file) bool {
	return c.Offset == 0 || f.digest(c.Offset) == c.Check
}

// fits reports whether f, which has the same first event, is this log or a shorter copy of it.
func (c *cursor) fits(f *file) bool {
	if f.seen.size >= c.Offset {
		return c.continuesIn(f)
	}
	if c.lead == nil || !c.continuesIn(c.lead) {
		return true
	}
	return c.lead.digest(f.seen.size) == f.seen.digest
}

// skipToEnd passes over all complete lines.
func (c *cursor) skipToEnd(f *file) error {
	size := f.seen.size
	if size <= c.Offset {
		return nil
	}
	start, last, err := lineBefore(f, size)
	if err != nil {
		return err
	}
	if last == nil || isWhole(last) {
		start = size
	}
	c.Offset, c.Check, c.lead, c.chain = start, f.digest(start), f, nil
	c.partial, c.begun = 0, time.Time{}
	if start < size {
		// The line predates everything, also a correlator that was made before this reader.
		c.begun = time.Unix(0, 0)
	}
	return nil
}

// read takes the next chunk of f. It changes nothing if f was rewritten meanwhile.
func (c *cursor) read(f *file) (Batch, error) {
	next := *c
	var batch Batch
	err := next.readChunk(f, &batch)
	next.Check, next.lead = f.digest(next.Offset), f
	if !f.holds(f.seen) {
		err = errRewritten
	}
	if err != nil {
		c.chain = nil
		return Batch{}, err
	}
	*c = next
	return batch, nil
}

func (c *cursor) readChunk(f *file, batch *Batch) error {
	if c.chain == nil {
		last, err := lastLine(f, c.Offset)
		if err != nil {
			return err
		}
		c.chain = &envelope.Chain{}
		_ = c.chain.Link(last) // a first link cannot break
	}
	chunk, err := readRange(f, c.scanned(), min(c.scanned()+chunkSize, f.seen.size))
	if err != nil {
		return err
	}
	for piece := range bytes.Lines(chunk) {
		if c.partial == 0 {
			// A writer that does not append leaves a hole after a truncation.
			text := bytes.TrimLeft(piece, "\x00")
			c.Offset += int64(len(piece) - len(text))
			piece = text
		}
		if err := c.take(f, piece, batch); err != nil {
			return err
		}
	}
	return nil
}

// take consumes the next piece of a line, and the line if that completes it.
func (c *cursor) take(f *file, piece []byte, batch *Batch) (err error) {
	if len(piece) == 0 {
		return nil
	}
	end := c.scanned() + int64(len(piece))
	ended := bytes.HasSuffix(piece, []byte("\n"))
	mayBeWhole := end == f.seen.size && bytes.HasSuffix(trim(piece), []byte("}"))
	length := end - c.Offset - int64(len(piece)-len(bytes.TrimRight(piece, "\r\n")))
	text := piece
	if c.partial > 0 && length <= maxLine && (ended || mayBeWhole) {
		if text, err = readRange(f, c.Offset, end); err != nil {
			return err
		}
	}
	switch {
	case ended && length > maxLine:
		batch.Skipped = append(batch.Skipped, Skipped{c.locate(f, errOversize), io.NewSectionReader(f, c.Offset, length)})
		c.chain = &envelope.Chain{}
	case ended, mayBeWhole && length <= maxLine && isWhole(text):
		c.parse(f, trim(text), batch)
	default:
		if bytes.Contains(piece, []byte("}\r{")) || mayBeWhole && bytes.HasSuffix(piece, []byte("\r")) {
			batch.Faults = append(batch.Faults, c.locate(f, errBareCR))
		}
		c.partial += int64(len(piece))
		if c.begun.IsZero() {
			c.begun = time.Now()
		}
		return nil
	}
	c.Offset, c.partial, c.begun = end, 0, time.Time{}
	return nil
}

func (c *cursor) parse(f *file, text []byte, batch *Batch) {
	if len(text) == 0 {
		return
	}
	if err := c.chain.Link(text); err != nil {
		batch.Faults = append(batch.Faults, c.locate(f, err))
	}
	e, err := envelope.ParseLine(text)
	if err != nil {
		if bytes.Count(text, []byte{0}) > len(text)/3 {
			err = errUTF16
		}
		batch.Skipped = append(batch.Skipped, Skipped{c.locate(f, err), bytes.NewReader(text)})
		return
	}
	e.ID = shortHash(fmt.Appendf(nil, "%s %d %s", c.Log, c.Offset, text))
	line := Line{Event: e, begun: c.begun}
	if c.Offset < f.sizeFound && !f.writtenBy.IsZero() {
		line.begun = f.writtenBy
	}
	batch.Lines = append(batch.Lines, line)
}

func (c *cursor) locate(f *file, err error) error {
	return fmt.Errorf("%s, offset %d: %w", f.path, c.Offset, err)
}

// isWhole reports whether a line is complete even without its newline.
func isWhole(text []byte) bool {
	text = trim(text)
	return bytes.HasSuffix(text, []byte("}")) && json.Valid(text)
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:16])
}
