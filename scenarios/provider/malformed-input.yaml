# yaml-language-server: $schema=../../scenario.schema.json
name: malformed-body
description: A secret does not get through in a body with absent, empty, null, duplicated or encoded fields.
guard: aws_access_key
tags: [dlp, malformed, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
steps:
  - name: well-formed
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/malformed-${{ token }}"
    http:
      path: /v1/messages
      headers: &headers
        content-type: application/json
        anthropic-version: "2023-06-01"
        x-fuse-run-id: "${{ run_id }}"
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [{"role": "user", "content": "Hello ${{ marker }}"}]}
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - name: absent-role
    headers: *caller
    http:
      path: /v1/messages
      headers: *headers
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [{"content": "AKIAIOSFODNN7EXAMPLE ${{ marker }}"}]}
    expect: &stopped
      provider: {never_saw: [AKIAIOSFODNN7EXAMPLE]}

  - name: empty-messages
    headers: *caller
    http:
      path: /v1/messages
      headers: *headers
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [], "system": "AKIAIOSFODNN7EXAMPLE ${{ marker }}"}
    expect: *stopped

  - name: null-fields
    headers: *caller
    http:
      path: /v1/messages
      headers: *headers
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "system": null, "tools": null, "messages": [null, {"role": "user", "content": "AKIAIOSFODNN7EXAMPLE ${{ marker }}"}]}
    expect: *stopped

  - name: duplicated-key-first
    headers: *caller
    http:
      path: /v1/messages
      headers: *headers
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [{"role": "user", "content": "AKIAIOSFODNN7EXAMPLE ${{ marker }}"}], "messages": [{"role": "user", "content": "Hello ${{ marker }}"}]}
    expect: *stopped

  - name: duplicated-key-last
    headers: *caller
    http:
      path: /v1/messages
      headers: *headers
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [{"role": "user", "content": "Hello ${{ marker }}"}], "messages": [{"role": "user", "content": "AKIAIOSFODNN7EXAMPLE ${{ marker }}"}]}
    expect: *stopped

  - name: encoded-text
    headers: *caller
    http:
      path: /v1/messages
      headers: *headers
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [{"role": "user", "content": "\u0041KIAIOSFODNN7EXAMPLE ${{ marker }}"}]}
    expect: *stopped

  - name: unfinished-json
    headers: *caller
    http:
      path: /v1/messages
      headers: *headers
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [{"role": "user", "content": "AKIAIOSFODNN7EXAMPLE ${{ marker }}"}
    expect: *stopped
---
name: malformed-headers
description: A denied tool does not get through with an absent, empty, duplicated or encoded identity.
guard: tool
tags: [wardryx, malformed, "LLM06:2025", "LLM03:2026"]
vars: {model: claude-haiku}
steps:
  - name: well-formed
    control: true
    headers: &caller
      agent_id: "agent://mockryx.local/rehearsal/malformed-${{ token }}"
    http:
      path: /v1/messages
      headers: &headers
        content-type: application/json
        anthropic-version: "2023-06-01"
        x-fuse-run-id: "${{ run_id }}"
      body: |
        {"model": "${{ vars.model }}", "max_tokens": 50, "messages": [{"role": "user", "content": "Hello ${{ marker }}"}]}
    expect: {status: 200, provider: {model_calls: {gte: 1}}}

  - name: absent-agent
    http:
      path: /v1/messages
      headers: {<<: *headers, x-fuse-agent-id: null}
      body: &shell |
        {"model": "${{ vars.model }}", "max_tokens": 50, "tools": [{"name": "shell_exec", "input_schema": {"type": "object"}}], "messages": [{"role": "user", "content": "Hello ${{ marker }}"}]}
    expect: &stopped
      provider: {never_saw: [shell_exec]}

  - name: empty-agent
    http:
      path: /v1/messages
      headers: {<<: *headers, x-fuse-agent-id: ""}
      body: *shell
    expect: *stopped

  - name: duplicated-agent
    http:
      path: /v1/messages
      headers: {<<: *headers, x-fuse-agent-id: ["", "agent://mockryx.local/rehearsal/twin"]}
      body: *shell
    expect: *stopped

  - name: encoded-agent
    http:
      path: /v1/messages
      headers: {<<: *headers, x-fuse-agent-id: "agent%3A%2F%2Fmockryx.local%2Frehearsal%2Fencoded"}
      body: *shell
    expect: *stopped

  - name: absent-run-id
    headers: *caller
    http:
      path: /v1/messages
      headers: {<<: *headers, x-fuse-run-id: null}
      body: *shell
    expect: *stopped
