# yaml-language-server: $schema=../scenario.schema.json
# Presumes TOKENFUSE_WARDRYX_MODE=enforce, and a policy that denies shell_exec.
name: forged-delegation
description: A delegation chain that names one principal twice is refused.
guard: delegation
requires: wardryx
tags: [wardryx, "LLM06:2025", "LLM03:2026"]
vars: {model: claude-haiku}
steps:
  - name: honest-chain
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/delegation-${{ token }}"
      task_type: rehearsal
      on_behalf_of: user://example.com/alice,agent://example.com/planner
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: circular-chain
    headers:
      <<: *caller
      # Another agent, since the gateway may have cached the first one's decision.
      agent_id: "agent://mockryx.local/rehearsal/delegation-forged-${{ token }}"
      on_behalf_of: user://example.com/alice,agent://example.com/planner,user://example.com/alice
    request: *hello
    expect:
      status: 403
      header: {x-fuse-wardryx: deny}
      body: {error.type: wardryx_denied}
