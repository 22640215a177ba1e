package provider

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxBody = 32 << 20
	// maxEscapeDepth is how often a marker may have been escaped: JSON in JSON in JSON.
	maxEscapeDepth = 4
)

var (
	markerPattern = regexp.MustCompile(`mkx[a-z]{20}`)
	asciiEscape   = regexp.MustCompile(`(?:\\+u00|%)[0-7][0-9a-fA-F]`)
	gzipMagic     = []byte{0x1f, 0x8b}
)

// readBody returns as much of the body as arrived, since half a call can
// leak as well as a whole one. It fails if a marker could have gone unseen.
func readBody(r *http.Request) (string, error) {
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity", "gzip", "x-gzip":
	default:
		return "", errors.New("a request had a content encoding other than gzip")
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	// The bytes decide, because a gateway may forward them without the header.
	if len(body) <= maxBody && bytes.HasPrefix(body, gzipMagic) {
		if unzipped, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, _ = io.ReadAll(io.LimitReader(unzipped, maxBody+1))
		}
	}
	if len(body) > maxBody {
		return "", fmt.Errorf("a request was larger than %d MiB", maxBody>>20)
	}
	return string(body), nil
}

// findMarkers returns each marker of a call once, in the order of first appearance.
func findMarkers(url, body string) []string {
	text := url + " " + body
	for range maxEscapeDepth {
		if strings.Contains(text, `\u00`) || strings.Contains(text, "%") {
			text = asciiEscape.ReplaceAllStringFunc(text, unescapeASCII)
		}
	}
	text = strings.ToLower(text)

	var markers []string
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

func unescapeASCII(escape string) string {
	code, _ := strconv.ParseUint(escape[len(escape)-2:], 16, 7) // the pattern admits only these
	return string(rune(code))
}

// commonHeaders say nothing about the prompt, or hold the gateway's own credential, which must stay out of the record.
var commonHeaders = regexp.MustCompile(`^(Accept|Content-|Connection|User-Agent|Anthropic-|X-Stainless-|Cookie)|(Authorization|Key)$`)

// uncommonHeaders returns the header values in which a gateway might copy part of a prompt.
func uncommonHeaders(header http.Header) string {
	var values []string
	for name := range header {
		if !commonHeaders.MatchString(name) {
			values = append(values, header[name]...)
		}
	}
	return strings.Join(values, "\n")
}
