package envelope

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/tidwall/gjson"

	"mockryx/internal/decode"
)

// ContentType labels a structured CloudEvent.
const ContentType = event.ApplicationCloudEventsJSON

// CloudEvents extension names may hold only lower-case letters and digits.
const (
	extRunID      = "runid"
	extSeverity   = "severity"
	extOnBehalfOf = "onbehalfof"
	extSimulated  = "simulated"
)

// CloudEvent returns e as a structured CloudEvent 1.0.
func (e Event) CloudEvent() ([]byte, error) {
	ce := event.New()
	ce.SetID(e.ID)
	ce.SetSource(e.Source)
	ce.SetType(e.Type)
	ce.SetSubject(e.AgentID)
	ce.SetTime(e.Time)
	for name, value := range map[string]string{
		extRunID:      e.RunID,
		extSeverity:   e.Severity,
		extOnBehalfOf: strings.Join(e.OnBehalfOf, ","),
		extSimulated:  e.simulatedMark(),
	} {
		if value != "" {
			ce.SetExtension(name, value)
		}
	}
	if len(e.Data) > 0 {
		ce.SetDataContentType(event.ApplicationJSON)
		ce.DataEncoded = e.Data
	}
	if err := ce.Validate(); err != nil {
		return nil, fmt.Errorf("encode %s event: %w", e.kind(), err)
	}
	return ce.MarshalJSON()
}

// Decode reads a bus message: a structured or binary CloudEvent, or bare
// agent-event JSON. Header names may be in any case.
func Decode(header map[string][]string, body []byte) (Event, error) {
	body = decode.TrimMark(body)
	attributes := binaryAttributes(header)
	switch {
	case attributes["specversion"] != "":
		return decodeBinary(attributes, body)
	case gjson.GetBytes(body, "specversion").Exists():
		return decodeStructured(body)
	default:
		return ParseLine(body)
	}
}

// binaryAttributes returns the ce- headers, unless the message says that it is structured.
func binaryAttributes(header map[string][]string) map[string]string {
	attributes := map[string]string{}
	for name, values := range header {
		if len(values) == 0 {
			continue
		}
		name, value := strings.ToLower(name), values[0]
		if name == "content-type" && strings.HasPrefix(strings.ToLower(value), "application/cloudevents") {
			return nil
		}
		if attribute, ok := strings.CutPrefix(name, "ce-"); ok {
			// The binding asks for percent-encoding; the Go SDK sends none.
			if decoded, err := url.PathUnescape(value); err == nil {
				value = decoded
			}
			attributes[attribute] = value
		}
	}
	return attributes
}

func decodeBinary(attributes map[string]string, body []byte) (Event, error) {
	e := Event{
		ID:      attributes["id"],
		Source:  attributes["source"],
		Type:    attributes["type"],
		AgentID: attributes["subject"],
	}
	if e.ID == "" || e.Source == "" || e.Type == "" {
		return Event{}, errors.New("not a CloudEvent: it needs ce-id, ce-source and ce-type")
	}
	if text := attributes["time"]; text != "" {
		at, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return Event{}, errors.New("not a CloudEvent: ce-time is not an RFC 3339 time")
		}
		e.Time = at.UTC()
	}
	return e.with(body, func(name string) string { return attributes[name] }), nil
}

func decodeStructured(body []byte) (Event, error) {
	var ce event.Event
	if err := unmarshal(body, &ce); err != nil {
		return Event{}, fmt.Errorf("not a CloudEvent: %w", err)
	}
	if err := ce.Validate(); err != nil {
		return Event{}, fmt.Errorf("not a CloudEvent: %w", err)
	}
	e := Event{ID: ce.ID(), Time: ce.Time().UTC(), Source: ce.Source(), Type: ce.Type(), AgentID: ce.Subject()}
	extensions := ce.Extensions()
	return e.with(ce.Data(), func(name string) string {
		value, _ := extensions[name].(string)
		return value
	}), nil
}

// unmarshal reads data_base64 itself, since the SDK trips over a space before it unless datacontenttype comes first.
func unmarshal(body []byte, ce *event.Event) error {
	const key = "data_base64"
	if !gjson.GetBytes(body, key).Exists() {
		return ce.UnmarshalJSON(body)
	}
	var members map[string]json.RawMessage
	var data []byte
	if err := json.Unmarshal(body, &members); err != nil {
		return err
	}
	if err := json.Unmarshal(members[key], &data); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	delete(members, key)
	rest, _ := json.Marshal(members) // it has just been read
	err := ce.UnmarshalJSON(rest)
	if data != nil {
		ce.DataEncoded = data
	}
	return err
}

// with adds what both CloudEvents forms carry beside the core attributes.
func (e Event) with(data []byte, extension func(name string) string) Event {
	if json.Valid(data) {
		e.Data = data
	}
	e.RunID = extension(extRunID)
	e.Severity = extension(extSeverity)
	e.Simulated = extension(extSimulated) == e.kind()
	if chain := extension(extOnBehalfOf); chain != "" {
		e.OnBehalfOf = strings.Split(chain, ",")
	}
	return e
}
