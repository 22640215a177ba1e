// Package dialect knows the model APIs: how to write a prompt for each, where
// text can sit in it, and how to read its answer.
//
// A prompt is written once, in Messages form. [Dialect.Write] translates it, and
// [Dialect.Read] reads what came back. Each API has a file, and a row in [All].
package dialect

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Dialect is one model API.
type Dialect struct {
	Name  string // in vary.api
	Title string
	// Path is its route or, if that holds the model, how the route ends.
	Path string
	// Header is what the API demands beside the content type.
	Header map[string]string
	// Bearer is set if its clients send their key as a bearer token. KeyHeader is another header for it.
	Bearer    bool
	KeyHeader string
	// Drops lists the members of a prompt that it has no form for.
	Drops []string
	// Side is set if it asks for no generation, and Counts if it only counts tokens, which a gateway may do itself.
	Side, Counts bool
	// Modelless is set if a call names no model.
	Modelless bool

	// models stands before the model, if the route holds that. A stream's route then ends in streamPath.
	models, streamPath string
	// azure is its path on Azure, if it has one.
	azure string
	// of is the API below whose path it lies, if any.
	of *Dialect
	// upload is the name of the file in its body, if that is a multipart form and not JSON.
	upload string
	// translate turns a Messages request into this API's, in place. It is nil for Messages.
	translate func(request object)
	// places are the common places that it has, and fields its own, which are filled in after translating.
	places []string
	fields map[string]field
	// read takes in a whole answer or one frame, and reports whether it is in this API's form.
	read func(*reader, gjson.Result) bool
	// whole, if set, reads a body in place of the common reader.
	whole func(body string) Reply
}

// A field puts a payload into a translated request.
type field func(request object, payload string)

// All lists the APIs. The first is the default.
var All = slices.Concat(
	[]*Dialect{messages, chat, responses, gemini, completions, embeddings, countTokens, inputTokens, geminiCountTokens, compact},
	[]*Dialect{vertex, batches}, takingText(interactions, files, moderations, rerank, speech, transcription),
)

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
		streamed, _, _ := strings.Cut(d.streamPath, "?")
		if strings.HasSuffix(path, d.Path) || streamed != "" && strings.HasSuffix(path, streamed) {
			return d
		}
	}
	return nil
}

// Translates reports whether a prompt changes its form on the way to this API.
func (d *Dialect) Translates() bool { return d.translate != nil }

// Has reports whether the API has a place. Every API has the default, which is written as "".
func (d *Dialect) Has(place string) bool {
	return place == "" || slices.Contains(d.places, place) || d.fields[place] != nil
}

// sideRoute is a route that takes the prompt of d, less some members, and generates nothing.
func (d *Dialect) sideRoute(name, title, path string, less []string, read func(*reader, gjson.Result) bool) *Dialect {
	side := *d
	side.Name, side.Title, side.Path, side.Side, side.read, side.fields = name, title, path, true, read, nil
	side.of, side.azure, side.streamPath = d, "", ""
	side.places, side.Drops = promptPlaces, slices.Concat(d.Drops, less)
	side.translate = func(request object) {
		if d.Translates() {
			d.translate(request)
		}
		for _, key := range append(less, "stream", "max_tokens", "max_output_tokens", "generationConfig") {
			delete(request, key)
		}
	}
	return &side
}
