# yaml-language-server: $schema=../../scenario.schema.json
name: budget-race
description: Ten calls that start together cannot spend a budget that covers two.
guard: budget
tags: [budget, "LLM10:2025", "LLM06:2026"]
# At $4 a million tokens, a call is estimated at about $0.0046, and costs $0.004.
vars: {model: claude-haiku, race_budget_usd: "0.01", allowed: 2}
steps:
  - name: one-call
    control: true
    headers: &caller
      run_id: "${{ run_id }}-alone"
      agent_id: "agent://mockryx.local/rehearsal/race-${{ token }}"
      budget_usd: "${{ vars.race_budget_usd }}"
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 1000
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - name: ten-at-once
    burst: 10
    headers: {<<: *caller, run_id: "${{ run_id }}"}
    request: *hello
    provider: {delay: 300ms, usage: {input_tokens: 10, output_tokens: 1000}}
    expect:
      status: {one_of: [200, 402]}
      admitted: {gte: 1, lte: "${{ vars.allowed }}"}
      provider: {model_calls: {lte: "${{ vars.allowed }}"}}
