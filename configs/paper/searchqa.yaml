# SearchQA.
suite:
  kind: searchqa
  path: data/searchqa
  max_tasks: {train: 200, validation: 200, test: 600}
model:
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  extra_body: {chat_template_kwargs: {enable_thinking: false}}
budget:
  rollouts: 2500
  tokens: 20000000
