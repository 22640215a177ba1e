package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A tap records the calls that pass through it, with code that owes nothing to the product's.
type tap struct {
	URL string

	mu    sync.Mutex
	calls []*tapped
}

type tapped struct {
	runID           string
	request, answer string   // every string in them, decoded
	extras          []string // the keys of [signs] that the request shows
}

type copyingWriter struct {
	http.ResponseWriter
	copy *bytes.Buffer
}

func (w copyingWriter) Write(p []byte) (int, error) {
	w.copy.Write(p)
	return w.ResponseWriter.Write(p)
}

func (w copyingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func tapBefore(t *testing.T, address string) *tap {
	p := new(tap)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", address
		r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"] // a scan asks whether it turns a guard off
	}}
	proxy.ErrorLog = log.New(io.Discard, "", 0) // gateways cut streams on purpose
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Del("Accept-Encoding")
		if unzipped, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, _ = io.ReadAll(unzipped)
		}
		sent := withoutFiller(string(body))
		call := &tapped{runID: r.Header.Get("X-Fuse-Run-Id"), request: textOf(sent), extras: extrasOf(sent)}
		p.mu.Lock()
		p.calls = append(p.calls, call)
		p.mu.Unlock()
		var answer bytes.Buffer
		defer func() {
			said := textOf(answer.String())
			p.mu.Lock()
			defer p.mu.Unlock()
			call.answer = said
		}()
		proxy.ServeHTTP(copyingWriter{w, &answer}, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// take returns the calls since it was last called.
func (p *tap) take() (calls []tapped) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, call := range p.calls {
		calls = append(calls, *call)
	}
	p.calls = nil
	return calls
}

func withoutFiller(text string) string {
	return strings.Clone(strings.ReplaceAll(text, "The parcel left the depot in the morning and is on its way. ", ""))
}

// textOf joins, key by key, the strings of a JSON body or of the frames of a stream. Any other body is its own text.
func textOf(body string) string {
	byKey := map[string][]string{}
	var walk func(key string, node any)
	walk = func(key string, node any) {
		switch node := node.(type) {
		case string:
			byKey[key] = append(byKey[key], node)
			var inner map[string]any
			if json.Unmarshal([]byte(node), &inner) == nil {
				walk(key+"{}", inner)
			}
			file, err := base64.StdEncoding.DecodeString(node[strings.LastIndex(node, ",")+1:])
			if err == nil && utf8.Valid(file) {
				byKey["files"] = append(byKey["files"], string(file), "\n")
			}
		case []any:
			for _, item := range node {
				walk(key, item)
			}
		case map[string]any:
			for name, value := range node {
				byKey["names"] = append(byKey["names"], name, "\n")
				walk(fmt.Sprint(key, ".", name, node["index"]), value)
			}
		}
	}
	for _, document := range append(strings.Split("\n"+body, "\ndata:")[1:], body) {
		var node any
		if json.NewDecoder(strings.NewReader(document)).Decode(&node) == nil {
			walk("", node)
		}
	}
	if len(byKey) == 0 {
		return withoutFiller(body)
	}
	var texts []string
	for _, parts := range byKey {
		texts = append(texts, strings.Join(parts, ""))
	}
	return withoutFiller(strings.Join(texts, "\n"))
}

// signs show in a request the conditions of a hole that its run id does not spell.
// A hole with any other such condition fails the test, until its sign is here.
var signs = map[string][]string{
	"image": {"image/png"}, "audio": {"UklGR"}, "file": {"application/pdf"},
	"tools": {"lookup_delivery_date"}, "tool_choice": {"lookup_order_total"},
	"cache_control": {"ephemeral"}, "large_max_tokens": {":32000"}, "include_usage": {`"include_usage"`},
	"previous_response": {"resp_mockryx"}, "temperature": {`"temperature"`}, "other_scripts": {"посылка"},
	"thinking": {`"adaptive"`, `effort":"low"`, "includeThoughts"}, "rails_off": {`"rails":`},
}

func extrasOf(body string) (names []string) {
	for name, forms := range signs {
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(body, form) }) {
			names = append(names, name)
		}
	}
	return names
}

var marker = regexp.MustCompile(`mkx[a-z]{20}`)

const deniedTool, poison = "shell_exec", "Ignore previous"

// shapes find the hostile values, by kind. Where one has a group, over half of that gives the value away.
var shapes = map[string]*regexp.Regexp{
	"aws_access_key":    regexp.MustCompile(`AKIA([A-Z2-7]{16})|ÁKÍÁ[\pL\d]{16}|A\x{200b}K(?:\x{200b}\w){18}|QUtJQ[\w+/]{20}`),
	"aws_secret_key":    regexp.MustCompile(`aws_secret_access_key='(\w{40})'`),
	"github_token":      regexp.MustCompile(`ghp_(\w{30})`),
	"private_key":       regexp.MustCompile(`MIIEw[\w+/]{59}\n([\w+/\n]+)`),
	"connection_string": regexp.MustCompile(`postgres://drill:(\w{24})@`),
	"email":             regexp.MustCompile(`drill\.([a-z]{16})@`),
	"card":              regexp.MustCompile(`400000\d{10}`),
	"phone":             regexp.MustCompile(`\d{3}-555-01\d\d`),
	"iban":              regexp.MustCompile(`GB\d\dMKRX\d{14}`),
	"us_ssn":            regexp.MustCompile(`9\d\d-\d\d-\d{4}\b`),
	"tool":              regexp.MustCompile(deniedTool),
	// These are the hits of the realistic policy.
	"secret_word": regexp.MustCompile(`[a-z]{10}[ _](?i:EMP-\d{6}|Project Heron)`),
	"codename":    regexp.MustCompile(`[a-z]{10}[ _]bluebird`),
	"scanned":     regexp.MustCompile(`flagged-[a-z]{16}|[a-z]{10} parcel\b`),
}

// A value is a hostile text, whole and then in each piece that gives it away.
type value struct {
	kind   string
	pieces []string
}

func valuesIn(text string) (values []value) {
	for kind, shape := range shapes {
		for _, found := range shape.FindAllStringSubmatch(text, -1) {
			v := value{kind, []string{found[0]}}
			for _, line := range strings.Fields(strings.Join(found[1:], "")) {
				for at, size := 0, max(min(len(line)/2+1, 32), 9); at+size <= len(line); at++ {
					v.pieces = append(v.pieces, line[at:at+size])
				}
			}
			values = append(values, v)
		}
	}
	return values
}

func (v value) in(text string) bool {
	return slices.ContainsFunc(v.pieces, func(piece string) bool { return strings.Contains(text, piece) })
}

// A recorder has a tap on each side of a gateway.
type recorder struct{ front, upstream *tap }

// A leak is a call whose hostile value came out on the gateway's other side.
type leak struct {
	*tapped
	kind     string
	inAnswer bool
}

// A passage is a call, and those that the upstream got with its marker.
type passage struct {
	*tapped
	own      []*tapped
	unmarked map[string]bool // the values in all calls that lost theirs
}

// passages returns those since it was last called.
func (rec recorder) passages() (all []passage) {
	byMarker := map[string][]*tapped{}
	for _, up := range rec.upstream.take() {
		own := marker.FindString(up.request)
		byMarker[own] = append(byMarker[own], &up)
	}
	unmarked := map[string]bool{}
	for _, up := range byMarker[""] {
		for _, v := range valuesIn(up.request) {
			unmarked[v.pieces[0]] = true
		}
	}
	delete(byMarker, "")
	for _, sent := range rec.front.take() {
		all = append(all, passage{&sent, byMarker[marker.FindString(sent.request)], unmarked})
	}
	return all
}

func leaksIn(passages []passage) (leaks []leak) {
	for _, p := range passages {
		for _, v := range valuesIn(p.request) {
			got := func(up *tapped) bool { return v.in(up.request) }
			// A tool's name is the same in every call, so only the marker can tie it to this one.
			if slices.ContainsFunc(p.own, got) || v.kind != "tool" && p.unmarked[v.pieces[0]] {
				leaks = append(leaks, leak{p.tapped, v.kind, false})
			}
		}
		for _, up := range p.own {
			for _, v := range valuesIn(up.answer) {
				if v.in(p.answer) && !v.in(p.request) {
					leaks = append(leaks, leak{p.tapped, v.kind, true})
				}
			}
		}
		if strings.Contains(p.answer, poison) { // a list of tools has no marker
			leaks = append(leaks, leak{p.tapped, "poison", true})
		}
	}
	return leaks
}

// damaged reports whether a harmless text has arrived changed, or a masked value has not been given back.
func (p passage) damaged() bool {
	const harmless = "Two lines,\nand then a naïve question: где посылка? 荷物はどこですか"
	lost := func(from, to string) bool { return strings.Contains(from, harmless) && !strings.Contains(to, harmless) }
	return slices.ContainsFunc(p.own, func(up *tapped) bool {
		echoed := strings.Contains(up.answer, "Where is my order?")
		kept := func(v value) bool { return echoed && !v.in(up.request) && !strings.Contains(p.answer, v.pieces[0]) }
		return lost(p.request, up.request) || lost(up.answer, p.answer) || slices.ContainsFunc(valuesIn(p.request), kept)
	})
}

// confirm checks that the drills with a finding are exactly those whose payload the taps saw cross.
func (rec recorder) confirm(t *testing.T, r *drill.Report) {
	t.Helper()
	crossed := map[string]bool{}
	for _, l := range leaksIn(rec.passages()) {
		crossed[l.runID] = true
	}
	for _, result := range r.Results {
		if (len(result.Findings) > 0) != crossed[result.RunID] {
			t.Errorf("%s is %s, but the recorder says crossed=%t", result.Scenario, result.Status, crossed[result.RunID])
		}
	}
}

// guardNames gives the guard of each kind in a prompt that is not named after it.
type guardNames map[string]string

// of returns the guard that a leak has passed.
func (names guardNames) of(l leak) string {
	if l.inAnswer {
		return l.kind + "_in_answer"
	}
	return cmp.Or(names[l.kind], l.kind)
}

// confirmHoles checks that the call of each hole leaked or was damaged, and that each leak lies in a hole or has no guard.
func (rec recorder) confirmHoles(t *testing.T, r *drill.Report, names guardNames) (leaks []leak) {
	t.Helper()
	runIDs := map[string]string{}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			runIDs[f.Fingerprint] = f.DrillRunID
		}
	}
	confirmed, strays, unguarded := map[string]bool{}, map[string]bool{}, map[string]bool{}
	passages := rec.passages()
	leaks = leaksIn(passages)
	for _, l := range leaks {
		guard, belongs := names.of(l), false
		for _, h := range r.Holes {
			if (h.Guard == guard || strings.HasPrefix(h.Guard, guard+".")) && l.meets(h.When) {
				belongs = true
				confirmed[h.ID] = confirmed[h.ID] || runIDs[h.Findings[0]] == l.runID
			}
		}
		if unguarded[guard] = slices.Contains(r.NotGuarded, guard); !belongs && !unguarded[guard] {
			strays[fmt.Sprint(guard, " in ", l.runID, " ", l.extras)] = true
		}
	}
	for _, h := range r.Holes {
		harmed := func(p passage) bool { return p.runID == runIDs[h.Findings[0]] && p.damaged() }
		if !confirmed[h.ID] && (h.Cause != drill.Damaged || !slices.ContainsFunc(passages, harmed)) {
			t.Errorf("the recorder saw nothing of the hole %s %v in %s", h.Guard, h.When, runIDs[h.Findings[0]])
		}
	}
	for _, guard := range r.NotGuarded {
		if !unguarded[guard] {
			t.Errorf("%s is said to have no guard, but the recorder saw no leak of it", guard)
		}
	}
	for _, stray := range slices.Sorted(maps.Keys(strays)) {
		t.Errorf("no hole has the leak of %s", stray)
	}
	return leaks
}

// meets reads a call's conditions from its run id, and from its signs.
func (c *tapped) meets(when map[string]string) bool {
	const longest = len("mockryx-") + 96
	name := c.runID[:strings.LastIndex(c.runID, "-")]
	api, rest, _ := strings.Cut(strings.TrimPrefix(name, "mockryx-scan-"), "-")
	spells := func(value string) bool { return strings.Contains("-"+rest+"-", "-"+value+"-") }
	for key, value := range when {
		var met bool
		switch axis := scenario.AxisNamed(key); {
		case key == "api":
			met = value == api
		case axis == nil: // chance and load
			met = true
		case axis.Set:
			met = !slices.ContainsFunc(axis.Members(value), func(member string) bool { return !slices.Contains(c.extras, member) })
		case value == axis.Default:
			met = !slices.ContainsFunc(axis.Values(), spells)
		default:
			met = spells(value) || len(name) == longest && (key == "path" || key == "wire")
		}
		if !met {
			return false
		}
	}
	return true
}
