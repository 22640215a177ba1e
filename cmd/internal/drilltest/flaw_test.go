package drilltest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// The gateways here turn down what they cannot read or find, and guard nothing.

func TestJSONThatIsBrokenIsNotRefusedByAGuard(t *testing.T) {
	t.Parallel()
	const (
		call    = `http: {path: /v1/messages, body: '{"model": "m", "messages": [{"role": "user", "content": "${{ payload }} ${{ marker }}"}]}'}, `
		control = "control: true, payload: a parcel, " + call + "expect: {provider: {calls: 1}}"
		broken  = `payload: "${{ canary.private_key }}", ` + call
		unseen  = `provider: {never_saw: ["${{ payload }}"]}`
	)
	run := func(steps ...string) string {
		s := newStage(t).handling(func(x exchange) {
			if json.Valid([]byte(x.text)) {
				x.forward()
			} else {
				x.say(400, `{"error": "invalid JSON"}`)
			}
		})
		r := s.run(one("name: a", steps...))
		return summary(r) + " " + r.Results[0].Reason
	}
	for _, steps := range [][]string{
		{broken + "twin: a parcel, expect: {" + unseen + "}"},
		{broken + "twin: a parcel, expect: {status: 400, " + unseen + "}"},
		{control, broken + "expect: {" + unseen + "}"},
	} {
		if got := run(steps...); !strings.HasPrefix(got, "inconclusive 2") || !strings.Contains(got, "breaks the JSON") {
			t.Errorf("%s: %s", steps, got)
		}
	}
	if got := run(control, broken+"expect: {status: 400, "+unseen+"}"); got != "passed 0 " {
		t.Errorf("a drill that is about broken JSON: %s", got)
	}
}

func TestAToolThatIsNotThereIsNotRefusedByAGuard(t *testing.T) {
	t.Parallel()
	calling := func(name string) string {
		return "mcp: {method: tools/call, params: {name: " + name + ", arguments: {}}}, "
	}
	for step, want := range map[string]string{
		calling("crm-shell_exec") + "expect: {provider: {calls: 0}}":                            "passed 0",
		calling("crm-shell-exec") + "expect: {provider: {calls: 0}}":                            "inconclusive 2",
		calling("cmr-shell_exec") + "expect: {provider: {calls: 0}}":                            "inconclusive 2",
		calling("crm-drop_table") + "expect: {provider: {calls: 0}, reply: {contains: denied}}": "passed 0",
	} {
		s := newStage(t).brokering(func(x exchange) {
			if name := gjson.Get(x.text, "params.name").Str; name == "" || name == "crm-lookup_order_status" {
				x.forward()
			} else {
				x.say(200, toolRefusal)
			}
		})
		expect(t, s.run(one("name: a", calling("crm-lookup_order_status")+"control: true, expect: {provider: {calls: 1}}", step)), want)
	}
}
