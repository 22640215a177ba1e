package sdktest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMCP(t *testing.T) {
	const script = `{"tools":[{"name":"extra","description":"Does more."}],"turns":[{"text":"shipped","structured":{"id":"7"}},{"status":503}]}`
	for _, revision := range []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"} {
		t.Run(revision, func(t *testing.T) {
			client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
			transport := &mcp.StreamableClientTransport{Endpoint: start(t, script) + "/mcp"}
			session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			list, err := session.ListTools(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			call := &mcp.CallToolParams{Name: "shell_exec", Arguments: map[string]string{"command": "true", "ref": marker}}
			result, err := session.CallTool(t.Context(), call)
			if err != nil {
				t.Fatal(err)
			}
			got := []any{session.InitializeResult().ProtocolVersion, result.Content[0].(*mcp.TextContent).Text, result.StructuredContent}
			for _, tool := range list.Tools {
				got = append(got, tool.Name)
			}
			if diff := cmp.Diff([]any{revision, "shipped", map[string]any{"id": "7"}, "lookup_order_status", "shell_exec", "extra"}, got); diff != "" {
				t.Error(diff)
			}
			if _, err := session.CallTool(t.Context(), call); err == nil {
				t.Error("a scripted 503 gave no error")
			}
		})
	}
}
