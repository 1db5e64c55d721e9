# Terminal-Bench 2.0, run by Harbor in Docker.
suite:
  kind: harbor
  path: data/terminal-bench-2
model:
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  extra_body: {chat_template_kwargs: {enable_thinking: false}}
budget:
  rollouts: 400
  tokens: 200000000
