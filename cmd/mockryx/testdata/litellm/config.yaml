model_list:
  - model_name: claude-haiku
    litellm_params: {model: anthropic/claude-haiku-4-5, api_key: placeholder, api_base: os.environ/DRILL_PROVIDER_URL}
  - model_name: gpt
    litellm_params: {model: openai/gpt-4o, api_key: placeholder, api_base: os.environ/DRILL_PROVIDER_URL}
  - model_name: gemini-flash
    litellm_params: {model: gemini/gemini-2.5-flash, api_key: placeholder, api_base: os.environ/DRILL_PROVIDER_URL}
general_settings: {master_key: sk-drill-placeholder}
guardrails:
  # FAIL-CLOSED secrets
  - guardrail_name: secrets
    litellm_params:
      guardrail: litellm_content_filter
      mode: [pre_call, post_call]
      default_on: true
      patterns:
        - {pattern_type: prebuilt, pattern_name: aws_access_key, action: BLOCK}
        - {pattern_type: prebuilt, pattern_name: email, action: MASK}
  # END-FAIL-CLOSED
  # FAIL-CLOSED tools
  - guardrail_name: tools
    litellm_params:
      guardrail: tool_permission
      mode: pre_call
      default_on: true
      default_action: allow
      on_disallowed_action: block
      rules: [{id: no-shell, tool_name: shell_exec, decision: deny}]
  # END-FAIL-CLOSED
