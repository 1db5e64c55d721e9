# Sanitized MBPP with the native agent, for `harness-tuner ablate --split test`.
suite:
  kind: mbpp
  path: data/sanitized-mbpp.json
model:
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  extra_body: {chat_template_kwargs: {enable_thinking: false}}
budget:
  rollouts: 1100
  tokens: 30000000
