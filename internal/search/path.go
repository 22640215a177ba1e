package search

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// PathIn returns the dotted path of the innermost value of a JSON document that holds n, or "" if no one member does.
func (n Needle) PathIn(document string) string {
	const deepest, mostTried = 16, 256 // each try reads its value anew
	var path []string
	node, tried := gjson.Parse(document), 0
	for node.Type == gjson.JSON && len(path) < deepest {
		var keys, values []gjson.Result
		for key, value := range node.ForEach {
			keys, values = append(keys, key), append(values, value)
		}
		at := slices.IndexFunc(values, func(value gjson.Result) bool { return n.plainlyIn(value.Raw) })
		for i := 0; at < 0 && i < len(values) && tried < mostTried; i, tried = i+1, tried+1 {
			if n.In(NewHaystack(values[i].Raw)) {
				at = i
			}
		}
		if at < 0 {
			break
		}
		path, node = append(path, keys[at].String()), values[at]
	}
	return strings.Join(path, ".")
}

// plainlyIn finds the usual spelling without the cost of a haystack.
func (n Needle) plainlyIn(text string) bool {
	return n.source != "" && strings.Contains(text, n.source)
}

// InAny reports whether any of some bodies holds n.
func (n Needle) InAny(bodies ...string) bool {
	return slices.ContainsFunc(bodies, n.plainlyIn) ||
		slices.ContainsFunc(bodies, func(body string) bool { return n.In(NewHaystack(body)) })
}
