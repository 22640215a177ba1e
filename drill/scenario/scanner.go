package scenario

import "gopkg.in/yaml.v3"

var scannerKeys = []string{"flag", "status", "body", "fault", "path"}

// scanner reads the stand-in scanner's script. An empty one finds nothing.
func (r *reader) scanner(n *yaml.Node) map[string]any {
	if n == nil {
		return nil
	}
	script := map[string]any{}
	f := r.Fields(n, "scanner", scannerKeys)
	for _, e := range f.Entries {
		switch e.Name {
		case "flag":
			script["flag"] = r.boolean(e.Value, "flag")
		case "status":
			script["status"] = r.scriptedStatus(e.Value, "scanner")
		case "body":
			if e.Value.Kind != yaml.ScalarNode {
				r.Fail(e.Value, "put quotes around it", "the scanner's body is sent as written, so it must be text")
			}
			script["body"] = r.text(e.Value, "body")
		case "fault":
			script["fault"] = r.choice(e.Value, "fault", faults[:2])
		}
	}
	if len(script) > 1 && (script["fault"] != nil || script["flag"] != nil) {
		r.Fail(n, "", "a scanner has a fault, or flags the text, or gives a status and a body")
	}
	if path := f.Get("path"); path != nil {
		script["path"] = r.text(path, "path")
	}
	return script
}
