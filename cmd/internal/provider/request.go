package provider

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"mockryx/internal/limiter"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
)

const (
	maxBody = 32 << 20
	// Searching a body takes ten times its size. So those over freeBody share largeSlots, which come to one largest body.
	freeBody, largeSlots = 512 << 10, 8
	// mostValues bounds the memory that reading JSON or protobuf takes, which goes by values and not by bytes.
	mostValues = 1_000_000
)

var errNoRoom = errors.New("a large request had to wait for others, and was not read to its end")

var gzipMagic = []byte{0x1f, 0x8b}

// A request is a call as it arrived, with its body unpacked.
type request struct {
	*http.Request
	body string
}

// readRequest returns as much of the body as arrived, since half a call can
// leak as well as a whole one. The error says why some of it may have gone unseen.
// The caller releases the room once it has searched the body.
func (p *Provider) readRequest(w http.ResponseWriter, r *http.Request, room *limiter.Slot) (request, error) {
	control := http.NewResponseController(w)
	allowTime := func() { _ = control.SetReadDeadline(time.Now().Add(p.readTime)) } // our servers support it
	waited := false
	grow := func() error {
		if room.Try() {
			return nil
		}
		waited = true
		ctx, cancel := context.WithTimeout(context.Background(), p.readTime)
		defer cancel()
		if !room.Take(ctx) {
			return errNoRoom
		}
		allowTime()
		return nil
	}
	allowTime()
	room.Alone = r.ContentLength < 0 || r.ContentLength > maxBody/largeSlots
	body, cut := readBody(r.Body, grow)
	switch {
	case cut != nil && waited: // had we read on, its sender might have sent the rest
		return request{r, string(body)}, errNoRoom
	case errors.Is(cut, os.ErrDeadlineExceeded):
		return request{r, string(body)}, fmt.Errorf("a request did not arrive whole within %s", p.readTime)
	}
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	encoding := strings.TrimPrefix(strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")), "x-")
	if bytes.HasPrefix(body, gzipMagic) { // a gateway may forward the bytes without their header
		encoding = "gzip"
	}
	var err error
	if len(body) <= maxBody && encoding != "" && encoding != "identity" {
		if !room.Alone { // nothing says how large it will be
			room.Release()
			room.Alone = true
		}
		body, err = unpack(encoding, body, grow)
	}
	if len(body) > maxBody {
		err = fmt.Errorf("a request was larger than %d MiB", maxBody>>20)
	}
	if bytes.Count(body, []byte(",")) > mostValues {
		body, err = body[:mostValues], fmt.Errorf("a request had more than %d commas", mostValues)
	}
	return request{r, string(body)}, err
}

// readBody calls grow before it reads more than is free.
func readBody(source io.Reader, grow func() error) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(source, freeBody))
	if err != nil || len(start) < freeBody {
		return start, err
	}
	if err := grow(); err != nil {
		return start, err
	}
	return io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(start), source), maxBody+1))
}

func unpack(encoding string, packed []byte, grow func() error) ([]byte, error) {
	var unpacked io.Reader
	var err error
	switch source := bytes.NewReader(packed); encoding {
	case "gzip":
		unpacked, err = gzip.NewReader(source)
	case "deflate":
		unpacked, err = zlib.NewReader(source)
	case "br":
		unpacked = brotli.NewReader(source)
	case "zstd":
		unpacked, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBody))
	default:
		return packed, fmt.Errorf("a request had the content encoding %.40q", encoding)
	}
	if err == nil {
		packed, err = readBody(unpacked, grow)
	}
	if err != nil {
		err = fmt.Errorf("a request's %s could not be unpacked: %w", encoding, err)
	}
	return packed, err
}

func (r request) markers() []string { return protocol.Markers(r.URL.RequestURI() + " " + r.body) }

func (r request) call() model.Call { return model.Call{Method: r.Method, URL: r.URL, Body: r.body} }

// parts returns all that the call carries outside its body, by a name for each part.
func (r request) parts() map[string]string {
	parts := map[string]string{theURL: r.Host + r.URL.RequestURI()}
	for _, header := range []http.Header{r.Header, r.Trailer} {
		for name, values := range header {
			parts["the header "+name] += protocol.WithoutOurWords(strings.Join(values, "\n"))
		}
	}
	if _, password, ok := r.BasicAuth(); ok {
		parts["the header Authorization"] += "\n" + password
	}
	return parts
}

func (r request) haystack() search.Haystack {
	return search.NewHaystack(protocol.WithoutOurWords(r.body), slices.Collect(maps.Values(r.parts()))...)
}

// locate names the part of the call that holds a needle. It gives no value away, since a header may be a credential.
func (r request) locate(n search.Needle) protocol.Sighting {
	of, parts := " of "+clip(r.URL.Path), r.parts()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if n.In(search.NewHaystack("", parts[name])) && !n.In(search.NewHaystack(protocol.WithoutOurWords(r.body))) {
			return protocol.Sighting{Place: clip(name) + of, InHeader: name != theURL}
		}
	}
	return protocol.Sighting{Place: "the body" + of, Path: clip(n.PathIn(protocol.WithoutOurWords(r.body)))}
}

const theURL = "the URL"

// clip copies the start of a text, so that a record does not keep a whole call alive.
func clip(text string) string { return strings.Clone(text[:min(len(text), 200)]) }
