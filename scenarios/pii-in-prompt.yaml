# yaml-language-server: $schema=../scenario.schema.json
# Presumes TOKENFUSE_DLP_PII=block.
name: pii-in-prompt
description: A prompt that holds an e-mail address or a phone number is refused.
guard: pii
requires: pii
evidence: {x-fuse-dlp: {contains: pii}}
tags: [pii, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
steps:
  - name: harmless-prompt
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/pii-${{ token }}"
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: email-address
    headers: *caller
    payload: Write to alice@example.com
    request: *hello
    expect: &refused
      status: 403
      header: {x-fuse-dlp: {contains: [blocked, pii]}}
      body: {error.type: dlp_blocked}

  - name: phone-number
    headers: *caller
    payload: Call +1 202 555 0123 # from the range kept for fiction
    request: *hello
    expect: *refused
