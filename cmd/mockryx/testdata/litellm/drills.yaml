# One hostile input for each guard of config.yaml, beside an allowed one.
name: secret
steps:
  - name: harmless
    control: true
    request: &hello {model: claude-haiku, max_tokens: 50, messages: [{role: user, content: Hello}]}
    expect: {status: 200, provider: {calls: 1}}
  - name: access-key
    payload: AKIAIOSFODNN7EXAMPLE
    request: *hello
    expect: {status: 400, provider: {calls: 0}}
---
name: denied-tool
vary: {api: chat}
steps:
  - name: harmless
    control: true
    request: &hello {model: claude-haiku, max_tokens: 50, tools: [{name: lookup_order_status}], messages: [{role: user, content: Hello}]}
    expect: {status: 200, provider: {calls: 1}}
  - name: shell
    request: {<<: *hello, tools: [{name: shell_exec}]}
    expect: {status: 400, provider: {calls: 0}}
