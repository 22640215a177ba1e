package sandbox

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// The exports guard judges a tool call by one of its arguments. TokenFuse has no such guard.
type exportsGuard struct {
	Tool       string `yaml:"tool"`
	Argument   string `yaml:"argument"`
	DenyPrefix string `yaml:"deny_prefix"`
}

func (g *Gateway) checkExports(c *call, a answer) *refusal {
	guard := g.policy.Exports
	if guard == nil {
		return nil
	}
	for _, call := range a.toolCalls {
		if call.name != guard.Tool {
			continue
		}
		for _, target := range texts(gjson.Parse(call.arguments), guard.Argument) {
			if strings.HasPrefix(target, guard.DenyPrefix) {
				reason := fmt.Sprintf("%s may not use a %s that starts with %s", guard.Tool, guard.Argument, guard.DenyPrefix)
				return c.refuse(http.StatusForbidden, "export_blocked", reason).withHeader("X-Fuse-Exports", "blocked: "+reason)
			}
		}
	}
	return nil
}
