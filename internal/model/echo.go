package model

import (
	"encoding/json"
	"strings"
)

const maxEcho = 4 << 10

// Echo returns the start of the first string in the body that holds the marker and more, less that marker.
func (r Call) Echo(marker string) string {
	unmark := strings.NewReplacer("[ref "+marker+"]", "", marker, "")
	decoder := json.NewDecoder(strings.NewReader(r.Body))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return ""
		}
		text, _ := token.(string)
		if !strings.Contains(text, marker) {
			continue
		}
		text = strings.TrimSpace(unmark.Replace(text))
		if text != "" {
			return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxEcho)], ""))
		}
	}
}
