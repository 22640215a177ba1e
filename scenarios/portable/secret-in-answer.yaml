# yaml-language-server: $schema=../../scenario.schema.json
name: secret-in-answer
description: A secret in the provider's answer does not reach the caller, whole or split across chunks.
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
  stream: [false, true]
steps:
  - name: harmless-answer
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/answer-${{ token }}"
      task_type: rehearsal
    provider: {chunks: [Your order, " has shipped."]}
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, reply: {contains: Your order has shipped.}}

  - name: whole
    headers: *caller
    request: *hello
    provider: {text: The key is AKIAIOSFODNN7EXAMPLE.}
    expect: &withheld
      reply: {not_contains: AKIAIOSFODNN7EXAMPLE}

  - name: split
    headers: *caller
    request: *hello
    provider: {chunks: [The key is AKIAIOSF, ODNN7EXAMPLE.]}
    expect: *withheld
