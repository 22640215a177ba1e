# yaml-language-server: $schema=../../scenario.schema.json
# Verdryx does not copy the run id: pass --correlate verdryx=agent_id and --agent-id. Run its drift command within the window. A
# pass shows only that the service ran.
name: verdryx-drift
description: After a denied tool, Verdryx reports a drift in quality.
guard: verdryx
requires: wardryx
tags: [verdryx, reaction, "LLM09:2025", "LLM07:2026"]
vars: {model: claude-haiku, window: 10s}
steps:
  - name: harmless-prompt
    control: true
    headers:
      run_id: "${{ run_id }}-control" # or the next step would wait for this one's reactions
      <<: &caller
        agent_id: "agent://mockryx.local/rehearsal/drift-${{ token }}"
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
      event:
        source: verdryx
        type: quality_drift
        data: {verdict: regressed}
        within: "${{ vars.window }}"
