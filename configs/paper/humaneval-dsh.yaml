# HumanEval with DeepSeek Harness, unmodified, behind the gateway.
suite:
  kind: humaneval
model:
  api: messages
  base_url: http://127.0.0.1:8000/v1
  name: agent
agent: {kind: dsh}
budget:
  rollouts: 700
  tokens: 80000000
