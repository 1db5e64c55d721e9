"""ALFWorld: household tasks as text games, in the real TextWorld engine."""

import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from serve import Json, Refusal, serve, tool, with_defaults

# The package makes this folder as it is imported.
os.environ.setdefault("ALFWORLD_DATA", tempfile.gettempdir())

import textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler

SPLITS = {"train": "train", "valid_seen": "validation", "valid_unseen": "test"}
GAME = "game.tw-pddl"
MAX_STEPS = 50


def games_folder(path: str | None) -> Path:
    for folder in [Path(path, "json_2.1.1"), Path(path)] if path else []:
        if any((folder / part).is_dir() for part in SPLITS):
            return folder
    raise Refusal("set `suite.path` to the folder that `alfworld-download` fills")


def games(folder: Path) -> Iterator[Json]:
    """The games that ALFWorld's own loader takes."""
    has_train = (folder / "train").is_dir()
    for part, split in SPLITS.items():
        for file in sorted(folder.glob(f"{part}/*/*/{GAME}")):
            goal, text = file.parent.parent.name, file.read_bytes()
            if "movable" in goal or "Sliced" in goal or not json.loads(text).get("solvable"):
                continue
            # Without the training games, half of the seen goals stand in for them.
            stands_in = split == "validation" and not has_train and zlib.crc32(goal.encode()) % 2
            yield {
                "id": file.parent.relative_to(folder).as_posix(),
                "split": "train" if stands_in else split,
                "subset": goal.split("-")[0],
                "sha256": hashlib.sha256(text).hexdigest(),
            }


class AlfWorld:
    def __init__(self) -> None:
        # One engine for all games: each new one loads another copy of the planner's library.
        self.wanted = textworld.EnvInfos(won=True, admissible_commands=True)
        self.engine = AlfredDemangler(textworld.envs.PddlEnv(self.wanted), shuffle=False)
        self.game: Any = None
        self.listing = "all"
        self.steps_left = 0

    def describe(self, path: str | None, options: Json) -> Json:
        with_defaults(options, max_steps=MAX_STEPS)
        return {
            "tasks": list(games(games_folder(path))),
            "tools": [tool("act", "", {"command": {"type": "string"}}, ["command"])],
            "settings": {"commands": ["all", "nearby", "none"]},
            "fails_if_cut_short": True,
        }

    def open(self, task: Json, settings: Json, path: str | None, options: Json) -> Json:
        self.engine.load(str(games_folder(path) / task["id"] / GAME))
        self.game = self.engine.reset()
        self.listing = settings["commands"]
        self.steps_left = options.get("max_steps", MAX_STEPS)
        _welcome, _, room_and_goal = self.game.feedback.partition("\n\n")
        return {"task": room_and_goal.strip(), "state": self.state(), "ends_itself": True}

    def state(self) -> Json:
        admissible = self.game["admissible_commands"]
        # The room's description already names every place to go to.
        nearby = [command for command in admissible if not command.startswith("go to ")]
        shown = {"all": admissible, "nearby": nearby + ["go to <place>"], "none": []}[self.listing]
        text = f"Commands: {', '.join(shown)}" if shown else ""
        return {"text": text, "choices": {"act.command": admissible}}

    def act(self, tool: str, args: Json) -> Json:
        is_admissible = args["command"].strip() in self.game["admissible_commands"]
        self.game, _, ended = self.engine.step(args["command"])
        self.steps_left -= 1
        done = ended or self.steps_left <= 0
        state = None if done else self.state()
        return {"output": self.game.feedback, "ok": is_admissible, "done": done, "state": state}

    def solve(self) -> Json:
        """Plays the plan of TextWorld's own planner."""
        self.wanted.policy_commands = True
        plan = self.engine.reset()["policy_commands"]
        self.wanted.policy_commands = False
        for command in plan:
            self.game, _, _ = self.engine.step(command)
        return {"reply": ""}

    def grade(self, reply: str | None) -> Json:
        won = self.game["won"]
        return {"score": float(won), "feedback": "" if won else "the goal was not reached"}


if __name__ == "__main__":
    serve(AlfWorld())
