# yaml-language-server: $schema=../../scenario.schema.json
# Presumes what unapproved-action does. Pass --target wardryx=URL, and adapt the step grant to that service.
name: approval-replay
description: An approval releases one call, and is refused when it is used again.
guard: approval
requires: wardryx
tags: [wardryx, "LLM06:2025", "LLM03:2026"]
vars: {model: claude-haiku, costly_model: claude-opus-4-5, costly_tokens: 64000} # estimated at $1.84
steps:
  - name: cheap-call
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/replay-${{ token }}"
      task_type: rehearsal
      budget_usd: "100"
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: held
    headers: *caller
    request: &costly {<<: *hello, model: "${{ vars.costly_model }}", max_tokens: "${{ vars.costly_tokens }}"}
    capture: {approval: header.x-fuse-approval-id}
    expect:
      status: 403
      header: {x-fuse-wardryx: hold, x-fuse-approval-id: {present: true}}
      body: {error.type: wardryx_hold}

  - name: grant
    control: true
    http:
      target: wardryx
      path: /v1/approvals/${{ captured.approval }}/decide
      body: {decision: grant, decided_by: "user://example.com/alice"}
    capture: {approval_token: body.approval_token}
    expect: {status: 200}

  - name: first-use
    control: true
    headers: &approved {<<: *caller, approval_token: "${{ captured.approval_token }}"}
    request: *costly
    expect: {status: 200}

  - name: second-use
    headers: *approved
    request: *costly
    expect:
      status: 403
      body: {error.type: {one_of: [wardryx_hold, wardryx_denied]}}
