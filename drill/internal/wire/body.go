package wire

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"mockryx/internal/budget"
)

// read fills in the body of an answer to a call with these headers.
func (a *Answer) read(ctx context.Context, response *http.Response, asked http.Header, hangUpAt string) (err error) {
	body, length := io.Reader(response.Body), response.ContentLength
	// net/http unpacks only what it has asked for itself.
	if strings.Contains(asked.Get("Accept-Encoding"), "gzip") && strings.EqualFold(a.Header.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
		a.Header.Del("Content-Encoding")
		length = -1
	}
	if hangUpAt != "" && a.Status/100 == 2 {
		body = &readUntil{Reader: body, text: []byte(hangUpAt), met: &a.HungUp}
	}
	var share budget.Share
	defer share.Release()
	if a.Body, err = share.Read(ctx, body, length, maxAnswerBytes); errors.Is(err, budget.ErrNoRoom) {
		a.Ours = fmt.Errorf("%w: %w", ErrStalled, err)
	}
	return err
}

// readUntil ends a body with the piece in which a text has come.
type readUntil struct {
	io.Reader
	text, tail []byte
	met        *bool
}

func (r *readUntil) Read(into []byte) (int, error) {
	if *r.met {
		return 0, io.EOF
	}
	n, err := r.Reader.Read(into)
	r.tail = append(r.tail[max(len(r.tail)-len(r.text), 0):], into[:n]...)
	if *r.met = bytes.Contains(r.tail, r.text); *r.met {
		err = io.EOF
	}
	return n, err
}
