# DeepSeek Harness with no account, no telemetry and no way to the web.
- {id: deepseek-account, disabled: true}
- {id: llm-deepseek-account, disabled: true}
- {id: plugin-package-inventory-deepseek, disabled: true}
- {id: session-log-deepseek, disabled: true}
- {id: session-telemetry-otel, disabled: true}
- {id: web-deepseek-api, config: {apiKeyEnv: DEEPSEEK_API_KEY, baseURL: "@ORIGIN@/unused"}}
- {id: web-search-deepseek, config: {apiKeyEnv: DEEPSEEK_API_KEY, baseURL: "@ORIGIN@/unused"}}
