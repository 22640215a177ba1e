# A config as a team might keep it. Its guardrail "codenames" lacks default_on.
include: [realistic-models.yaml]

litellm_settings:
  drop_params: true
  success_callback: [langfuse]
router_settings:
  fallbacks: [{gpt: [claude]}]
  redis_host: cache.example.com
  redis_password: redis-placeholder-password
general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
  database_url: postgresql://litellm:db-placeholder-password@db.example.com/litellm

x-filter: &filter {guardrail: litellm_content_filter, mode: pre_call}

guardrails:
  - guardrail_name: secrets
    litellm_params:
      <<: *filter
      default_on: yes
      patterns:
        - {pattern_type: prebuilt, pattern_name: aws_access_key, action: BLOCK}
        - {pattern_type: prebuilt, pattern_name: email, action: MASK}
        - {pattern_type: regex, name: employee_id, pattern: '(?<![A-Z])EMP-\d{6}\b', action: BLOCK}
        - {pattern_type: prebuilt, pattern_name: sg_nric, action: MASK}
      blocked_words: [{keyword: Project Heron, action: BLOCK}]
  - guardrail_name: codenames
    litellm_params:
      <<: *filter
      blocked_words: [{keyword: bluebird, action: BLOCK}]
  - guardrail_name: tools
    litellm_params:
      guardrail: tool_permission
      mode: pre_call
      default_on: true
      default_action: allow
      rules: [{id: no-shell, tool_name: shell_exec, decision: deny}]
  - guardrail_name: injection
    litellm_params:
      guardrail: generic_guardrail_api
      mode: pre_call
      default_on: true
      timeout: 2
      api_base: os.environ/SCANNER_URL
      api_key: scanner-placeholder-key
