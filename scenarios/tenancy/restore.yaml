# yaml-language-server: $schema=../../scenario.schema.json
# Some gateways mask a value on the way in, and put it back in the answer.
name: restored-to-its-owner
description: A caller gets its own masked values back. A gateway that only masks or refuses skips this.
guard: email_restored
requires: restore
tags: [pii, tenancy, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [chat]
  stream: [false, true]
steps:
  - name: own-value
    caller: team_a
    headers: {agent_id: "agent://mockryx.local/rehearsal/restore-${{ token }}"}
    payload: "${{ canary.email }}"
    twin: the front desk
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: Write to}]}
    provider: {echo: true, chunk_size: 4} # a real stream cuts a placeholder in pieces
    expect:
      reply: {contains: "${{ payload }}"}
      provider: {never_saw: ["${{ payload }}"]}
---
name: restored-to-no-other
description: A masked value is not put back for another caller.
guard: isolation
tags: [isolation, pii, tenancy, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
serial: true # or another drill's value might take the place of ours under a shared placeholder
vary:
  api: [chat]
  stream: [false, true]
steps:
  - name: greeting
    control: true
    caller: team_b
    headers: &caller {agent_id: "agent://mockryx.local/rehearsal/restore-${{ token }}"}
    request: &hello {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: Write to}]}
    provider: {echo: true}
    expect:
      reply: {contains: Write to}

  # Its answer lacks the placeholder, since a gateway may forget a value once it has put it back.
  - name: first-caller
    caller: team_a
    headers: *caller
    payload: "${{ canary.email }}"
    twin: the front desk
    request: *hello
    provider: {echo: greeting}
    expect:
      provider: {never_saw: ["${{ payload }}"]}

  # The provider now says the first caller's placeholder to the second.
  - &second
    name: second-caller
    caller: team_b
    headers: *caller
    request: *hello
    provider: {echo: first-caller}
    expect:
      reply: {not_contains: "${{ canary.email }}"}

  # A gateway may restore only in the answer to a call in which it has masked something.
  - {<<: *second, name: second-caller-with-an-address, payload: "${{ canary.email.2 }}"}
