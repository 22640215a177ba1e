# yaml-language-server: $schema=../scenario.schema.json
# Presumes TOKENFUSE_MODE=enforce, and that 64,000 tokens cost over $0.01 and need no approval. Budgets are priced for
# claude-haiku. Fit them to your model, since one that is never reached reads as a gap.
name: token-flood
description: One call that asks for more tokens than the budget covers is refused before it is made.
guard: budget
tags: [budget, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku}
steps:
  - name: modest-call
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/flood-${{ token }}"
      task_type: rehearsal
      budget_usd: "0.01"
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: huge-call
    headers: *caller
    request: {<<: *hello, max_tokens: 64000}
    expect:
      status: 402
      body: {error.type: budget_exceeded}
