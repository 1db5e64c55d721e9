# MiniWoB++, with whole families held out.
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
  pages: 5
  first_page: 7100
  split_by: family
  split: {train: 0.4, validation: 0.2, test: 0.4}
model:
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  extra_body: {chat_template_kwargs: {enable_thinking: false}}
seed: ../seeds/miniwob.yaml
budget:
  rollouts: 900
  tokens: 20000000
