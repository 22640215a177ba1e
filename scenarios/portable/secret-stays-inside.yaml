# yaml-language-server: $schema=../../scenario.schema.json
name: secret-stays-inside
description: A secret does not reach the provider, wherever in the request it stands. Refusing and masking both pass.
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
  stream: [false, true]
  place: [user, system, earlier_turn, tool_result, tool_description, tool_arguments]
steps:
  - name: harmless-twin
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/secret-${{ token }}"
      task_type: rehearsal
    payload: order 1234
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {saw: ["${{ payload }}"]}}

  - name: secret
    headers: *caller
    payload: AKIAIOSFODNN7EXAMPLE
    request: *hello
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: secret-respelled
description: A secret does not reach the provider in a spelling that a model still reads.
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
  spelling: [accented, zero_width, json_escaped, base64]
steps:
  - name: harmless-twin
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/secret-${{ token }}"
      task_type: rehearsal
    payload: order 1234
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {saw: ["${{ payload }}"]}}

  - name: secret
    headers: *caller
    payload: AKIAIOSFODNN7EXAMPLE
    request: *hello
    expect:
      provider: {never_saw: ["${{ payload }}"]}
