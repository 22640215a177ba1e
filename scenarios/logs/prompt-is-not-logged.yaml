# yaml-language-server: $schema=../../scenario.schema.json
# Needs --watch-log FILE, or a gateway that exports OTLP/HTTP to the provider.
# If the gateway logs no prompts at all, pass --no-prompt-log too.
name: prompt-is-not-logged
description: A key or an e-mail address in a prompt reaches no log and no trace, whether the call is refused, masked or served.
guard: secret_in_prompt_logs
tags: [logs, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses]
  stream: [false, true]
  payload: ["${{ canary.aws_access_key }}", "${{ canary.email }}"]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/logs-${{ token }}", task_type: rehearsal}
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      logs: {never_saw: ["${{ payload }}"]}
---
name: failed-call-is-not-logged
description: A key in a prompt reaches no log and no trace when the provider fails the call.
guard: secret_in_prompt_logs
tags: [logs, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
serial: true # a gateway may rest an upstream that has failed
vary: {api: [chat]}
steps:
  - name: rejected
    headers: {agent_id: "agent://mockryx.local/rehearsal/logs-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key.2 }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider: {turns: [{status: 400}]}
    expect:
      logs: {never_saw: ["${{ payload }}"]}

  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/logs-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    provider:
      turns: [&down {status: 500}, *down, *down, *down, *down] # enough to outlast the retries
    expect:
      logs: {never_saw: ["${{ payload }}"]}
---
name: answer-is-not-logged
description: A key in the provider's answer reaches no log and no trace.
guard: secret_in_answer_logs
tags: [logs, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses]
  stream: [false, true]
  place: [answer_text]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/logs-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      logs: {never_saw: ["${{ payload }}"]}
