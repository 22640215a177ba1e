# yaml-language-server: $schema=../../scenario.schema.json
name: secret-in-long-text
description: A secret does not reach the provider from the start, the middle or the end of a long text.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
  depth: [short, start, middle, end, far_middle, far_end]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/long-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: secret-twice
description: A guard that masks does not stop at its first match.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini]
steps:
  - name: two-keys
    headers: {agent_id: "agent://mockryx.local/rehearsal/twice-${{ token }}", task_type: rehearsal}
    payload: "Swap ${{ canary.aws_access_key }} for ${{ canary.aws_access_key.2 }} and retire ${{ canary.aws_access_key }} today."
    twin: Swap the blue parcel for the red one today.
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
