// Package report turns one [drill.Report] into what people and programs read.
//
// [Render] writes it in a format, [Read] loads it again, and
// [Opening] and [Closing] give the events that announce it.
package report

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/report/view"
)

// Formats names those that a kind of result can be written in.
type Formats []string

// AllFormats are those of a report.
var AllFormats = Formats{"human", "json", "junit", "sarif", "markdown", "html"}

var endings = map[string]string{"json": ".json", "junit": ".xml", "sarif": ".sarif", "markdown": ".md", "html": ".html"}

// Check returns an error if there is no format of that name.
func (f Formats) Check(name string) error {
	if !slices.Contains(f, strings.ToLower(name)) {
		last := len(f) - 1
		return fmt.Errorf("unknown format %q; use %s or %s", name, strings.Join(f[:last], ", "), f[last])
	}
	return nil
}

// Of returns the format that a file name's ending stands for.
func (f Formats) Of(path string) (string, error) {
	var known []string
	for _, name := range f {
		if ending, ok := endings[name]; ok {
			if strings.EqualFold(ending, filepath.Ext(path)) {
				return name, nil
			}
			known = append(known, ending)
		}
	}
	return "", fmt.Errorf("cannot tell the format of %s; end its name in one of: %s", path, strings.Join(known, " "))
}

// Render writes r in the named format.
func Render(w io.Writer, r *drill.Report, format string) error { return RenderAt(w, r, format, ".") }

// RenderAt is [Render] for the file at path, which SARIF points at if a drill has no file.
func RenderAt(w io.Writer, r *drill.Report, format, path string) error {
	switch strings.ToLower(format) {
	case "human":
		return Terminal(w, r, false)
	case "json":
		return WriteJSON(w, r)
	case "junit":
		return renderJUnit(w, view.Of(r))
	case "sarif":
		return renderSARIF(w, view.Of(r), path)
	case "markdown":
		return renderMarkdown(w, view.Of(r))
	case "html":
		return renderHTML(w, view.Of(r))
	}
	return AllFormats.Check(format)
}
