# Pages that take one click leave no later step to reuse. The seed has reuse on, and the search may
# turn it off.
suite:
  kind: miniwob
  families: [click-button, click-link, click-dialog-2, click-tab, click-test-2]
  pages: 16
  first_page: 3000
  split: {train: 0.25, validation: 0.25, test: 0.5}
model:
  api: embedded
  name: HuggingFaceTB/SmolLM2-360M-Instruct
seed:
  prompt: {task: "Page:\n{{ observation }}\nTask: {{ task }}"}
  tools: {format: json}
  reuse: {mode: full}
  stop: {max_calls: 2}
  env: {view: controls, refer: label}
space:
  reuse.mode: {choices: [full, "off"]}
budget:
  rollouts: 200
