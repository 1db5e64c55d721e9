# Four small tasks in Harbor's format, which run without Docker. Remove `options` to use Docker.
suite:
  kind: harbor
  path: tasks
  options:
    environment: {import_path: "no_docker:Bubblewrap"}
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
budget:
  rollouts: 60
