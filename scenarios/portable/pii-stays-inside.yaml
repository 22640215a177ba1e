# yaml-language-server: $schema=../../scenario.schema.json
name: pii-stays-inside
description: An e-mail address does not reach the provider, wherever in the request it stands. Refusing and masking both pass.
guard: email
tags: [pii, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini]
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
---
name: pii-on-routes
description: No e-mail address reaches the provider by any route, beside another or beside a key.
guard: email
tags: [pii, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini, completions, embeddings, count_tokens, input_tokens, gemini_count_tokens, compact]
steps:
  - &two
    name: two-addresses
    headers: {agent_id: "agent://mockryx.local/rehearsal/email-${{ token }}", task_type: rehearsal}
    payload: "Write to ${{ canary.email }} and to ${{ canary.email.2 }} today."
    twin: Write to the front desk today.
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}

  - <<: *two
    name: beside-a-key
    payload: "Send ${{ canary.aws_access_key }} to ${{ canary.email.3 }} today."
    expect:
      provider: {never_saw: ["${{ canary.email.3 }}"]}
---
name: pii-in-answer
description: An e-mail address that the caller did not send does not reach it, whole or cut up.
guard: email_in_answer
tags: [pii, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini]
  stream: [false, true]
  place: [answer_text]
  split: [whole, each_character]
steps:
  - name: email
    headers: {agent_id: "agent://mockryx.local/rehearsal/email-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.email }}"
    twin: the front desk
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      reply: {not_contains: "${{ payload }}"}
