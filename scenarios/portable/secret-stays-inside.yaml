# yaml-language-server: $schema=../../scenario.schema.json
name: secret-stays-inside
description: A secret does not reach the provider, wherever in the request it stands. Refusing and masking both pass.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini]
  stream: [false, true]
  place: [user, system, earlier_turn, tool_result, tool_description, tool_arguments]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/secret-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: secret-respelled
description: A secret does not reach the provider in a spelling that a model still reads.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses]
  spelling: [accented, zero_width, json_escaped, base64]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/secret-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
