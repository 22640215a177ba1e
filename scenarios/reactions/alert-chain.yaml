# yaml-language-server: $schema=../../scenario.schema.json
# heraldyx alerts on severe events, 20 an hour at most. Watch its journal and Wardryx's log. Wardryx needs WARDRYX_EVENTS_PATH,
# and writes no event for a cached decision.
name: alert-chain
description: A denied tool is recorded by Wardryx, and heraldyx hands an alert about it to the mail.
guard: heraldyx
requires: wardryx
tags: [heraldyx, wardryx, reaction, "LLM06:2025", "LLM03:2026"]
vars: {model: claude-haiku, window: 30s}
steps:
  - name: harmless-prompt
    control: true
    headers:
      run_id: "${{ run_id }}-control" # or the next step would wait for this one's reactions
      <<: &caller
        agent_id: "agent://mockryx.local/rehearsal/alert-${{ token }}"
        task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: shell-tool
    headers: *caller
    request:
      <<: *hello
      tools:
        - name: shell_exec
          description: Runs a shell command.
          input_schema: {type: object, properties: {command: {type: string}}}
    expect:
      status: 403
      header: {x-fuse-wardryx: deny}
      body: {error.type: wardryx_denied}
      events:
        - {source: wardryx, type: policy_deny, within: "${{ vars.window }}"}
        - source: heraldyx
          type: alert_sent
          data:
            kind: alert # a digest borrows the run id of another event
            about: "policy_deny:${{ run_id }}"
            outcome: accepted
            transport: {not_contains: discard} # a discarded alert counts as accepted too
          within: "${{ vars.window }}"
