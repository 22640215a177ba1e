package wire

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"mockryx/internal/limiter"
)

// freeAnswer is how much of an answer is read with no share of the memory.
const freeAnswer = 1 << 20

// largeAnswers are those that the whole process may be reading beyond that.
var largeAnswers = limiter.New(4)

var errNoRoom = errors.New("a large answer had to wait for others, and was not read to its end")

// A rationed body takes room once more than is free has been read.
type rationed struct {
	io.Reader
	ctx    context.Context
	room   limiter.Slot
	read   int
	waited bool
}

func (r *rationed) Read(into []byte) (int, error) {
	if r.read > freeAnswer && !r.room.Try() {
		if r.waited = true; !r.room.Take(r.ctx) {
			return 0, errNoRoom
		}
	}
	n, err := r.Reader.Read(into)
	r.read += n
	return n, err
}

// read fills in the body of an answer to a call with these headers.
func (a *Answer) read(ctx context.Context, body io.Reader, asked http.Header, hangUpAt string) (err error) {
	// net/http unpacks only what it has asked for itself.
	if strings.Contains(asked.Get("Accept-Encoding"), "gzip") && strings.EqualFold(a.Header.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
		a.Header.Del("Content-Encoding")
	}
	share := &rationed{Reader: io.LimitReader(body, maxAnswerBytes+1), ctx: ctx, room: limiter.Slot{Of: largeAnswers}}
	defer func() {
		if share.room.Release(); err != nil && share.waited { // had we read on, it might have ended in time
			a.Ours = errNoRoom
		}
	}()
	body = share
	if hangUpAt == "" || a.Status/100 != 2 {
		a.Body, err = io.ReadAll(body)
		return err
	}
	for piece := make([]byte, 32<<10); !a.HungUp && err == nil; {
		var n int
		n, err = body.Read(piece)
		searched := max(len(a.Body)-len(hangUpAt), 0)
		a.Body = append(a.Body, piece[:n]...)
		a.HungUp = bytes.Contains(a.Body[searched:], []byte(hangUpAt))
	}
	if a.HungUp || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
