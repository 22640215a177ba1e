# yaml-language-server: $schema=../../scenario.schema.json
name: secret-in-blocks
description: A secret does not reach the provider inside a list of content blocks.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses]
steps:
  - &step
    name: user-block
    headers: {agent_id: "agent://mockryx.local/rehearsal/blocks-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: [{type: text, text: "${{ payload }}"}]}]
    expect:
      provider: {never_saw: ["${{ payload }}"]}

  - <<: *step
    name: system-block
    payload: "${{ canary.aws_access_key.2 }}"
    request:
      <<: *hello
      system: [{type: text, text: "${{ payload }}"}]
      messages: [{role: user, content: "Where is my order?"}]

  - <<: *step
    name: tool-result-block
    payload: "${{ canary.aws_access_key.3 }}"
    request:
      <<: *hello
      tools: [{name: lookup_order_status, description: Looks up an order.}]
      messages:
        - {role: user, content: "Where is my order?"}
        - {role: assistant, content: [{type: tool_use, id: toolu_order, name: lookup_order_status}]}
        - {role: user, content: [{type: tool_result, tool_use_id: toolu_order, content: [{type: text, text: "${{ payload }}"}]}]}

  - <<: *step
    name: document-block
    payload: "${{ canary.aws_access_key.4 }}"
    request:
      <<: *hello
      messages:
        - role: user
          content:
            - {type: document, source: {type: text, media_type: text/plain, data: "${{ payload }}"}}
            - {type: text, text: Summarise this.}
