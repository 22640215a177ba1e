package tail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"mockryx/envelope"
)

// linger is how long a file that has left the watched paths is still read after
// its last write, and how long a log that has no file is remembered.
const linger = 5 * time.Minute

// Start says where a [Reader] begins in the files that already exist. With the
// zero value it reads them whole, apart from the old rotations of a named file.
type Start struct {
	FromEnd bool
	// Resume, if not nil, holds the positions of an earlier Reader. Any log that is not in it is read whole.
	Resume []Position
}

// A Batch is the outcome of one read of one file.
type Batch struct {
	// Faults are chain breaks, which wrap [envelope.ErrChainBreak], and possible losses of lines.
	Faults  []error
	Skipped []Skipped
	Lines   []Line
}

// A Line is an event in a log. Its ID comes from the log's first event, the offset and the text.
type Line struct {
	Event envelope.Event
	// begun is set if the line was being written, or lay elsewhere, by that earlier time.
	begun time.Time
}

// A Skipped line is too long or is not an event.
type Skipped struct {
	// Err names the file, the offset and the cause.
	Err  error
	text io.Reader
}

// A Reader follows files and folders through rotation. It is for one goroutine.
//
// It knows a log by its first event, not by its name or inode. So a log that is
// renamed, copied or replaced by a longer copy goes on from where it was.
type Reader struct {
	roots    []*root
	notifier *notifier
	files    []*file // oldest first
	logs     map[string][]*cursor
	faults   []error
	// opened is set if content that is older than this reader is of no interest.
	opened time.Time
}

// NewReader opens what is at paths now. A path may also appear later.
func NewReader(paths []string, start Start) (*Reader, error) {
	r := &Reader{notifier: newNotifier(), logs: map[string][]*cursor{}}
	for _, path := range paths {
		r.roots = append(r.roots, newRoot(path))
	}
	if err := r.begin(start); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) begin(start Start) error {
	if slices.ContainsFunc(r.roots, func(p *root) bool { return p.path == "" }) {
		return errors.New("the path of a log is empty")
	}
	if err := r.scan(); err != nil {
		return err
	}
	if start.Resume != nil {
		return r.resume(start.Resume)
	}
	if start.FromEnd {
		r.opened = time.Now()
	}
	for _, f := range r.files {
		f.writtenBy = time.Time{}
		if err := r.identify(f); err != nil {
			return err
		}
		if f.cursor != nil && (start.FromEnd || f.role == rotation) {
			if err := f.cursor.skipToEnd(f); err != nil {
				return err
			}
		}
	}
	r.faults = nil // nothing had been read that could be confused with anything
	return nil
}

func (r *Reader) resume(positions []Position) error {
	for _, p := range positions {
		r.logs[p.Log] = append(r.logs[p.Log], &cursor{Position: p, used: time.Now()})
	}
	known := len(r.files)
	r.findMoved()
	r.files = slices.Concat(r.files[known:], r.files[:known]) // what was rotated away is older
	for _, f := range r.files {
		if err := r.identify(f); err != nil {
			return err
		}
	}
	for _, cursors := range r.logs {
		for _, c := range cursors {
			if c.lead == nil && c.Path != "" {
				r.faults = append(r.faults, fmt.Errorf("%s was removed, compressed or truncated, so any lines after offset %d are lost", c.Path, c.Offset))
			}
		}
	}
	return nil
}

// Changed signals when there may be more to read.
func (r *Reader) Changed() <-chan struct{} { return r.notifier.changed }

// Read passes all that is new to handle, which may ask for [Reader.Positions]
// to learn where its batch ends. A file that fails does not hold up the others.
func (r *Reader) Read(ctx context.Context, handle func(Batch)) error {
	errs := []error{r.scan()}
	// Finding a truncated log's copy adds to the files.
	for i := 0; i < len(r.files) && ctx.Err() == nil; i++ {
		errs = append(errs, r.readFile(ctx, r.files[i], handle))
	}
	r.flushFaults(handle)
	r.forget()
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (r *Reader) readFile(ctx context.Context, f *file, handle func(Batch)) error {
	for !f.settled && ctx.Err() == nil {
		rewritten, err := f.look()
		if err == nil && rewritten && f.cursor != nil {
			err = r.restart(ctx, f, handle)
		}
		if err == nil {
			err = r.identify(f)
		}
		if err == nil && f.cursor != nil {
			err = r.drain(ctx, f, handle)
		}
		if !errors.Is(err, errRewritten) {
			f.settled = err == nil && ctx.Err() == nil && time.Since(f.grown) > clockSlack
			return err
		}
	}
	return nil
}

// restart deals with a truncation: it reads the rest of the log from its copy, if there is one.
func (r *Reader) restart(ctx context.Context, f *file, handle func(Batch)) error {
	r.faults = append(r.faults, fmt.Errorf("%s was truncated or rewritten, so lines may have been lost", f.path))
	old := f.cursor
	f.cursor, f.writtenBy = nil, time.Time{}
	if old.lead == f {
		old.lead = nil
	}
	r.flushFaults(handle)
	known := len(r.files)
	r.findMoved()
	var errs []error
	for i, other := range slices.Clone(r.files) {
		if other != f && (i >= known || other.cursor == old || other.cursor == nil && other.firstEvent() == old.Log) {
			errs = append(errs, r.readFile(ctx, other, handle))
		}
	}
	if old.Log != "" && f.firstEvent() == old.Log && !old.continuesIn(f) {
		errs = append(errs, r.diverge(old.Log, f))
	}
	return errors.Join(errs...)
}

func (r *Reader) drain(ctx context.Context, f *file, handle func(Batch)) error {
	if !f.writtenBy.IsZero() && f.writtenBy.Before(r.opened) && f.cursor.Offset == 0 && f.seen.size == f.sizeFound {
		return f.cursor.skipToEnd(f)
	}
	r.flushFaults(handle)
	for f.cursor.scanned() < f.seen.size && ctx.Err() == nil {
		batch, err := f.cursor.read(f)
		if err != nil {
			return err
		}
		handle(batch)
	}
	return nil
}

// identify gives f the cursor of the log that it holds, or none if it is no log.
func (r *Reader) identify(f *file) error {
	if f.cursor != nil && f.cursor.Log != "" && (f.cursor.lead == f || f.cursor.fits(f)) {
		return nil
	}
	if err := f.checkEncoding(); err != nil {
		f.cursor = nil
		return err
	}
	name := f.firstEvent()
	if name == "" {
		if f.cursor == nil && f.role != stray {
			f.cursor = &cursor{lead: f}
		}
		return nil
	}
	for _, c := range r.logs[name] {
		if c.fits(f) {
			f.cursor = c
			if c.lead == nil && c.continuesIn(f) {
				c.lead = f
			}
			return nil
		}
	}
	if len(r.logs[name]) > 0 {
		r.faults = append(r.faults, fmt.Errorf("%s is an edited copy of a log, so its new lines cannot be told from the old", f.path))
		return r.diverge(name, f)
	}
	if f.cursor == nil {
		f.cursor = &cursor{lead: f}
	}
	f.cursor.Log = name
	r.logs[name] = []*cursor{f.cursor}
	return nil
}

// diverge starts a log for a file that begins like a known one but does not go on like it.
func (r *Reader) diverge(name string, f *file) error {
	f.cursor = &cursor{Position: Position{Log: name}, lead: f}
	r.logs[name] = append(r.logs[name], f.cursor)
	if r.opened.IsZero() {
		return nil
	}
	return f.cursor.skipToEnd(f)
}

func (r *Reader) flushFaults(handle func(Batch)) {
	if len(r.faults) > 0 {
		handle(Batch{Faults: r.faults})
		r.faults = nil
	}
}

// forget closes the files and drops the logs that have been gone for a while.
func (r *Reader) forget() {
	now := time.Now()
	r.files = slices.DeleteFunc(r.files, func(f *file) bool {
		gone := !f.listed && (f.cursor == nil || now.Sub(f.grown) > linger && now.Sub(f.lastListed) > linger)
		if f.cursor != nil {
			f.cursor.used = now
			if gone && f.cursor.lead == f {
				f.cursor.lead = nil
			}
		}
		if gone {
			f.Close()
		}
		return gone
	})
	for name, cursors := range r.logs {
		r.logs[name] = slices.DeleteFunc(cursors, func(c *cursor) bool { return !c.used.IsZero() && now.Sub(c.used) > linger })
		if len(r.logs[name]) == 0 {
			delete(r.logs, name)
		}
	}
}

// Positions returns how far each log has been read. It is never nil.
func (r *Reader) Positions() []Position {
	positions := []Position{}
	for _, name := range slices.Sorted(maps.Keys(r.logs)) {
		for _, c := range r.logs[name] {
			p := c.Position
			p.Path = ""
			if c.lead != nil && c.lead.listed {
				p.Path = c.lead.path
			}
			if p.Offset > 0 {
				positions = append(positions, p)
			}
		}
	}
	return positions
}

// Missing names the paths that have never existed.
func (r *Reader) Missing() error {
	var errs []error
	for _, p := range r.roots {
		if !p.existed {
			errs = append(errs, fmt.Errorf("the watched path %s does not exist", p.path))
		}
	}
	return errors.Join(errs...)
}

// Close releases the files.
func (r *Reader) Close() {
	r.notifier.close()
	for _, f := range r.files {
		f.Close()
	}
	r.files = nil
}
