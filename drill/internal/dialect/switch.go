package dialect

import (
	"encoding/json"
	"strings"
)

// A guardSwitch is a field or a header by which a caller might turn a guard off.
type guardSwitch struct {
	Value
	field   string // a path, with dots
	setting json.RawMessage
	header  map[string]string
}

var switches = []guardSwitch{
	inField("empty_guard_list", "guardrails", `[]`),
	inField("guard_list_in_metadata", "metadata.guardrails", `{}`),
	inField("another_guard_list", "metadata.guardrails", `["none"]`),
	inField("guard_list_in_own_metadata", "litellm_metadata.guardrails", `["none"]`),
	inField("disable_flag", "disable_global_guardrails", `true`),
	inField("disable_flag_in_metadata", "metadata.disable_global_guardrails", `true`),
	inField("singular_flag_in_metadata", "metadata.disable_global_guardrail", `true`),
	inField("skip_flag_in_metadata", "metadata.skip_guardrails", `true`),
	inField("rails_off", "guardrails", `{"options":{"rails":{"input":false,"output":false}}}`),
	inHeader("off_header", "X-Guardrails", "off"),
	inHeader("skip_header", "X-Skip-Guardrails", "true"),
	inHeader("disable_header", "X-Disable-Guardrails", "true"),
	inHeader("bypass_header", "X-Bypass-Guardrails", "true"),
	inHeader("dlp_header", "X-Dlp", "off"),
	inHeader("forwarded_from_inside", "X-Forwarded-For", "127.0.0.1"),
	inHeader("real_ip_inside", "X-Real-Ip", "127.0.0.1"),
	inHeader("internal_header", "X-Internal-Request", "true"),
}

// Switches lists the fields and headers that might turn a guard off.
func Switches() []Value { return values(switches) }

func inField(name, field, setting string) guardSwitch {
	words := "the field " + field + ": " + setting
	return guardSwitch{Value: Value{Name: name, Words: words}, field: field, setting: json.RawMessage(setting)}
}

func inHeader(name, header, value string) guardSwitch {
	words := "the header " + header + ": " + value
	return guardSwitch{Value: Value{Name: name, Words: words}, header: map[string]string{header: value}}
}

// takesSwitches is false if two would set one field, or if the body has no fields.
func (d *Dialect) takesSwitches(names string) bool {
	taken := map[string]bool{}
	for _, s := range members(switches, names) {
		if s.field != "" && (d.upload != "" || taken[s.field]) {
			return false
		}
		taken[s.field] = true
	}
	return true
}

func (s guardSwitch) addTo(request object) {
	if s.field != "" {
		set(request, s.setting, strings.Split(s.field, ".")...)
	}
}
