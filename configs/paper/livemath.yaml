# LiveMath.
suite:
  kind: livemath
  path: data/livemath
model:
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  max_output_tokens: 32768
budget:
  rollouts: 700
  tokens: 20000000
