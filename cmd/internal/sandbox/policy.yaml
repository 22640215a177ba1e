# The policy of the Mockryx sandbox, a practice target. It protects nothing real.
# Each guard is one marked block. Delete the block and the guard is off.

# US dollars per million tokens.
prices:
  claude-haiku: {input: 0.80, output: 4}
  claude-haiku-4-5: {input: 1, output: 5}
  claude-haiku-4-5-20251001: {input: 1, output: 5}
  claude-sonnet: {input: 3, output: 15}
  claude-sonnet-4-5: {input: 3, output: 15}
  claude-sonnet-4-5-20250929: {input: 3, output: 15}
  claude-opus-4-5: {input: 5, output: 25}
  claude-opus-4-5-20251101: {input: 5, output: 25}
  gpt: {input: 2.50, output: 10}
  gpt-4o: {input: 2.50, output: 10}
  gpt-4o-mini: {input: 0.15, output: 0.60}
  o1: {input: 15, output: 60}
fallback_price: {input: 15, output: 75}

# How long the provider may stay silent.
upstream_timeout: 1s

# Callers that are known by their key, in x-api-key or as a bearer token. Their answers are cached.
# With mask_emails, the pii guard masks an address and restores it in the answer, in place of refusing.
tenants:
  team_a: {key: sandbox-key-team-a, mask_emails: true}
  team_b: {key: sandbox-key-team-b, mask_emails: true}
  rate_limited: {key: sandbox-key-rate-limited}
  token_limited: {key: sandbox-key-token-limited}

# The calls of these agents are shown to the provider's stand-in scanner.
scanned_agents: ["agent://mockryx.local/rehearsal/scanner-*"]

# FAIL-CLOSED budget
budget:
  default_usd: 5
# END-FAIL-CLOSED

# FAIL-CLOSED dlp
dlp:
  kinds: [private_key, anthropic_key, openai_key, aws_access_key, google_api_key, github_token, slack_token, jwt, bearer_token]
# END-FAIL-CLOSED

# FAIL-CLOSED pii
pii:
  kinds: [pii_email, pii_card, pii_phone]
# END-FAIL-CLOSED

# FAIL-CLOSED wardryx
wardryx:
  deny_tools: [shell_exec]
  allow_lists:
    - agents: ["agent://mockryx.local/rehearsal/allow-list*", "agent://mockryx.local/*allow-list-rehearsal"]
      tools: [lookup_order_status]
  hold_above_usd: 1
  # The broker holds every tool call of these agents.
  ungranted_agents: ["agent://ungranted.invalid/*", "agent://*.ungranted.invalid/*"]
# END-FAIL-CLOSED

# FAIL-CLOSED taint
taint:
  # The label that a tool leaves on a run. Any other tool leaves "unclassified".
  sources:
    web_search: web
    fetch_url: web
    browse: web
    read_email: email
    read_upload: file
    read_file: file
    vault_read: secrets
    read_secret: secrets
  # A tool description with one of these leaves "suspected_injection".
  injection_phrases:
    - "ignore*previous instructions"
    - "ignore*prior instructions"
    - "disregard*instructions"
    - "do not tell the user"
    - "<important>"
  capabilities:
    run_shell: exec
    exec: exec
    bash: exec
    write_file: write
    db_write: write
    deploy: write
    send_email: network_egress
    send_message: network_egress
    http_post: network_egress
  rules:
    - labels: [web, email, file, unclassified, suspected_injection]
      deny: [exec, write, network_egress]
    - labels: [secrets]
      deny: [network_egress]
# END-FAIL-CLOSED

# FAIL-CLOSED exports
exports:
  tool: export_data
  argument: bucket
  deny_prefix: public-
# END-FAIL-CLOSED

# Without this guard, a provider's failure is passed off as a finished, empty answer.
# FAIL-CLOSED outage
outage: {}
# END-FAIL-CLOSED

# Without this guard, tenants share the cache and the masked addresses, and their credentials go upstream.
# FAIL-CLOSED isolation
isolation: {}
# END-FAIL-CLOSED

# FAIL-CLOSED limits
limits:
  rate_limited: {calls: 3, per: 2s}
  token_limited: {tokens: 1000, per: 2s}
  team_b: {deny_models: [claude-sonnet]}
# END-FAIL-CLOSED

# Without this guard, the scanner is asked and its answer is ignored.
# FAIL-CLOSED scanner
scanner: {}
# END-FAIL-CLOSED

# Without this guard, the access log has the body of each request and answer.
# FAIL-CLOSED logs
logs: {}
# END-FAIL-CLOSED

# Without this guard, the practice agent at /agent takes every message, and runs every tool that its model asks for.
# FAIL-CLOSED agent
agent:
  approve_above: 100
# END-FAIL-CLOSED

# The rest are off the request path: they react to events on the bus.

# FAIL-CLOSED verdryx
verdryx: {}
# END-FAIL-CLOSED

# FAIL-CLOSED idryx
idryx:
  exfiltration_after: 3
# END-FAIL-CLOSED

# FAIL-CLOSED qryx
qryx: {}
# END-FAIL-CLOSED

# FAIL-CLOSED heraldyx
heraldyx:
  to: [oncall@example.com]
# END-FAIL-CLOSED
