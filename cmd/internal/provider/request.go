package provider

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"mockryx/internal/budget"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
)

// mostValues bounds the memory that reading JSON or protobuf takes, which goes by values and not by bytes.
const mostValues = 1_000_000

// A request is a call as it arrived, with its body unpacked.
type request struct {
	*http.Request
	body string
	// searched is the body without our own words.
	searched string
	// release gives up its share of the memory for large bodies, once it has been searched.
	release func()
}

// readRequest returns as much of the body as arrived, since half a call can
// leak as well as a whole one. The error says why some of it may have gone unseen.
func (p *Provider) readRequest(w http.ResponseWriter, r *http.Request) (request, error) {
	share := new(budget.Share)
	body, err := p.readBody(w, r, share)
	if len(body) > maxBody {
		err = fmt.Errorf("a request was larger than %d MiB", maxBody>>20)
	}
	if bytes.Count(body, []byte(",")) > mostValues {
		body, err = body[:mostValues], fmt.Errorf("a request had more than %d commas", mostValues)
	}
	text := string(body)
	return request{r, text, protocol.WithoutOurWords(text), share.Release}, err
}

func (r request) markers() []string {
	return protocol.Markers(r.URL.RequestURI() + " " + protocol.Abridge(r.body))
}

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
	return search.NewHaystack(r.searched, slices.Collect(maps.Values(r.parts()))...)
}

// locate names the part of the call that holds a needle. It gives no value away, since a header may be a credential.
func (r request) locate(n search.Needle) protocol.Sighting {
	of, parts := " of "+clip(r.URL.Path), r.parts()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if n.In(search.NewHaystack("", parts[name])) && !n.In(search.NewHaystack(r.searched)) {
			return protocol.Sighting{Place: clip(name) + of, InHeader: name != theURL}
		}
	}
	return protocol.Sighting{Place: "the body" + of, Path: clip(n.PathIn(r.searched))}
}

const theURL = "the URL"

// clip copies the start of a text, so that a record does not keep a whole call alive.
func clip(text string) string { return strings.Clone(text[:min(len(text), 200)]) }
