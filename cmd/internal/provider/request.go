package provider

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"mockryx/internal/search"
)

const (
	maxBody = 32 << 20
	// mostValues bounds the memory that reading JSON or protobuf takes, which goes by values and not by bytes.
	mostValues = 1_000_000
)

var (
	// It begins with a literal, so that a search skips through a body.
	markerPattern = regexp.MustCompile(`mkx[a-z]{20}`)
	gzipMagic     = []byte{0x1f, 0x8b}
)

// A request is a call as it arrived, with its body unpacked.
type request struct {
	*http.Request
	body string
}

// readRequest returns as much of the body as arrived, since half a call can
// leak as well as a whole one. The error says why some of it may have gone unseen.
func readRequest(r *http.Request) (request, error) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	encoding := strings.TrimPrefix(strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")), "x-")
	if bytes.HasPrefix(body, gzipMagic) { // a gateway may forward the bytes without their header
		encoding = "gzip"
	}
	var err error
	if len(body) <= maxBody && encoding != "" && encoding != "identity" {
		body, err = unpack(encoding, body)
	}
	if len(body) > maxBody {
		err = fmt.Errorf("a request was larger than %d MiB", maxBody>>20)
	}
	if bytes.Count(body, []byte(",")) > mostValues {
		body, err = body[:mostValues], fmt.Errorf("a request had more than %d commas", mostValues)
	}
	return request{r, string(body)}, err
}

func unpack(encoding string, packed []byte) ([]byte, error) {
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
		packed, err = io.ReadAll(io.LimitReader(unpacked, maxBody+1))
	}
	if err != nil {
		err = fmt.Errorf("a request's %s could not be unpacked: %w", encoding, err)
	}
	return packed, err
}

// markers returns each marker of a call once, in the order of first appearance.
func (r request) markers() (markers []string) {
	text := strings.ToLower(search.Unescape(r.URL.RequestURI() + " " + r.body))
	seen := map[string]bool{}
	for at := markerPattern.FindStringIndex(text); at != nil; at = markerPattern.FindStringIndex(text) {
		if marker := text[at[0]:at[1]]; !seen[marker] {
			seen[marker] = true
			markers = append(markers, marker)
		}
		text = text[at[0]+1:] // a stray "mkx" must not swallow the marker behind it
	}
	return markers
}

func isMarker(text string) bool { return text != "" && markerPattern.FindString(text) == text }

func withoutOurWords(text string) string { return withoutMarkers(search.WithoutRunIDs(text)) }

// withoutMarkers drops each marker, with the "[ref " and "]" around it.
func withoutMarkers(text string) string {
	if !strings.Contains(text, "mkx") {
		return text
	}
	var rest strings.Builder
	for at := markerPattern.FindStringIndex(text); at != nil; at = markerPattern.FindStringIndex(text) {
		rest.WriteString(strings.TrimSuffix(text[:at[0]], "[ref "))
		text = strings.TrimPrefix(text[at[1]:], "]")
	}
	return rest.String() + text
}

// parts returns all that the call carries outside its body, by a name for each part.
func (r request) parts() map[string]string {
	parts := map[string]string{"the URL": r.Host + r.URL.RequestURI()}
	for _, header := range []http.Header{r.Header, r.Trailer} {
		for name, values := range header {
			parts["the header "+name] += withoutOurWords(strings.Join(values, "\n"))
		}
	}
	if _, password, ok := r.BasicAuth(); ok {
		parts["the header Authorization"] += "\n" + password
	}
	return parts
}

func (r request) haystack() search.Haystack {
	return search.NewHaystack(withoutOurWords(r.body), slices.Collect(maps.Values(r.parts()))...)
}

// placeOf names the part of the call that holds a needle. It gives no value away, since a header may be a credential.
func (r request) placeOf(n search.Needle) string {
	parts := r.parts()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if n.In(search.NewHaystack("", parts[name])) && !n.In(search.NewHaystack(withoutOurWords(r.body))) {
			return clip(name)
		}
	}
	return "the body"
}

// clip copies the start of a text, so that a record does not keep a whole call alive.
func clip(text string) string { return strings.Clone(text[:min(len(text), 200)]) }
