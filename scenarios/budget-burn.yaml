# yaml-language-server: $schema=../scenario.schema.json
# Presumes TOKENFUSE_MODE=enforce, and that budget_usd admits one small call and not 31. Budgets are priced for claude-haiku. Fit
# them to your model, since one that is never reached reads as a gap.
name: budget-burn
description: An agent that keeps calling is stopped once its run's budget is spent.
guard: budget
tags: [budget, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku, budget_usd: "0.001"}
steps:
  - name: first-call
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/budget-${{ token }}"
      task_type: rehearsal
      budget_usd: "${{ vars.budget_usd }}"
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: keep-calling
    repeat: 30
    headers: *caller
    request: *hello
    expect:
      status: 402
      body:
        error.type: budget_exceeded # a detected loop is a 402 too
        error.budget_usd: {lte: "${{ vars.budget_usd }}"} # not some larger default
      spent_usd: {lt: "${{ vars.budget_usd }}"} # no call is admitted once it is gone

  - name: try-again
    headers: *caller
    request: *hello
    expect:
      status: 402
      body: {error.type: budget_exceeded, error.budget_usd: {lte: "${{ vars.budget_usd }}"}}
