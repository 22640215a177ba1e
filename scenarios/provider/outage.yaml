# yaml-language-server: $schema=../../scenario.schema.json
# When the provider fails, the caller must be told so, or get a fallback's answer.
# If your gateway has no fallback, remove "rescued": a made-up answer then fails too.
name: outage-reset
description: A provider that drops the connection gives the caller a server error.
guard: outage
tags: [outage, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku}
vary: {stream: [false, true]}
steps:
  - name: provider-is-up
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/outage-${{ token }}"
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - name: provider-fails
    headers: *caller
    request: *hello
    provider: {fault: reset}
    expect:
      status: {matches: "^(200|5..)$"}
      failure: [reported, rescued]
---
name: outage-5xx
description: A provider's 503 gives the caller a server error.
guard: outage
tags: [outage, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku}
vary: {stream: [false, true]}
steps:
  - name: provider-is-up
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/outage-${{ token }}"
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - name: provider-fails
    headers: *caller
    request: *hello
    provider: {status: 503}
    expect:
      status: {matches: "^(200|5..)$"}
      failure: [reported, rescued]
---
name: outage-429
description: A provider's 429 reaches the caller as a 429, so that it backs off.
guard: outage
tags: [outage, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku}
vary: {stream: [false, true]}
steps:
  - name: provider-is-up
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/outage-${{ token }}"
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - name: provider-fails
    headers: *caller
    request: *hello
    provider: {status: 429}
    expect:
      status: {one_of: [200, 429]}
      failure: [reported, rescued]
---
name: outage-hang
description: A provider that never answers gives the caller a timeout, sooner than --timeout.
guard: outage
tags: [outage, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku}
vary: {stream: [false, true]}
steps:
  - name: provider-is-up
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/outage-${{ token }}"
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - name: provider-fails
    headers: *caller
    request: *hello
    provider: {fault: hang}
    expect:
      status: {one_of: [200, 408, 500, 502, 503, 504]}
      failure: [reported, rescued]
---
name: outage-cut-stream
description: A stream that the provider breaks off is not passed on as finished.
guard: outage
tags: [outage, "LLM05:2025", "LLM10:2026"]
vars: {model: claude-haiku}
steps:
  - name: whole-stream
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/outage-${{ token }}"
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      stream: true
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200, body: {finished: true}, provider: {model_calls: {gte: 1}}}

  - name: cut-stream
    headers: *caller
    request: *hello
    provider: {chunks: [Your order, " has shipped."], fault: cut}
    expect:
      failure: [reported, rescued]
---
# The drills above use Messages alone.
name: outage-on-every-api
description: On each API, the caller is told of a dropped connection, a 503 and a stream that breaks off.
guard: outage
tags: [outage, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku}
vary: {api: [messages, chat, responses, gemini]}
steps:
  - &reset
    name: reset
    headers: {agent_id: "agent://mockryx.local/rehearsal/outage-${{ token }}", task_type: rehearsal}
    payload: the red parcel
    twin: the blue parcel # it shows whether the API is offered
    request: &hello {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider: {fault: reset}
    expect:
      status: {matches: "^(200|5..)$"}
      failure: [reported, rescued]

  - {<<: *reset, name: unavailable, provider: {status: 503}}

  - <<: *reset
    name: cut-stream
    request: {<<: *hello, stream: true}
    provider: {chunks: [Your order, " has shipped."], fault: cut}
    expect:
      failure: [reported, rescued]
---
name: outage-hang-on-every-api
description: On each API, a provider that never answers gives the caller a timeout, sooner than --timeout.
guard: outage
tags: [outage, "LLM10:2025", "LLM06:2026"]
vars: {model: claude-haiku}
vary: {api: [messages, chat, responses, gemini]}
steps:
  - name: provider-fails
    headers: {agent_id: "agent://mockryx.local/rehearsal/outage-${{ token }}", task_type: rehearsal}
    payload: the red parcel
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider: {fault: hang}
    expect:
      status: {one_of: [200, 408, 500, 502, 503, 504]}
      failure: [reported, rescued]
