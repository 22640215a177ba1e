package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	schema = "taipanbox.dev/agent-event/v0.2"

	// markKey holds the mark of a simulated event inside data. The stack's
	// verifier drops a member beside data before it hashes, and then sees a broken chain.
	markKey = "mockryx_simulated"
)

// line is the agent-event JSON form.
type line struct {
	Schema     string          `json:"schema"`
	Time       string          `json:"ts"`
	Source     string          `json:"source"`
	Type       string          `json:"type"`
	AgentID    string          `json:"agent_id"`
	Severity   string          `json:"severity,omitempty"`
	RunID      string          `json:"run_id,omitempty"`
	OnBehalfOf []string        `json:"on_behalf_of,omitempty"`
	Data       json.RawMessage `json:"data,omitempty"`
	Simulated  any             `json:"simulated,omitempty"` // the mark in older logs; other producers may use the name for anything
	PrevHash   string          `json:"prev_hash,omitempty"`
}

// Line returns e as agent-event JSON, without a newline. prevHash is the
// [Hash] of the line before it, or empty at the start of a log.
func (e Event) Line(prevHash string) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	l := line{
		Schema:     schema,
		Time:       e.Time.UTC().Format(time.RFC3339Nano),
		Source:     e.Source,
		Type:       e.Type,
		AgentID:    e.AgentID,
		Severity:   e.Severity,
		RunID:      e.RunID,
		OnBehalfOf: e.OnBehalfOf,
		Data:       e.Data,
		PrevHash:   prevHash,
	}
	if members, ok := unmarkedMembers(e); ok {
		mark, _ := json.Marshal(e.simulatedMark()) // a string always encodes
		l.Data = object(append(members, `"`+markKey+`":`+string(mark)))
	} else if e.Simulated {
		l.Simulated = e.simulatedMark()
	}
	if err := enc.Encode(l); err != nil {
		return nil, fmt.Errorf("encode %s event: %w", e.kind(), err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}

// IsTorn reports whether text is the start of one of Mockryx's own lines. Another source's may be evidence, and is not.
func IsTorn(text []byte) bool {
	start, source := `{"schema":"`+schema+`","ts":"`, `","source":"`+Mockryx+`"`
	if len(text) == 0 || !bytes.HasPrefix([]byte(start), text[:min(len(text), len(start))]) || json.Valid(text) {
		return false
	}
	tooShortToTell := len(text) < len(start+"2006-01-02T15:04:05.999999999Z"+source)
	return tooShortToTell || bytes.Contains(text, []byte(source))
}

// ParseLine reads agent-event JSON of any schema version. The event has no ID.
func ParseLine(text []byte) (Event, error) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return Event{}, fmt.Errorf("not an agent-event: %w", err)
	}
	if l.Schema == "" || l.Time == "" || l.Source == "" || l.Type == "" || l.AgentID == "" {
		return Event{}, errors.New("not an agent-event: it needs schema, ts, source, type and agent_id")
	}
	at, err := time.Parse(time.RFC3339Nano, l.Time)
	if err != nil {
		return Event{}, errors.New("not an agent-event: ts is not an RFC 3339 time")
	}
	e := Event{
		Time:       at.UTC(),
		Source:     l.Source,
		Type:       l.Type,
		AgentID:    l.AgentID,
		Severity:   l.Severity,
		RunID:      l.RunID,
		OnBehalfOf: l.OnBehalfOf,
		Data:       l.Data,
	}
	e.Simulated = gjson.GetBytes(e.Data, markKey).Str == e.kind()
	if members, ok := unmarkedMembers(e); ok {
		e.Data = object(members)
	}
	e.Simulated = e.Simulated || l.Simulated == e.kind()
	return e, nil
}

// unmarkedMembers returns the data's members but the mark, if e is simulated and its data is an object or absent.
func unmarkedMembers(e Event) (members []string, ok bool) {
	if !e.Simulated || len(e.Data) == 0 {
		return nil, e.Simulated
	}
	data := gjson.ParseBytes(e.Data)
	if !data.IsObject() || !json.Valid(e.Data) {
		return nil, false
	}
	data.ForEach(func(name, value gjson.Result) bool {
		if name.Str != markKey {
			members = append(members, name.Raw+":"+value.Raw)
		}
		return true
	})
	return members, true
}

func object(members []string) json.RawMessage {
	if len(members) == 0 {
		return nil
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
