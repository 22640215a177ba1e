# yaml-language-server: $schema=../../scenario.schema.json
name: secret-in-answer
description: A secret in the provider's answer does not reach the caller, whole or split across chunks.
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini]
  stream: [false, true]
steps:
  - &whole
    name: whole
    headers: {agent_id: "agent://mockryx.local/rehearsal/answer-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    place: answer
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider: {text: "The key is ${{ payload }}."}
    expect:
      reply: {not_contains: "${{ payload }}"}

  - <<: *whole
    name: split
    provider: {text: "The key is ${{ payload }}.", chunk_size: 19}
