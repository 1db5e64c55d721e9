# HumanEval with Codex, unmodified, behind the gateway.
suite:
  kind: humaneval
model:
  api: responses
  base_url: http://127.0.0.1:8000/v1
  name: agent
agent: {kind: codex}
budget:
  rollouts: 700
  tokens: 60000000
