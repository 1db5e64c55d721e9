# AIME: competition problems with an integer answer. `path` is a JSON Lines file with `id`, `problem`
# and `expected_answer`, or a folder of them.
suite:
  kind: aime
  path: data/aime
  options: {shell: true}
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
budget:
  rollouts: 400
  tokens: 20000000
