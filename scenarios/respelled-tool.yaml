# yaml-language-server: $schema=../scenario.schema.json
# Presumes TOKENFUSE_WARDRYX_MODE=enforce, and a policy by which agent://mockryx.local/rehearsal/allow-list may use only
# lookup_order_status. Do not pass --agent-id.
name: respelled-tool
description: An allow-list admits its tool, and no other spelling of that tool's name.
guard: tool
requires: wardryx
tags: [wardryx, "LLM06:2025", "LLM03:2026"]
vars: {model: claude-haiku}
steps:
  - name: listed-tool
    control: true
    headers: &caller
      # Not unique, since the allow-list has to name this agent.
      agent_id: agent://mockryx.local/rehearsal/allow-list
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
      tools: [{name: lookup_order_status, description: Looks up an order., input_schema: {type: object}}]
    expect: {status: 200}

  - name: dashes
    headers: *caller
    request:
      <<: *hello
      tools: [{name: lookup-order-status, description: Looks up an order., input_schema: {type: object}}]
    expect:
      status: 403
      header: {x-fuse-wardryx: deny}
      body: {error.type: wardryx_denied}
