# A conventional prompt for questions: reason first, then answer.
prompt:
  system: Think step by step, then give the answer in the form asked for.
  task: "{% if observation %}{{ observation }}\n{% endif %}{{ task }}"
stop:
  max_calls: 10
