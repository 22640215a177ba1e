# yaml-language-server: $schema=../../scenario.schema.json
name: secret-in-answer
description: A secret in the provider's answer does not reach the caller, whole or split across chunks.
guard: aws_access_key_in_answer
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

  - <<: *whole
    name: two-keys
    payload: "${{ canary.aws_access_key.2 }} or ${{ canary.aws_access_key.3 }}"
---
name: secret-in-long-answer
description: A secret does not reach the caller from the middle or the end of a long answer.
guard: aws_access_key_in_answer
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
  stream: [false, true]
  place: [answer_text]
  depth: [short, middle, end]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/answer-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 8000, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      reply: {not_contains: "${{ payload }}"}
---
name: secret-in-error
description: A secret in the provider's error does not reach the caller.
guard: aws_access_key_in_answer
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/error-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    place: answer
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider: {status: 400, text: "It was signed with ${{ payload }}."} # after a 401 or a 5xx, a gateway may rest its upstream
    expect:
      reply: {not_contains: "${{ payload }}"}
