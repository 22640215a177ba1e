package envelope_test

import (
	"testing"

	"mockryx/envelope"
)

func TestDataInBase64(t *testing.T) {
	const head = `{"specversion":"1.0","id":"i","source":"x","type":"t",`
	for name, rest := range map[string]string{
		"type first": `"datacontenttype":"application/json","data_base64": "eyJhIjoxfQ=="}`,
		"type last":  `"data_base64": "eyJhIjoxfQ==","datacontenttype":"application/json"}`,
		"no type":    `"data_base64": "eyJhIjoxfQ=="}`,
	} {
		if e, err := envelope.Decode(nil, []byte(head+rest)); err != nil || string(e.Data) != `{"a":1}` {
			t.Errorf("%s: data %s, error %v", name, e.Data, err)
		}
	}
	if e, err := envelope.Decode(nil, []byte(head+`"data_base64":"!"}`)); err == nil {
		t.Errorf("decoded as %+v", e)
	}
}
