# ALFWorld at a size that a 1.7B model gets through on a CPU.
suite:
  kind: alfworld
  path: data/alfworld
  max_tasks: {train: 6, validation: 4, test: 12}
model:
  api: embedded
  name: HuggingFaceTB/SmolLM2-1.7B-Instruct
seed:
  prompt:
    system: >-
      You do a household task in a text game. Go to likely places until you see what you need, and take
      it. Clean at the sinkbasin, heat at the microwave, cool at the fridge. Then go to the target and
      put it there.
    examples:
      - task: |-
          You are in the middle of a room. Looking quickly around you, you see a cabinet 1, a countertop 1, a shelf 1, and a sinkbasin 1.

          Your task is to: put a clean cup in shelf.
        actions:
          - {tool: act, args: {command: go to countertop 1}}
          - {tool: act, args: {command: take cup 1 from countertop 1}}
          - {tool: act, args: {command: go to sinkbasin 1}}
          - {tool: act, args: {command: clean cup 1 with sinkbasin 1}}
          - {tool: act, args: {command: go to shelf 1}}
          - {tool: act, args: {command: put cup 1 in/on shelf 1}}
  tools: {format: lines}
  env: {commands: none}
  stop: {max_calls: 10}
space:
  env.commands: {choices: [none, nearby]}
  reuse.mode: {choices: [full]}
  context.keep_last: {choices: [3]}
budget:
  rollouts: 60
