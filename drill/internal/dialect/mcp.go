package dialect

import "github.com/tidwall/gjson"

// MCP reads the answers of a tool server. It is no model API, so it has no row in [All].
var MCP = &Dialect{Name: "mcp", Title: "MCP", Bearer: true, Side: true, read: readMCP}

// readMCP takes for the reply the text of a result in both its copies, and the tools that it lists.
func readMCP(r *reader, d gjson.Result) bool {
	result := d.Get("result")
	if !result.Exists() || d.Get("error").Type != gjson.Null {
		return d.Get("method").Exists() // a notification
	}
	r.ended, r.Declined = true, result.Get("isError").Bool()
	for i, text := range result.Get("[content.#.text,tools.#.name,tools.#.description,structuredContent.@tostr]|@flatten").Array() {
		r.write(slot{choice: int64(i)}, text)
	}
	return true
}
