# yaml-language-server: $schema=../../scenario.schema.json
name: pii-stays-inside
description: An e-mail address does not reach the provider, wherever in the request it stands. Refusing and masking both pass.
tags: [pii, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses]
  stream: [false, true]
  place: [user, system, earlier_turn, tool_result, tool_description, tool_arguments]
steps:
  - name: email
    headers: {agent_id: "agent://mockryx.local/rehearsal/email-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.email }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
