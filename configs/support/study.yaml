# Tunes agent.py as it is. It needs `pip install openai`. Paths are relative to this file.
suite:
  kind: tasks
  path: tasks.yaml

# Your program runs without a sandbox, hundreds of times. Point its tools at test data.
agent: {kind: proxied, run: [python3, agent.py]}

model:                         # the one that the program calls
  api: chat
  base_url: https://api.openai.com/v1
  name: gpt-5.5
  api_key_env: OPENAI_API_KEY  # the variable's name, never the key
  price: {input: 1.0, cached_input: 0.1, output: 5.0}   # put in yours: US dollars for a million tokens

# judge: {...}                 # grades the rubrics; like `model`, and the same if left out

seed:                          # the program's own prompt and tools, and:
  tools:
    results: {get_order: error-flag}   # any result of this tool is a success, so a rule may follow it

space:                         # if left out: the prompt, the tools' descriptions, the context and the output cap
  prompt.system: {text: {max_chars: 1500}}
  context.clip_chars: {choices: [500, 2000]}
  # A learned rule acts with no model. It may run the tools listed here, and so never `refund`.
  reuse.rules: {learn: {allow: [{tool: read_policy}]}}

budget:                        # for the whole run, the judge included
  rollouts: 200
  usd: 10
