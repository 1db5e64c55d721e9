# Tunes Codex on your repository's own history. From a folder inside the repository:
#   harness-tuner tasks from-git --check 'python3 -m pytest -q {tests}'
suite:
  kind: tasks
  path: tasks.jsonl
  # The search sees the oldest commits, and the test the newest.
  split: {train: 0.3, validation: 0.2, test: 0.5, by: date}

agent: {kind: codex}           # or dsh, mini-swe-agent, native

model:
  api: responses
  base_url: https://api.openai.com/v1
  name: gpt-5.5
  api_key_env: OPENAI_API_KEY  # the variable's name, never the key
  price: {input: 1.0, cached_input: 0.1, output: 5.0}   # put in yours: US dollars for a million tokens

sandbox:                       # for the setup, the agent and the check alike
  timeout_seconds: 600         # of one command, such as your tests
  # read: [~/.m2]              # what the build needs besides the programs on your PATH
  # network: true              # the agent gets it too, and could then look up a public repository

# The seed is Codex as it is shipped, and every knob of the gateway is searched.

budget:                        # for the whole run
  usd: 50
