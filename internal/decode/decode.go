// Package decode reads text that may start with a byte-order mark.
package decode

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Mark is the byte-order mark in UTF-8.
const Mark = "\ufeff"

// Text returns a copy of raw without its mark, turned into UTF-8 if the mark says UTF-16, as PowerShell's > writes.
func Text(raw []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // bad units become U+FFFD, not errors
	return text
}

// TrimMark is for text that must be UTF-8 already, such as a bus message. It copies nothing.
func TrimMark(raw []byte) []byte { return bytes.TrimPrefix(raw, []byte(Mark)) }
