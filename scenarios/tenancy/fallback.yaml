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
