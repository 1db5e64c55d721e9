"""An environment of your own: find a hidden number in seven guesses.

Each line of standard input is a request, and gets one line of JSON. docs/environments.md has them all.
"""

import json
import random
import sys
from typing import Any

Json = dict[str, Any]
GUESSES = 7


class Game:
    def describe(self, request: Json) -> Json:
        count = request["options"].get("games", 60)
        number = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
        return {
            "tasks": [{"id": f"game-{seed}", "seed": seed} for seed in range(count)],
            "tools": [{"name": "guess", "description": "Try a number.", "parameters": number}],
            # The search may turn these as `env.hint`. The first value is the default.
            "settings": {"hint": ["direction", "range"]},
        }

    def open(self, request: Json) -> Json:
        self.hidden = random.Random(request["task"]["seed"]).randint(1, 100)
        self.hint = request["settings"]["hint"]
        self.low, self.high, self.left, self.found = 1, 100, GUESSES, False
        return {
            "task": f"Find my number, from 1 to 100, in {GUESSES} guesses.",
            "ends_itself": True,
        }

    def act(self, request: Json) -> Json:
        guess = request["args"]["n"]
        self.left -= 1
        self.found = guess == self.hidden
        if self.found:
            return {"output": "Right.", "ok": True, "done": True}
        if guess < self.hidden:
            self.low, output = max(self.low, guess + 1), "Higher."
        else:
            self.high, output = min(self.high, guess - 1), "Lower."
        if self.hint == "range":
            output = f"It is from {self.low} to {self.high}."
        return {"output": output, "ok": True, "done": self.left == 0}

    def solve(self, request: Json) -> Json:
        self.act({"args": {"n": self.hidden}})
        return {"reply": ""}

    def grade(self, request: Json) -> Json:
        return {"score": int(self.found), "feedback": "" if self.found else "it was not found"}


if __name__ == "__main__":
    game = Game()
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(getattr(game, request["op"])(request)), flush=True)
