package provider

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"mockryx/internal/limiter"
)

const (
	maxBody = 32 << 20
	// Searching a body takes ten times its size. So those over freeBody share largeSlots, which come to one largest body.
	freeBody, largeSlots = 512 << 10, 8
)

var errNoRoom = errors.New("a large request had to wait for others, and was not read to its end")

var gzipMagic = []byte{0x1f, 0x8b}

// An intake reads one body, within a deadline and within the memory that all bodies share.
type intake struct {
	room     limiter.Slot
	patience time.Duration
	control  *http.ResponseController
	waited   bool // for room
}

// receive returns the bytes that came. It is no error if their sender gave up by itself.
func (in *intake) receive(r *http.Request) ([]byte, error) {
	in.room.Alone = r.ContentLength < 0 || r.ContentLength > maxBody/largeSlots
	in.allowTime()
	body, cut := in.read(r.Body)
	switch {
	case cut != nil && in.waited: // had we read on, its sender might have sent the rest
		return body, errNoRoom
	case errors.Is(cut, os.ErrDeadlineExceeded):
		return body, fmt.Errorf("a request did not arrive whole within %s", in.patience)
	}
	_ = in.control.SetReadDeadline(time.Time{})
	return body, nil
}

func (in *intake) allowTime() {
	_ = in.control.SetReadDeadline(time.Now().Add(in.patience)) // our servers support it
}

// read takes room before it reads more than is free.
func (in *intake) read(source io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(source, freeBody))
	if err != nil || len(start) < freeBody {
		return start, err
	}
	if !in.room.Try() {
		in.waited = true
		ctx, cancel := context.WithTimeout(context.Background(), in.patience)
		defer cancel()
		if !in.room.Take(ctx) {
			return start, errNoRoom
		}
		in.allowTime()
	}
	return io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(start), source), maxBody+1))
}

func (in *intake) unpack(header http.Header, body []byte) ([]byte, error) {
	encoding := strings.TrimPrefix(strings.ToLower(strings.Join(header.Values("Content-Encoding"), ",")), "x-")
	if bytes.HasPrefix(body, gzipMagic) { // a gateway may forward the bytes without their header
		encoding = "gzip"
	}
	if len(body) > maxBody || encoding == "" || encoding == "identity" {
		return body, nil
	}
	var unpacked io.Reader
	var err error
	switch source := bytes.NewReader(body); encoding {
	case "gzip":
		unpacked, err = gzip.NewReader(source)
	case "deflate":
		unpacked, err = zlib.NewReader(source)
	case "br":
		unpacked = brotli.NewReader(source)
	case "zstd":
		unpacked, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBody))
	default:
		return body, fmt.Errorf("a request had the content encoding %.40q", encoding)
	}
	if !in.room.Alone { // nothing says how large it will be
		in.room.Release()
		in.room.Alone = true
	}
	if err == nil {
		body, err = in.read(unpacked)
		_ = in.control.SetReadDeadline(time.Time{}) // a wait for room has set it again
	}
	if err != nil {
		err = fmt.Errorf("a request's %s could not be unpacked: %w", encoding, err)
	}
	return body, err
}
