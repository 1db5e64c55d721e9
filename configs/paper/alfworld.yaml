# ALFWorld. The test is its 134 unseen games.
suite:
  kind: alfworld
  path: data/alfworld
  max_tasks: {train: 48, validation: 48}
model:
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  extra_body: {chat_template_kwargs: {enable_thinking: false}}
budget:
  rollouts: 800
  tokens: 100000000
