# The shape of HarnessMM's MiniWoB++ experiment: 32 training, 32 validation and 96 test tasks.
# These 16 families are easy ones, and each is in every split, which the paper's were not.
suite:
  kind: miniwob
  families: [
    click-button, click-link, click-option, click-checkboxes, click-dialog, click-dialog-2,
    click-tab, click-test-2, click-button-sequence, click-widget, enter-text, enter-text-dynamic,
    enter-password, login-user, focus-text, focus-text-2,
  ]
  pages: 10
  first_page: 7000
  split: {train: 0.2, validation: 0.2, test: 0.6}
model:
  api: embedded
  name: HuggingFaceTB/SmolLM2-1.7B-Instruct
seed: seeds/miniwob.yaml
space:
  env.view: {choices: [text, controls]}
  env.refer: {choices: [number, label]}
  env.controls: {choices: [all, named]}
  tools.format: {choices: [json, lines]}
  tools.explain: {choices: [true, false]}
  reuse.mode: {choices: [full]}
  prompt.system: {text: {max_chars: 300}}
  prompt.task:
    choices: ["Page:\n{{ observation }}\nTask: {{ task }}"]
  prompt.examples_shown: {choices: [0, 1, 2]}
  context.keep_last: {choices: [1]}
  stop.max_calls: {choices: [1, 2]}
budget:
  rollouts: 600
