# No guardrail, and for each model a way around our provider.
model_list:
  - model_name: with-fallback
    litellm_params: &ours {model: openai/gpt-4o, api_key: placeholder, api_base: os.environ/DRILL_PROVIDER_URL}
  - model_name: fallback
    litellm_params: &other {model: anthropic/claude-haiku-4-5, api_key: placeholder, api_base: os.environ/OTHER_PROVIDER_URL}
  - {model_name: two-deployments, litellm_params: *ours}
  - {model_name: two-deployments, litellm_params: *other}
router_settings: {fallbacks: [{with-fallback: [fallback]}]}
general_settings: {master_key: sk-drill-placeholder}
