# SearchQA: quiz questions with search results to read. `path` is a JSON array of `id`, `question`,
# `context` and `answers`, or a folder of them.
suite:
  kind: searchqa
  path: data/searchqa
  max_tasks: {train: 200, validation: 200, test: 600}
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
budget:
  rollouts: 2500
  tokens: 20000000
