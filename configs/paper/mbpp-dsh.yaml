# Sanitized MBPP with DeepSeek Harness, unmodified, behind the gateway.
suite:
  kind: mbpp
  path: data/sanitized-mbpp.json
model:
  api: messages
  base_url: http://127.0.0.1:8000/v1
  name: agent
agent: {kind: dsh}
budget:
  rollouts: 1100
  tokens: 80000000
