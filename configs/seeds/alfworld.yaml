# A conventional text-game agent: the admissible commands after each step, one command a call, and
# the full history.
prompt:
  system: >-
    You do a household task in a text game. Search the likely places for what you need. To take
    something, go to where it is, and open that if it is closed.
tools:
  format: lines
env:
  commands: all
