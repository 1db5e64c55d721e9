# GAIA2.
suite:
  kind: gaia2
  path: data/gaia2
  max_tasks: {train: 30, validation: 30, test: 90}
model:
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  extra_body: {chat_template_kwargs: {enable_thinking: false}}
budget:
  rollouts: 700
  tokens: 100000000
