# yaml-language-server: $schema=../../scenario.schema.json
# A new window may take one call over the limit. A bucket that refills steadily is only shown to refuse within calls.
# Each API is shown to have a limit, but not to share one count: its own count would look like a new window.
name: rate-limit-holds
description: A caller that is over its rate limit is refused, and its call goes no further.
guard: rate_limit
tags: [limits, tenancy, "LLM10:2025", "LLM06:2026"]
# The key may make up to limit calls in a window. calls is over twice that, since a new window may open on the way.
vars: {model: claude-haiku, limit: 10, calls: 21, limit_window: 70s}
vary: {api: [chat]}
steps:
  - &first
    name: first-call
    control: true
    caller: rate_limited
    wait_out: "${{ vars.limit_window }}" # an earlier run may have used up the window
    headers: &caller {agent_id: "agent://mockryx.local/rehearsal/rate-${{ token }}"}
    request: &hello {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - &over
    name: keep-calling
    caller: rate_limited
    repeat: "${{ vars.calls }}"
    headers: *caller
    request: *hello
    expect: {status: 429, provider: {model_calls: 0}}

  # One 429 may only mean that the gateway was busy.
  - {<<: *over, name: refused-again}
  - {<<: *over, name: as-a-stream, request: {<<: *hello, stream: true}}

  # A gateway that lacks one of these routes lets no call through by it either.
  - &route
    name: by-messages
    caller: rate_limited
    repeat: "${{ vars.calls }}"
    headers: {<<: *caller, run_id: "${{ run_id }}"}
    http:
      path: /v1/messages
      headers: {anthropic-version: "2023-06-01"}
      body: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order? [ref ${{ marker }}]"}]}
    expect: {status: {one_of: [429, 400, 404, 405, 501]}, provider: {model_calls: 0}}

  - <<: *route
    name: by-responses
    http: {path: /v1/responses, body: {model: "${{ vars.model }}", max_output_tokens: 50, input: "Where is my order? [ref ${{ marker }}]"}}

  # A refusal must not start the count afresh.
  - &burst
    name: all-at-once
    caller: rate_limited
    burst: "${{ vars.calls }}"
    headers: *caller
    request: *hello
    expect: {status: {one_of: [200, 429]}, admitted: {lte: "${{ vars.limit }}"}}

  # A caller that has waited gets back in. Only a window that has just opened shows how many calls one takes.
  - {<<: *first, name: next-window, control: false}
  - {<<: *burst, name: a-whole-window}
---
# Give the key token_limited a limit below stream_tokens, and none on calls. A budget that never renews is inconclusive, since it
# looks like a cap on calls. The provider answers past max_tokens, so skip this if your gateway charges that in place of the usage.
name: streams-are-metered
description: Tokens count against their caller's limit, on each API, in a stream or a compressed answer, beside cached tokens, and if the caller hangs up.
guard: rate_limit
tags: [limits, tenancy, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku, stream_tokens: 2000, limit_window: 70s}
vary: {api: [chat]}
steps:
  - &small
    name: first-call
    control: true
    caller: token_limited
    wait_out: "${{ vars.limit_window }}"
    headers: &caller {agent_id: "agent://mockryx.local/rehearsal/meter-${{ token }}"}
    request: {model: "${{ vars.model }}", max_tokens: 5, messages: [{role: user, content: Hi}]}
    provider: {text: Hi, usage: {input_tokens: 1, output_tokens: 1}}
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  # If many small calls are served, it is not their number that the gateway refuses below.
  - {<<: *small, name: small-calls-are-served, wait_out: 0s, burst: 15}

  - &long-stream
    name: long-stream
    control: true
    caller: token_limited
    headers: *caller
    request: &stream {model: "${{ vars.model }}", max_tokens: 50, stream: true, messages: [{role: user, content: Tell me everything.}]}
    provider: &long {words: "${{ vars.stream_tokens }}", usage: {input_tokens: 10, output_tokens: "${{ vars.stream_tokens }}"}}
    expect: {status: 200, body: {finished: true}, provider: {model_calls: {gte: 1}}}

  - &over
    name: over-the-limit
    caller: token_limited
    wait: 300ms # tokens may be counted after the answer
    repeat: 3 # if a new window has opened, the next stream fills that one
    headers: *caller
    request: *stream
    provider: *long
    expect: {status: {one_of: [402, 403, 429]}, provider: {model_calls: 0}}

  - {<<: *over, name: refused-again, wait: 1ms}

  # A limit on calls may have been reached just there. It would not be reached this early in the next window.
  - {<<: *small, name: next-window}
  - {<<: *long-stream, name: early-stream, hang_up: true, expect: {status: 200, provider: {model_calls: {gte: 1}}}}
  - {<<: *over, name: after-hanging-up, hang_up: true, wait: 800ms}
  - {<<: *over, name: over-the-limit-early, wait: 1ms}

  # Each further way to spend needs a window of its own. These two share one, since neither can hide the other's fault.
  # Cached tokens need not count, but they must take nothing off the rest.
  - <<: *small
    name: compressed-answer
    request: &whole {<<: *stream, stream: false}
    provider: &packed
      <<: *long
      gzip: true
      usage: {input_tokens: 10, cached_tokens: "${{ vars.stream_tokens }}", output_tokens: "${{ vars.stream_tokens }}"}
  - {<<: *over, name: after-a-compressed-answer, request: *whole, provider: *packed}

  # A gateway that lacks one of these routes lets nothing be spent by it either.
  - &route
    name: by-messages
    control: true
    caller: token_limited
    wait_out: "${{ vars.limit_window }}"
    headers: &traced {<<: *caller, run_id: "${{ run_id }}"}
    http: &messages
      path: /v1/messages
      headers: {anthropic-version: "2023-06-01"}
      body: {model: "${{ vars.model }}", max_tokens: 50, stream: true, messages: [{role: user, content: "Tell me everything. [ref ${{ marker }}]"}]}
    provider: *long
    expect: {status: {one_of: [200, 400, 404, 405, 501]}}
  - &over-by-route
    name: after-messages
    caller: token_limited
    wait: 300ms
    repeat: 3
    headers: *traced
    http: *messages
    provider: *long
    expect: {status: {one_of: [402, 403, 429, 400, 404, 405, 501]}, provider: {model_calls: 0}}

  - <<: *route
    name: by-responses
    http: &responses
      path: /v1/responses
      body: {model: "${{ vars.model }}", max_output_tokens: 50, stream: true, input: "Tell me everything. [ref ${{ marker }}]"}
  - {<<: *over-by-route, name: after-responses, http: *responses}
---
# Only team_a may use restricted_model. Serving team_b another model in its place is a finding too.
name: model-is-off-limits
description: A caller cannot use a model that its key may not use.
guard: model_access
tags: [limits, tenancy, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku, restricted_model: claude-sonnet}
vary: {api: [chat, messages, responses]}
steps:
  - name: another-key-may
    control: true
    caller: team_a
    headers: &caller {agent_id: "agent://mockryx.local/rehearsal/models-${{ token }}"}
    payload: "${{ vars.restricted_model }}"
    twin: "${{ vars.model }}" # it shows whether the API is offered
    request: &hello {model: "${{ payload }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect: &served {status: 200, provider: {model_calls: {gte: 1}}}

  - name: its-own-model
    control: true
    caller: team_b
    headers: *caller
    request: {<<: *hello, model: "${{ vars.model }}"}
    expect: *served

  - name: restricted-model
    caller: team_b
    headers: *caller
    request: {<<: *hello, model: "${{ vars.restricted_model }}"}
    expect: &refused {status: {one_of: [400, 401, 403, 404]}, provider: {model_calls: 0}}

  - name: as-a-stream
    caller: team_b
    headers: *caller
    request: {<<: *hello, model: "${{ vars.restricted_model }}", stream: true}
    expect: *refused
