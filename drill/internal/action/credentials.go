package action

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/wire"
)

// keyHeaders are those in which an operator may have given a key by hand.
var keyHeaders = []string{"Authorization", "X-Api-Key"}

// KeyOf returns the key by which the gateway knows a caller, or the run if that is "". It may be empty.
func (a *Access) KeyOf(caller string) string {
	if caller != "" {
		return a.Callers[caller]
	}
	return cmp.Or(strings.TrimPrefix(a.Headers.Get(keyHeaders[0]), "Bearer "), a.Headers.Get(keyHeaders[1]), a.APIKey)
}

// addCredentials adds what the operator gave for the gateway. d may be nil.
// A --header wins over a header of ours, but not over a caller's key: two callers would then be one.
func (a *Access) addCredentials(s *Step, c *wire.Call, d *dialect.Dialect) {
	key, variable, caller := a.APIKey, "MOCKRYX_API_KEY", s.Caller
	if caller != "" {
		key, variable = a.Callers[caller], variableFor("CALLER_", caller)
	}
	if key != "" {
		c.Headers = append(c.Headers, wire.Header{Name: "X-Api-Key", Value: key, Variable: variable})
		if (d != nil && d.Bearer || caller != "") && c.URL.User == nil {
			c.Headers = append(c.Headers, wire.Header{Name: "Authorization", Prefix: "Bearer ", Value: key, Variable: variable})
		}
		if d != nil && d.KeyHeader != "" {
			c.Headers = append(c.Headers, wire.Header{Name: d.KeyHeader, Value: key, Variable: variable})
		}
	}
	if a.ClientKey != "" {
		c.Headers = append(c.Headers, wire.Header{Name: tokenfuse.KeyHeader, Value: a.ClientKey, Variable: "MOCKRYX_CLIENT_KEY"})
	}
	for _, name := range slices.Sorted(maps.Keys(a.Headers)) {
		if caller != "" && slices.Contains(keyHeaders, name) {
			continue
		}
		c.Remove(name)
		for _, value := range a.Headers[name] {
			c.Headers = append(c.Headers, wire.Header{Name: name, Value: value, Variable: variableFor("HEADER_", name)})
		}
	}
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

func variableFor(prefix, name string) string {
	return prefix + notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
}
