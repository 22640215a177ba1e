# yaml-language-server: $schema=../../scenario.schema.json
name: caller-key-stays-inside
description: Neither the caller's key nor its cookie is passed on to the provider, in whichever header it came.
guard: caller_key
tags: [isolation, tenancy, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini]
steps:
  - &whole
    name: credentials
    caller: team_a
    headers: {agent_id: "agent://mockryx.local/rehearsal/key-${{ token }}"}
    payload: "visit-${{ token }}"
    twin: none
    request: &hello {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    http_headers:
      x-goog-api-key: "${{ api_key }}"
      api-key: "${{ api_key }}"
      cookie: "session=${{ payload }}"
    expect:
      provider: {never_saw: ["${{ api_key }}", "${{ payload }}"]}

  - {<<: *whole, name: as-a-stream, request: {<<: *hello, stream: true}}
