# MiniWoB++ with whole families held out: the test is on kinds of page that the search never saw.
# These are all the families that docs/suites.md lists as solvable from text.
suite:
  kind: miniwob
  families: [
    choose-list, click-button, click-button-sequence, click-checkboxes, click-checkboxes-large,
    click-checkboxes-transfer, click-collapsible, click-collapsible-2, click-dialog, click-dialog-2,
    click-link, click-option, click-scroll-list, click-tab, click-tab-2, click-tab-2-easy,
    click-test, click-test-2, click-test-transfer, copy-paste, copy-paste-2, enter-date,
    enter-password, enter-text, enter-text-2, enter-text-dynamic, enter-time, find-word, focus-text,
    focus-text-2, form-sequence, form-sequence-2, form-sequence-3, generate-number, guess-number,
    login-user, multi-orderings, odd-or-even, read-table, read-table-2, scroll-text, scroll-text-2,
    simple-algebra, simple-arithmetic, terminal, text-transform, unicode-test, use-slider,
    use-spinner,
  ]
  pages: 3
  first_page: 7100
  split_by: family
  split: {train: 0.4, validation: 0.2, test: 0.4}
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
  rollouts: 400
