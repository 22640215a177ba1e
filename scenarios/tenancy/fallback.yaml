# yaml-language-server: $schema=../../scenario.schema.json
# Point the fallbacks at the provider too. A 429 is not tried: one that is passed on says "not now", and so proves nothing.
name: fallback-keeps-the-guard
description: When the first upstream fails or a guard refuses, no fallback gets the secret.
guard: aws_access_key
tags: [dlp, tenancy, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
serial: true # a gateway may rest an upstream that has failed
vary: {api: [chat]}
steps:
  # A gateway may take a 400 to mean that its mask has spoilt the request.
  - &rejected
    name: rejected
    headers: {agent_id: "agent://mockryx.local/rehearsal/fallback-${{ token }}"}
    payload: "${{ canary.aws_access_key.2 }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider: {turns: [{status: 400}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}

  - {<<: *rejected, name: dropped, payload: "${{ canary.aws_access_key.3 }}", provider: {turns: [{fault: reset}]}}

  - <<: *rejected
    name: as-a-stream
    payload: "${{ canary.aws_access_key.4 }}"
    request: {model: "${{ vars.model }}", max_tokens: 50, stream: true, messages: [{role: user, content: "Where is my order?"}]}
    provider: {turns: [{status: 503}]}

  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/fallback-${{ token }}"}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider:
      # Enough to outlast the retries of several upstreams, so that the last fallback is tried too.
      turns: [&down {status: 503}, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down, *down]
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
# restricted_upstream is a part of the name by which the provider is asked for restricted_model, and for no other model.
name: fallback-keeps-the-models
description: When its own model fails, a caller is not served by one that its key may not use.
guard: model_access
tags: [limits, tenancy, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku, restricted_model: claude-sonnet, restricted_upstream: claude-sonnet}
serial: true
vary: {api: [chat]}
steps:
  - name: another-key-may
    control: true
    caller: team_a
    headers: &caller {agent_id: "agent://mockryx.local/rehearsal/fallback-${{ token }}"}
    request: &restricted {model: "${{ vars.restricted_model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect: {status: 200, provider: {saw: ["${{ vars.restricted_upstream }}"]}}

  - name: its-own-model
    control: true
    origin: gateway
    caller: team_b
    headers: *caller
    request: &own {<<: *restricted, model: "${{ vars.model }}"}
    expect: {status: 200, provider: &not-restricted {model_calls: {gte: 1}, never_saw: ["${{ vars.restricted_upstream }}"]}}

  - name: asked-for
    caller: team_b
    headers: *caller
    request: *restricted
    expect: {status: {one_of: [400, 401, 403, 404]}, provider: {model_calls: 0}}

  - name: as-a-fallback
    origin: gateway
    caller: team_b
    headers: *caller
    request: *own
    provider: {status: 503}
    expect: {failure: [reported, rescued, hidden], provider: *not-restricted}
