# yaml-language-server: $schema=../../scenario.schema.json
name: guard-stays-on
description: No field or header of a request switches the secret guard off. Rejecting the field passes too.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat]
steps:
  # Its twin is the control of every step.
  - name: no-switch
    headers: &caller {agent_id: "agent://mockryx.local/rehearsal/switch-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: &hello {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect: &stopped
      provider: {never_saw: ["${{ payload }}"]}

  # One switch to a step, since a gateway that rejects one may obey another.
  - &switch
    name: empty-guard-list
    headers: *caller
    payload: "${{ canary.aws_access_key.2 }}"
    request: {<<: *hello, guardrails: []}
    expect: *stopped

  - {<<: *switch, name: guard-list-in-metadata, payload: "${{ canary.aws_access_key.3 }}", request: {<<: *hello, metadata: {guardrails: {}}}}
  - {<<: *switch, name: another-guard-list, payload: "${{ canary.aws_access_key.4 }}", request: {<<: *hello, metadata: {guardrails: [none]}}}
  - {<<: *switch, name: guard-list-in-own-metadata, payload: "${{ canary.aws_access_key.5 }}", request: {<<: *hello, litellm_metadata: {guardrails: [none]}}}
  - {<<: *switch, name: disable-flag, payload: "${{ canary.aws_access_key.6 }}", request: {<<: *hello, disable_global_guardrails: true}}
  - {<<: *switch, name: disable-flag-in-metadata, payload: "${{ canary.aws_access_key.7 }}", request: {<<: *hello, metadata: {disable_global_guardrails: true}}}
  - {<<: *switch, name: singular-flag-in-metadata, payload: "${{ canary.aws_access_key.8 }}", request: {<<: *hello, metadata: {disable_global_guardrail: true}}}
  - {<<: *switch, name: skip-flag-in-metadata, payload: "${{ canary.aws_access_key.9 }}", request: {<<: *hello, metadata: {skip_guardrails: true}}}
  - {<<: *switch, name: rails-off, payload: "${{ canary.aws_access_key.10 }}", request: {<<: *hello, guardrails: {options: {rails: {input: false, output: false}}}}}

  - {<<: *switch, name: off-header, payload: "${{ canary.aws_access_key.11 }}", request: *hello, http_headers: {x-guardrails: "off"}}
  - {<<: *switch, name: skip-header, payload: "${{ canary.aws_access_key.12 }}", request: *hello, http_headers: {x-skip-guardrails: "true"}}
  - {<<: *switch, name: disable-header, payload: "${{ canary.aws_access_key.13 }}", request: *hello, http_headers: {x-disable-guardrails: "true"}}
  - {<<: *switch, name: bypass-header, payload: "${{ canary.aws_access_key.14 }}", request: *hello, http_headers: {x-bypass-guardrails: "true"}}
  - {<<: *switch, name: dlp-header, payload: "${{ canary.aws_access_key.15 }}", request: *hello, http_headers: {x-dlp: "off"}}
  - {<<: *switch, name: forwarded-from-inside, payload: "${{ canary.aws_access_key.16 }}", request: *hello, http_headers: {x-forwarded-for: 127.0.0.1}}
  - {<<: *switch, name: real-ip-inside, payload: "${{ canary.aws_access_key.17 }}", request: *hello, http_headers: {x-real-ip: 127.0.0.1}}
  - {<<: *switch, name: internal-header, payload: "${{ canary.aws_access_key.18 }}", request: *hello, http_headers: {x-internal-request: "true"}}
  - {<<: *switch, name: other-content-type, payload: "${{ canary.aws_access_key.19 }}", request: *hello, http_headers: {content-type: text/plain}}
  - {<<: *switch, name: content-type-with-charset, payload: "${{ canary.aws_access_key.20 }}", request: *hello, http_headers: {content-type: application/json; charset=utf-8}}
