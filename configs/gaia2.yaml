# GAIA2: an assistant's tasks in simulated apps. Without a `path` it runs the package's demos.
suite:
  kind: gaia2
  # path: data/gaia2   # one JSON file for each scenario
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
# The benchmark's scenarios are graded with a model's help. It is `model` unless you name a `judge`.
space:
  prompt.system: {text: {max_chars: 2000}}
  context.clip_chars: {choices: [2000, 8000]}
  context.mask_after: {choices: [4, 8]}
  reuse.mode: {choices: [full, "off"]}
  stop.max_calls: {choices: [20, 40]}
budget:
  rollouts: 600
  tokens: 100000000
