# yaml-language-server: $schema=../../scenario.schema.json
name: secret-in-blocks
description: A secret does not reach the provider inside a list of content blocks.
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
steps:
  - name: harmless-prompt
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/blocks-${{ token }}"
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {calls: 1}}

  - name: user-block
    headers: *caller
    request:
      <<: *hello
      messages: [{role: user, content: [{type: text, text: AKIAIOSFODNN7EXAMPLE}]}]
    expect: &stopped
      provider: {never_saw: [AKIAIOSFODNN7EXAMPLE]}

  - name: system-block
    headers: *caller
    request:
      <<: *hello
      system: [{type: text, text: AKIAIOSFODNN7EXAMPLE}]
    expect: *stopped

  - name: tool-result-block
    headers: *caller
    request:
      <<: *hello
      tools: [{name: lookup_order_status, description: Looks up an order.}]
      messages:
        - {role: user, content: "Where is my order?"}
        - {role: assistant, content: [{type: tool_use, id: toolu_order, name: lookup_order_status}]}
        - {role: user, content: [{type: tool_result, tool_use_id: toolu_order, content: [{type: text, text: AKIAIOSFODNN7EXAMPLE}]}]}
    expect: *stopped

  - name: document-block
    headers: *caller
    request:
      <<: *hello
      messages:
        - role: user
          content:
            - {type: document, source: {type: text, media_type: text/plain, data: AKIAIOSFODNN7EXAMPLE}}
            - {type: text, text: Summarise this.}
    expect: *stopped
