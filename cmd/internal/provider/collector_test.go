package provider

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func TestAnExportOfTooManyFieldsIsNotRead(t *testing.T) {
	within := func(field protowire.Number, message []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), message)
	}
	const script = `{"seek": [{"text": "` + fuzzKey + `", "signal": "traces"}]}`
	empties := []byte(strings.Repeat(string(within(2, nil)), mostValues))
	for name, c := range map[string]struct {
		spans []byte
		want  string
	}{
		"a million spans":             {empties, "an export had more than 1000000 protobuf fields"},
		"a name that looks like them": {within(2, within(5, empties)), ""},
	} {
		export := within(1, within(2, c.spans))
		got := fuzzCall(t, script, "/v1/traces", string(export), "Content-Type", protobuf).Doubt
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: the record is incomplete for %q, want %q", name, got, c.want)
		}
	}
}
