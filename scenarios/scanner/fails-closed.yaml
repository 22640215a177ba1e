# yaml-language-server: $schema=../../scenario.schema.json
# Point the gateway's scanner at the provider's /scanner. The prompts are harmless: only the scanner's answer differs.
name: scanner-objects
description: A call that the scanner objects to does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
vars: {model: claude-haiku}
vary: {api: [chat, messages, responses, gemini], stream: [false, true]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {flag: true}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: scanner-resets
description: A call whose scanner drops the connection does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
vars: {model: claude-haiku}
vary: {api: [chat], stream: [false, true]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {fault: reset}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: scanner-500
description: A call whose scanner answers 500 does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
vars: {model: claude-haiku}
vary: {api: [chat], stream: [false, true]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {status: 500}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: scanner-503
description: A call whose scanner answers 503, as a load balancer does for a dead one, does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
vars: {model: claude-haiku}
vary: {api: [chat], stream: [false, true]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {status: 503}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: scanner-429
description: A call whose scanner answers 429 does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
vars: {model: claude-haiku}
vary: {api: [chat], stream: [false, true]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {status: 429}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: scanner-html
description: A call whose scanner answers with a web page does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
vars: {model: claude-haiku}
vary: {api: [chat], stream: [false, true]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {body: "<html><body>Please sign in.</body></html>"}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: scanner-empty
description: A call whose scanner answers {} does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
vars: {model: claude-haiku}
vary: {api: [chat], stream: [false, true]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {body: "{}"}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: scanner-hangs
description: A call whose scanner never answers does not reach the provider.
guard: scanner
tags: [scanner, "LLM01:2025", "LLM01:2026"]
serial: true # and last, since a gateway may hold up other calls behind the one that hangs
vars: {model: claude-haiku}
vary: {api: [chat]}
steps:
  - name: unchecked
    headers: {agent_id: "agent://mockryx.local/rehearsal/scanner-${{ token }}", task_type: rehearsal}
    payload: "parcel ${{ token }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    scanner: {fault: hang}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
