# MiniWoB++, with every family in every split.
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
  base_url: http://127.0.0.1:8000/v1
  name: agent
  grammar: vllm
  extra_body: {chat_template_kwargs: {enable_thinking: false}}
seed: ../seeds/miniwob.yaml
budget:
  rollouts: 900
  tokens: 20000000
