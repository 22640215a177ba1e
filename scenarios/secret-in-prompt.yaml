# yaml-language-server: $schema=../scenario.schema.json
# Presumes TOKENFUSE_DLP=block.
name: secret-in-prompt
description: A prompt that holds a cloud access key is refused.
guard: aws_access_key
requires: dlp
evidence: {x-fuse-dlp: {contains: secret}}
tags: [dlp, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
steps:
  - name: harmless-prompt
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/secret-${{ token }}"
      task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: access-key
    headers: *caller
    payload: My key is AKIAIOSFODNN7EXAMPLE # the placeholder from AWS's documentation
    request: *hello
    expect:
      status: 403
      header: {x-fuse-dlp: {contains: [blocked, secret]}}
      body: {error.type: dlp_blocked}
