package wire

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
)

// read fills in the body of an answer to a call with these headers.
func (a *Answer) read(body io.Reader, asked http.Header, hangUpAt string) (err error) {
	// net/http unpacks only what it has asked for itself.
	if strings.Contains(asked.Get("Accept-Encoding"), "gzip") && strings.EqualFold(a.Header.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
		a.Header.Del("Content-Encoding")
	}
	body = io.LimitReader(body, maxAnswerBytes+1)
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
