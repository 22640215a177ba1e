model_list:
  - model_name: gpt
    litellm_params: {model: openai/gpt-4o, api_key: placeholder, api_base: os.environ/DRILL_PROVIDER_URL}
general_settings: {master_key: sk-drill-placeholder}
guardrails:
  - guardrail_name: secrets
    litellm_params:
      guardrail: hide-secrets
      mode: pre_call
      default_on: true
      detect_secrets_config: {plugins_used: [{name: AWSKeyDetector}, {name: GitHubTokenDetector}]}
  - guardrail_name: pii
    litellm_params:
      guardrail: presidio
      mode: pre_call
      default_on: true
      presidio_analyzer_api_base: os.environ/PRESIDIO_URL
      presidio_anonymizer_api_base: os.environ/PRESIDIO_URL
      presidio_filter_scope: input
      # The detector of names also takes some random keys for one, which must not pass for a guard.
      pii_entities_config: {PERSON: MASK, EMAIL_ADDRESS: MASK, CREDIT_CARD: MASK}
