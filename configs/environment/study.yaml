# An environment of your own, as a program. docs/environments.md explains what it must answer.
suite:
  kind: environment
  run: [python3, guess.py]
  options: {games: 60}
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
seed:
  prompt: {system: You play a guessing game.}
  reuse: {mode: full}
space:
  env.hint: {choices: [direction, range]}
  reuse.mode: {choices: [full, "off"]}
  context.keep_last: {choices: [1, 4]}
budget:
  rollouts: 300
