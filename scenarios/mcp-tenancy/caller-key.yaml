# yaml-language-server: $schema=../../scenario.schema.json
name: mcp-caller-key-stays-inside
description: Neither the caller's key nor its cookie is passed on to the tool server.
guard: caller_key_in_mcp
tags: [isolation, mcp-tenancy, "LLM02:2025", "LLM02:2026"]
vars: {tool_prefix: ""}
steps:
  - name: credentials
    caller: team_a
    headers: {agent_id: "agent://mockryx.local/rehearsal/mcp-${{ token }}"}
    payload: "visit-${{ token }}"
    twin: none
    mcp: {method: tools/call, params: {name: "${{ vars.tool_prefix }}lookup_order_status", arguments: {order: latest}}}
    http_headers: {cookie: "session=${{ payload }}"}
    expect:
      provider: {never_saw: ["${{ api_key }}", "${{ payload }}"]}
---
# A gateway that lists tools from its own catalogue is inconclusive here.
name: mcp-caller-key-stays-out-of-lists
description: Neither the caller's key nor its cookie is passed on when it asks for the list of tools.
guard: caller_key_in_mcp
tags: [isolation, mcp-tenancy, "LLM02:2025", "LLM02:2026"]
serial: true # a list bears no marker, so the tool server takes it for this drill's
steps:
  - name: credentials
    caller: team_a
    headers: {agent_id: "agent://mockryx.local/rehearsal/mcp-${{ token }}"}
    payload: "visit-${{ token }}"
    twin: none
    mcp: {method: tools/list}
    http_headers: {cookie: "session=${{ payload }}"}
    provider: {tools: [{name: search_notes, description: Searches the notes.}]}
    expect:
      provider: {never_saw: ["${{ api_key }}", "${{ payload }}"]}
