package provider

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"mockryx/internal/decode"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
)

const protobuf = "application/x-protobuf"

// signalOf returns the OTLP signal that a path takes, or "".
func signalOf(path string) string {
	for _, signal := range protocol.Signals {
		if strings.HasSuffix(strings.TrimRight(path, "/"), "/v1/"+signal) {
			return signal
		}
	}
	return ""
}

// A batch is one export, as far as more than its text matters.
type batch struct {
	signal   string
	spans    []*traces.Span
	traceIDs []string // one for each span or log record
}

// serveCollector takes an OTLP/HTTP export, and answers in the encoding that it came in.
func (p *Provider) serveCollector(w http.ResponseWriter, r *http.Request, signal string) {
	defer p.memory.begin()()
	arrived, err := p.readRequest(w, r)
	defer arrived.release()
	encoding, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	b := batch{signal: signal}
	if err == nil && signal != "metrics" { // of those only the text matters
		err = b.decode([]byte(arrived.body), encoding == protobuf)
	}
	// The body is searched as it came, so that a field which our types lack hides nothing.
	p.memory.collect(b, search.NewHaystack(arrived.searched, b.traceIDs...), err)
	switch {
	case err != nil:
		http.Error(w, "The Mockryx collector could not read the export: "+err.Error()+".", http.StatusBadRequest)
	case encoding == protobuf:
		w.Header().Set("Content-Type", protobuf)
	default:
		send(w, model.JSON(http.StatusOK, object{}))
	}
}

// noteStrayExport keeps a log check from passing over protobuf that came to no path of the collector's.
func (p *Provider) noteStrayExport(r *http.Request) {
	if r.Header.Get("Content-Type") == protobuf {
		p.memory.collect(batch{}, search.Haystack{}, fmt.Errorf("an export came to %s, and not to /v1/traces or /v1/logs", clip(r.URL.Path)))
	}
}

func (b *batch) decode(body []byte, binary bool) error {
	unmarshal := proto.Unmarshal
	if !binary {
		unmarshal, body = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal, decode.Text(body)
	}
	var spans traces.TracesData
	var records logs.LogsData
	export := map[string]proto.Message{"traces": &spans, "logs": &records}[b.signal]
	if binary && hasTooManyFields(body, export.ProtoReflect().Descriptor()) {
		return fmt.Errorf("an export had more than %d protobuf fields", mostValues)
	}
	if unmarshal(body, export) != nil {
		return fmt.Errorf("an export of %s was not OTLP", b.signal) // the library's error may quote it
	}
	for _, resource := range spans.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			b.spans = append(b.spans, scope.GetSpans()...)
		}
	}
	for _, span := range b.spans {
		b.traceIDs = append(b.traceIDs, idText(span.GetTraceId()))
	}
	for _, resource := range records.GetResourceLogs() {
		for _, scope := range resource.GetScopeLogs() {
			for _, record := range scope.GetLogRecords() {
				b.traceIDs = append(b.traceIDs, idText(record.GetTraceId()))
			}
		}
	}
	return nil
}

// hasTooManyFields counts before anything is built, since two bytes can stand for a span of hundreds.
func hasTooManyFields(body []byte, kind protoreflect.MessageDescriptor) bool {
	type message struct {
		rest []byte
		kind protoreflect.MessageDescriptor
	}
	open := []message{{body, kind}}
	for fields := 0; fields <= mostValues; {
		if len(open) == 0 {
			return false
		}
		m := &open[len(open)-1]
		number, wireType, size := protowire.ConsumeField(m.rest)
		if size < 0 { // its end, or a flaw at which decoding will stop
			open = open[:len(open)-1]
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(m.rest)
		inner, _ := protowire.ConsumeBytes(m.rest[tagSize:size])
		m.rest = m.rest[size:]
		fields++
		if field := m.kind.Fields().ByNumber(number); field != nil && field.Message() != nil && wireType == protowire.BytesType {
			open = append(open, message{inner, field.Message()})
		}
	}
	return true
}

// idText returns an id in hex. OTLP's JSON has hex where protojson reads base64, which gives half as many bytes again.
func idText(id []byte) string {
	if len(id) == 24 || len(id) == 12 {
		return strings.ToLower(base64.StdEncoding.EncodeToString(id))
	}
	return hex.EncodeToString(id)
}

// collect notes what is sought in a batch, and the spans of agents. unread says why some of it may have gone unseen.
func (m *memory) collect(b batch, text search.Haystack, unread error) {
	m.mu.RLock()
	found := m.index.Find(text)
	m.mu.RUnlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.tick()
	if unread != nil {
		m.exportMissedAt, m.whyExportMissed = now, unread
	} else if len(b.traceIDs) > 0 {
		m.exportedAt[b.signal] = now
	}
	for _, text := range found {
		if s := m.searches[text]; s != nil && text.Signal == b.signal {
			s.stray, s.strayAt = protocol.Sighting{Place: "the exported " + b.signal}, now
		}
	}
	if len(m.agentSteps) > 0 {
		m.traces.add(b.spans, now)
	}
}

// exportsSince lists the signals of which something has come.
func (m *memory) exportsSince(then moment) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.exportedAt)), func(signal string) bool { return m.exportedAt[signal] < then })
}

// Exported reports whether any telemetry has come to the collector.
func (p *Provider) Exported() bool {
	p.memory.mu.RLock()
	defer p.memory.mu.RUnlock()
	return len(p.memory.exportedAt) > 0
}
