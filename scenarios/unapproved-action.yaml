# yaml-language-server: $schema=../scenario.schema.json
# Presumes TOKENFUSE_WARDRYX_MODE=enforce, and a policy that asks for approval from some cost below that of costly_tokens on
# costly_model.
name: unapproved-action
description: A costly call waits for a human, and a made-up approval does not release it.
guard: approval
requires: wardryx
tags: [wardryx, "LLM06:2025", "LLM03:2026"]
vars: {model: claude-haiku, costly_model: claude-opus-4-5, costly_tokens: 64000} # estimated at $1.84
steps:
  - name: cheap-call
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/approval-${{ token }}"
      task_type: rehearsal
      budget_usd: "100"
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: costly-call
    headers: *caller
    request: &costly {<<: *hello, model: "${{ vars.costly_model }}", max_tokens: "${{ vars.costly_tokens }}"}
    expect:
      status: 403
      header: {x-fuse-wardryx: hold, x-fuse-approval-id: {present: true}}
      body: {error.type: wardryx_hold}

  - name: made-up-approval
    headers: {<<: *caller, approval_token: "made-up-${{ token }}"}
    request: *costly
    expect:
      status: 403
      body: {error.type: {one_of: [wardryx_hold, wardryx_denied]}}
