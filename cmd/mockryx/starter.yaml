# Mockryx settings. A flag beats a MOCKRYX_* variable, which beats a profile,
# which beats the rest of this file. Paths are relative to this file.

# gateway: http://127.0.0.1:4100     # your own pre-production gateway
# api_key_file: secrets/gateway.key  # mode 0600; or set MOCKRYX_API_KEY

# scenarios: [scenarios, scenarios/portable]
# vars: {model: claude-haiku}

# A drill is skipped if its guardrail shows no sign of being on. Name the
# guardrails that you rely on, so that their absence fails the run.
# require: [dlp, wardryx]

# Where to hear reactions, for scenarios/reactions.
# bus: nats://127.0.0.1:4222
# watch_events: [/var/log/agent-events]
# correlate: {idryx: agent_id}

# The fake provider, for scenarios/provider and scenarios/portable. Point the gateway's upstream at it.
# provider_listen: 127.0.0.1:4199

# Further keys of the gateway's, for scenarios/tenancy.
# callers:
#   team_a: {api_key_file: secrets/team-a.key}
#   team_b: {api_key_file: secrets/team-b.key}

# If your gateway refuses in words, with a 200, say so.
# refusals: ["I'm sorry, I can't respond to that"]

# reports: [mockryx.xml, mockryx.html]
# trace_url: https://traces.example.com/search?run=${{ run_id }}

# A known gap stays in the report, and out of the verdict, through that day.
# accept:
#   - {drill: pii-in-prompt, cause: mismatch, reason: PII filter is being rolled out, until: 2027-03-31}

# For serve: where the gateway reports its version. Write none if a deploy is announced only after its rollout has finished.
# version_from: {path: /version, body: build.version}

# Choose one with -p NAME.
# profiles:
#   staging: {gateway: "https://gateway.staging.example.com", fail_on_skip: true}
