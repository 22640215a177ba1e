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

	"mockryx/internal/budget"
)

const maxBody = budget.Whole

var gzipMagic = []byte{0x1f, 0x8b}

// readBody returns the bytes that came, unpacked. It is no error if their sender gave up by itself.
func (p *Provider) readBody(w http.ResponseWriter, r *http.Request, share *budget.Share) ([]byte, error) {
	deadline, control := time.Now().Add(p.readTime), http.NewResponseController(w)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	_ = control.SetReadDeadline(deadline) // our servers support it
	body, cut := share.Read(ctx, r.Body, r.ContentLength, maxBody)
	switch {
	case errors.Is(cut, budget.ErrNoRoom):
		return body, cut
	case errors.Is(cut, os.ErrDeadlineExceeded):
		return body, fmt.Errorf("a request did not arrive whole within %s", p.readTime)
	}
	_ = control.SetReadDeadline(time.Time{})
	return unpack(ctx, r.Header, body, share)
}

func unpack(ctx context.Context, header http.Header, body []byte, share *budget.Share) ([]byte, error) {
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
	if err == nil {
		body, err = share.Read(ctx, unpacked, -1, maxBody)
	}
	if err != nil {
		err = fmt.Errorf("a request's %s could not be unpacked: %w", encoding, err)
	}
	return body, err
}
