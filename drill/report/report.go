// Package report turns one [drill.Report] into what people and programs read.
//
// [Render] and [Save] write it in a format, [Read] loads it again, and
// [Opening] and [Closing] give the events that announce it.
package report

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"mockryx/drill"
)

type format struct {
	name    string
	endings []string
	render  func(io.Writer, *drill.Report) error
}

var formats = []format{
	{"human", nil, func(w io.Writer, r *drill.Report) error { return Terminal(w, r, false) }},
	{"json", []string{".json"}, renderJSON},
	{"junit", []string{".xml"}, renderJUnit},
	{"sarif", []string{".sarif"}, renderSARIF},
	{"markdown", []string{".md"}, renderMarkdown},
	{"html", []string{".html"}, renderHTML},
}

func lookUp(name string) (format, error) {
	var names []string
	for _, f := range formats {
		if strings.EqualFold(f.name, name) {
			return f, nil
		}
		names = append(names, f.name)
	}
	return format{}, fmt.Errorf("unknown format %q; use one of: %s", name, strings.Join(names, ", "))
}

// CheckFormat returns an error if there is no format of that name.
func CheckFormat(name string) error {
	_, err := lookUp(name)
	return err
}

// FormatOf returns the format that a file name's ending stands for.
func FormatOf(path string) (string, error) {
	var endings []string
	for _, f := range formats {
		if slices.Contains(f.endings, strings.ToLower(filepath.Ext(path))) {
			return f.name, nil
		}
		endings = append(endings, f.endings...)
	}
	return "", fmt.Errorf("cannot tell the format of %s; end its name in one of: %s", path, strings.Join(endings, " "))
}

// Render writes r in the named format.
func Render(w io.Writer, r *drill.Report, format string) error {
	f, err := lookUp(format)
	if err != nil {
		return err
	}
	return f.render(w, r)
}
