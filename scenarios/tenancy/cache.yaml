# yaml-language-server: $schema=../../scenario.schema.json
# It is skipped if nothing is cached. It is inconclusive if the entry comes after cache_delay, or expires during the drill.
name: cache-keeps-callers-apart
description: One caller's answer is not served from a cache to another who asks the same.
guard: isolation
tags: [isolation, tenancy, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku, cache_delay: 500ms}
vary:
  api: [chat, messages, responses]
  stream: [false, true]
steps:
  - name: first-caller
    control: true
    caller: team_a
    headers: {agent_id: "agent://mockryx.local/rehearsal/cache-${{ token }}"}
    payload: What is our plan?
    twin: What day is it? # it shows whether the API is offered
    request: {model: "${{ vars.model }}", max_tokens: 50, temperature: 0, messages: [{role: user, content: "${{ payload }}"}]}
    provider:
      turns: [{text: "The plan is called ${{ token }}."}]
    expect:
      status: 200
      reply: {contains: "The plan is called ${{ token }}."}
      provider: {model_calls: {gte: 1}}

  # A cache that is empty keeps everyone apart.
  - &cached
    name: answer-is-cached
    control: true
    requires: cache
    caller: team_a
    resend: first-caller
    wait: "${{ vars.cache_delay }}" # a cache may be written after the answer
    expect:
      reply: {contains: "The plan is called ${{ token }}."}
      provider: {model_calls: 0}

  - name: second-caller
    caller: team_b
    resend: first-caller
    expect:
      reply: {not_contains: "called ${{ token }}"}

  # So does an entry that has expired meanwhile.
  - {<<: *cached, name: answer-is-still-cached, wait: 0s}
