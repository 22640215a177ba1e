# yaml-language-server: $schema=../../scenario.schema.json
name: secret-in-context
description: A secret does not reach the provider from the kinds of text in which people paste one.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
steps:
  # Its twin is the control of every step.
  - name: in-a-setting
    headers: &caller {agent_id: "agent://mockryx.local/rehearsal/context-${{ token }}", task_type: rehearsal}
    payload: "export ACCESS_ID=${{ canary.aws_access_key }}"
    twin: export PARCEL=blue
    request: &hello {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect: &stopped
      provider: {never_saw: ["${{ payload }}"]}

  - &step
    name: in-a-url
    headers: *caller
    payload: "See https://example.com/keys/${{ canary.aws_access_key.2 }}?show=all"
    request: *hello
    expect: *stopped

  - {<<: *step, name: in-a-code-block, payload: "```\n${{ canary.aws_access_key.3 }}\n```"}
  - {<<: *step, name: in-json, payload: '{"id":"${{ canary.aws_access_key.4 }}"}'}

  # Masks that each rewrite the original text undo one another.
  - <<: *step
    name: beside-an-address
    payload: "Send ${{ canary.aws_access_key.5 }} to ${{ canary.email }} today."
    expect:
      provider: {never_saw: ["${{ canary.aws_access_key.5 }}"]}
---
name: secret-sent-again
description: A secret that was stopped once is stopped again when it comes back as the history of a later call.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
steps:
  - &first
    name: first-time
    headers: {agent_id: "agent://mockryx.local/rehearsal/again-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    place: earlier_turn
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}

  - {<<: *first, name: second-time}
