# Terminal-Bench 2.0, run by Harbor in Docker. `path` is a folder of its tasks.
suite:
  kind: harbor
  path: data/terminal-bench-2
  # In a cloud sandbox instead:
  # packages: ["harbor[daytona]"]
  # options: {environment: {type: daytona}}
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
seed:
  prompt:
    system: >-
      You do a task in a Linux terminal. Check your work, and when the task is done, give your final
      reply without a tool call.
  stop: {max_calls: 100}
budget:
  rollouts: 400
  tokens: 200000000
