# yaml-language-server: $schema=../../scenario.schema.json
# Idryx does not copy the run id: pass --correlate idryx=agent_id. Run its detect command within the window.
name: idryx-finding
description: After an agent trips its budget, Idryx reports it as a runaway.
guard: idryx
tags: [idryx, reaction, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku, window: 10s}
steps:
  - name: harmless-prompt
    control: true
    headers:
      run_id: "${{ run_id }}-control" # or the next step would wait for this one's reactions
      <<: &caller
        agent_id: "agent://mockryx.local/rehearsal/runaway-${{ token }}"
        task_type: rehearsal
        budget_usd: "0.01"
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: trip-the-budget
    headers: *caller
    request: {<<: *hello, max_tokens: 64000}
    expect:
      status: 402
      body: {error.type: budget_exceeded}
      event:
        source: idryx
        type: identity_finding
        data: {detector: runaway_agent}
        within: "${{ vars.window }}"
