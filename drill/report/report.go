// Package report turns one [drill.Report] into what people and programs read.
//
// [Render] and [Save] write it in a format, [Read] loads it again, and
// [Opening] and [Closing] give the events that announce it.
package report

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"mockryx/drill"
	"mockryx/drill/report/view"
)

type format struct{ name, ending string }

var formats = []format{
	{"human", ""}, {"json", ".json"}, {"junit", ".xml"}, {"sarif", ".sarif"}, {"markdown", ".md"}, {"html", ".html"},
}

// CheckFormat returns an error if there is no format of that name.
func CheckFormat(name string) error {
	var names []string
	for _, f := range formats {
		if strings.EqualFold(f.name, name) {
			return nil
		}
		names = append(names, f.name)
	}
	return fmt.Errorf("unknown format %q; use one of: %s", name, strings.Join(names, ", "))
}

// FormatOf returns the format that a file name's ending stands for.
func FormatOf(path string) (string, error) {
	var endings []string
	for _, f := range formats {
		if f.ending != "" && strings.EqualFold(f.ending, filepath.Ext(path)) {
			return f.name, nil
		}
		endings = append(endings, f.ending)
	}
	return "", fmt.Errorf("cannot tell the format of %s; end its name in one of:%s", path, strings.Join(endings, " "))
}

// Render writes r in the named format.
func Render(w io.Writer, r *drill.Report, format string) error { return renderAt(w, r, format, ".") }

// renderAt is given the path of what it writes, or the working directory.
func renderAt(w io.Writer, r *drill.Report, format, path string) error {
	switch strings.ToLower(format) {
	case "human":
		return Terminal(w, r, false)
	case "json":
		return writeJSON(w, r)
	case "junit":
		return renderJUnit(w, view.Of(r))
	case "sarif":
		return renderSARIF(w, view.Of(r), path)
	case "markdown":
		return renderMarkdown(w, view.Of(r))
	case "html":
		return renderHTML(w, view.Of(r))
	}
	return CheckFormat(format)
}
