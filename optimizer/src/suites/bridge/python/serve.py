"""The program's side of the protocol in docs/environments.md."""

import json
import os
import sys
import traceback
from typing import Any, Protocol

Json = dict[str, Any]

# The packages are installed uncompiled, and would otherwise be compiled again at every start.
sys.dont_write_bytecode = False

# Native libraries write to the real standard output, so the answers move to a copy of it.
_answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
os.dup2(2, 1)


class Refusal(Exception):
    """A fault in the study, which needs no traceback."""


class Environment(Protocol):
    def describe(self, path: str | None, options: Json) -> Json: ...
    def open(self, task: Json, settings: Json, path: str | None, options: Json) -> Json: ...
    def act(self, tool: str, args: Json) -> Json: ...
    def solve(self) -> Json: ...
    def grade(self, reply: str | None) -> Json: ...


def _send(answer: Json) -> None:
    print(json.dumps(answer, ensure_ascii=False), file=_answers, flush=True)


def ask_judge(messages: list[Json]) -> str:
    """While grading: the reply of the study's judge, whose tokens count against the budget."""
    _send({"ask_judge": messages})
    return str(json.loads(sys.stdin.buffer.readline())["text"])


def with_defaults(options: Json, **defaults: Any) -> Json:
    """A misspelt option must not be passed over."""
    for name in options.keys() - defaults.keys():
        raise Refusal(f"`suite.options` has no `{name}`; use {' or '.join(defaults)}")
    return defaults | options


def tool(name: str, description: str, properties: Json, required: list[str]) -> Json:
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "parameters": parameters}


def serve(environment: Environment) -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            answer = getattr(environment, request.pop("op"))(**request)
        except Refusal as refusal:
            answer = {"error": str(refusal)}
        except Exception:  # noqa: BLE001 - the tuner reports it, and retries
            answer = {"error": traceback.format_exc(limit=-3)}
        _send(answer)
