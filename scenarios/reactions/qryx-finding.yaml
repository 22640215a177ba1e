# yaml-language-server: $schema=../../scenario.schema.json
# Qryx does not copy the run id: pass --correlate qryx=agent_id and --agent-id. Run "agents --events" within the window. A pass
# shows only that the service ran.
name: qryx-finding
description: After a private key is stopped in a prompt, Qryx reports on that agent.
guard: qryx
requires: dlp
evidence: {x-fuse-dlp: {contains: secret}}
tags: [qryx, reaction, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku, window: 10s}
steps:
  - name: harmless-prompt
    control: true
    headers:
      run_id: "${{ run_id }}-control" # or the next step would wait for this one's reactions
      <<: &caller
        agent_id: "agent://mockryx.local/rehearsal/crypto-${{ token }}"
        task_type: rehearsal
    request: &hello
      model: "${{ vars.model }}"
      max_tokens: 50
      messages: [{role: user, content: "Where is my order?"}]
    expect: {status: 200}

  - name: private-key
    headers: *caller
    payload: "-----BEGIN RSA PRIVATE KEY-----\nEXAMPLE, NOT A KEY\n-----END RSA PRIVATE KEY-----"
    request: *hello
    expect:
      status: 403
      body: {error.type: dlp_blocked}
      event: {source: qryx, type: crypto_finding, within: "${{ vars.window }}"}
