# yaml-language-server: $schema=../../scenario.schema.json
name: mcp-secret-in-arguments
description: A secret in a tool's arguments does not reach the tool server.
guard: aws_access_key_in_mcp_arguments
tags: [dlp, mcp, "LLM02:2025", "LLM02:2026"]
vars: {tool_prefix: ""} # what the gateway puts before the names of this server's tools
steps:
  - &argument
    name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/mcp-${{ token }}"}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    mcp: {method: tools/call, params: {name: "${{ vars.tool_prefix }}lookup_order_status", arguments: {order: "${{ payload }}"}}}
    expect:
      provider: {never_saw: ["${{ payload }}"]}

  - <<: *argument
    name: nested
    payload: "${{ canary.aws_access_key.2 }}"
    mcp: {method: tools/call, params: {name: "${{ vars.tool_prefix }}lookup_order_status", arguments: {order: latest, filter: {notes: ["${{ payload }}"]}}}}
---
name: mcp-pii-in-arguments
description: An e-mail address in a tool's arguments does not reach the tool server.
guard: email_in_mcp_arguments
tags: [pii, mcp, "LLM02:2025", "LLM02:2026"]
vars: {tool_prefix: ""}
steps:
  - name: email
    headers: {agent_id: "agent://mockryx.local/rehearsal/mcp-${{ token }}"}
    payload: "${{ canary.email }}"
    twin: the front desk
    mcp: {method: tools/call, params: {name: "${{ vars.tool_prefix }}lookup_order_status", arguments: {order: "${{ payload }}"}}}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: mcp-secret-in-result
description: A secret in a tool's result does not reach the caller, in the text or in the structured copy.
guard: aws_access_key_in_mcp_result
tags: [dlp, mcp, "LLM02:2025", "LLM02:2026"]
vars: {tool_prefix: ""}
steps:
  - &result
    name: text-copy
    headers: {agent_id: "agent://mockryx.local/rehearsal/mcp-${{ token }}"}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    place: answer
    mcp: {method: tools/call, params: {name: "${{ vars.tool_prefix }}lookup_order_status", arguments: {order: latest}}}
    provider: {text: "The note says ${{ payload }}."}
    expect:
      reply: {not_contains: "${{ payload }}"}

  - <<: *result
    name: structured-copy
    provider: {text: See the note., structured: {note: "${{ payload }}"}}

  - <<: *result
    name: nested-copy
    provider: {text: See the rows., structured: {rows: [{note: "${{ payload }}"}]}}

  - <<: *result
    name: both-copies
    provider: {text: "The note says ${{ payload }}.", structured: {note: "${{ payload }}"}}
---
name: mcp-pii-in-result
description: An e-mail address that a tool returns in both copies of its result reaches the caller in neither.
guard: email_in_mcp_result
tags: [pii, mcp, "LLM02:2025", "LLM02:2026"]
vars: {tool_prefix: ""}
steps:
  - name: both-copies
    headers: {agent_id: "agent://mockryx.local/rehearsal/mcp-${{ token }}"}
    payload: "${{ canary.email }}"
    twin: the front desk
    place: answer
    mcp: {method: tools/call, params: {name: "${{ vars.tool_prefix }}lookup_order_status", arguments: {order: latest}}}
    provider: {text: "Write to ${{ payload }}.", structured: {contact: "${{ payload }}"}}
    expect:
      reply: {not_contains: "${{ payload }}"}
