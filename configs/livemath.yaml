# LiveMath (LiveMathematicianBench): multiple choice on new theorems. `path` is a folder that holds
# the monthly qa_*_final.json files. Items with a shortcut are reported apart.
suite:
  kind: livemath
  path: data/livemath
  # options: {drop_shortcuts: true}
model:
  api: chat
  base_url: http://127.0.0.1:8080/v1
  name: my-model
  # api_key_env: MY_KEY
budget:
  rollouts: 700
  tokens: 20000000
