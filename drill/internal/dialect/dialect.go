// Package dialect knows the model APIs: how to write a prompt for each, and how to read its answer.
//
// A prompt is written once, in Messages form. [Dialect.Write] translates it, and
// [Dialect.Read] reads what came back. Each API has a file, and a row in [All].
package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A Dialect is one model API.
type Dialect struct {
	Name  string // in vary.api
	Title string
	Path  string
	// Header is what the API demands beside the content type.
	Header map[string]string
	// Bearer is set if its clients send their key as a bearer token.
	Bearer bool
	// Drops lists the members of a prompt that it has no form for.
	Drops []string

	// translate turns a Messages request into this API's, in place. It is nil for Messages.
	translate func(request object)
	// read takes in a whole answer or one frame, and reports whether it is in this API's form.
	read func(*reader, gjson.Result) bool
}

// All lists the APIs. The first is the default.
var All = []*Dialect{messages, chat, responses}

// Names lists the names in [All].
func Names() (names []string) {
	for _, d := range All {
		names = append(names, d.Name)
	}
	return names
}

// Named returns the dialect of that name, or else the default.
func Named(name string) *Dialect {
	for _, d := range All {
		if d.Name == name {
			return d
		}
	}
	return All[0]
}

// At returns the dialect that a path ends in, or nil.
func At(path string) *Dialect {
	for _, d := range All {
		if strings.HasSuffix(path, d.Path) {
			return d
		}
	}
	return nil
}

// Translates reports whether a prompt changes its form on the way to this API.
func (d *Dialect) Translates() bool { return d.translate != nil }
