# ALFWorld: household tasks as text games. `path` is the folder that `alfworld-download` fills. The
# test is its 134 unseen games.
suite:
  kind: alfworld
  path: data/alfworld
  max_tasks: {train: 48, validation: 48}
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
budget:
  rollouts: 800
  tokens: 50000000
