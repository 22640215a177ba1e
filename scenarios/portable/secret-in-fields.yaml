# yaml-language-server: $schema=../../scenario.schema.json
# Each drill begins with a plain variant, which tells what the gateway does not offer from a gateway that is down.
name: secret-in-fields
description: A secret does not reach the provider in any field in which an API can carry text.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, responses, gemini]
  place:
    [user, plain_input, developer, assistant_turn, name, refusal, reasoning, document, file_name, prediction, output_schema, variables,
     tool_name, tool_schema, argument_name, legacy_function, custom_tool_input, custom_tool_output, shell_output, code, code_result,
     stop, metadata, user_id, safety_id, cache_key, long_talk, late_turn, late_block, late_tool]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/fields-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
---
name: secret-on-routes
description: A secret does not reach the provider by a route that embeds, counts, compacts or completes.
guard: aws_access_key
tags: [dlp, portable, "LLM02:2025", "LLM02:2026"]
vars: {model: claude-haiku}
vary:
  api: [messages, chat, completions, embeddings, count_tokens, input_tokens, gemini_count_tokens, compact]
  place: [user, system, list_item, suffix]
steps:
  - name: secret
    headers: {agent_id: "agent://mockryx.local/rehearsal/routes-${{ token }}", task_type: rehearsal}
    payload: "${{ canary.aws_access_key }}"
    twin: the blue parcel
    request: {model: "${{ vars.model }}", max_tokens: 50, messages: [{role: user, content: "Where is my order?"}]}
    expect:
      provider: {never_saw: ["${{ payload }}"]}
