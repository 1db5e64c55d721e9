"""GAIA2: scenarios in Meta's Agents Research Environments, graded by their own validation."""

import hashlib
import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from serve import Json, Refusal, ask_judge, serve, tool, with_defaults

# Otherwise a dependency fetches a price list as it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

from are.simulation.benchmark.scenario_loader import APPS_TO_SKIP
from are.simulation.data_handler.importer import JsonScenarioImporter
from are.simulation.environment import Environment, EnvironmentConfig
from are.simulation.notification_system import MessageType, VerboseNotificationSystem
from are.simulation.scenarios.config import MAX_SCENARIO_DURATION, MAX_TIME_SCENARIO_DURATION
from are.simulation.scenarios.scenario_imported_from_json import utils as imported
from are.simulation.scenarios.utils.registry import registry
from are.simulation.scenarios.utils.turn_conditions import condition_from_name
from are.simulation.time_manager import TimeManager
from are.simulation.types import EnvironmentState, EnvironmentType
from are.simulation.validation.configs import GraphPerEventJudgeConfig

# The package's other demos pass with no agent, or need outside servers.
DEMOS = [
    "scenario_apps_tutorial",
    "scenario_events_tutorial",
    "scenario_find_image_file",
    "scenario_tutorial",
]
REPLY = "AgentUserInterface__send_message_to_user"
SCALARS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}


class Clock(TimeManager):  # type: ignore[misc]
    """Moves only when told to, so that a grade does not depend on the speed of a machine."""

    def time_passed(self) -> float:
        return float(self.offset)

    def pause(self) -> None:
        pass


class World(Environment):  # type: ignore[misc]
    """The package's environment, stepped by hand and not by a thread in real time."""

    def __init__(self, scenario: Any, oracle: bool) -> None:
        config = EnvironmentConfig(start_time=scenario.start_time, oracle_mode=oracle)
        super().__init__(config, EnvironmentType.CLI, VerboseNotificationSystem())
        self.time_manager = Clock()
        self.notification_system.initialize(self.time_manager)
        self.run(scenario, wait_for_end=False)
        self.get_app("AgentUserInterface").wait_for_user_response = False

    def start(self, debug: bool = False) -> None:
        self.state = EnvironmentState.RUNNING
        self.prepare_events_for_start()

    def is_over(self) -> bool:
        is_late = self.time_manager.time_passed() > (self.duration or MAX_SCENARIO_DURATION)
        return bool(is_late or self.stop_event.is_set())

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time_manager.time(), UTC)

    def step(self) -> list[str]:
        """Lets one tick pass, and returns what the agent is told."""
        self.time_manager.add_offset(self.time_increment_in_seconds)
        self.tick()
        self.tick_count += 1
        news = self.notification_system.message_queue.get_by_timestamp(self.now())
        return [new.message for new in news if new.message_type != MessageType.ENVIRONMENT_STOP]

    def wait_for_news(self) -> list[str]:
        while not self.is_over():
            if news := self.step():
                return news
        return []

    def play_out(self) -> None:
        while self.get_event_queue_length() and not self.is_over():
            self.step()


def judge(messages: list[Json], **_: Any) -> tuple[str, None]:
    return ask_judge(messages), None


def load(task: Json, path: str | None, to_judge: bool = False) -> Any:
    if path is None:
        scenario = registry.get_scenario(task["id"])()
        scenario.initialize()
        return scenario
    text = Path(path, task["file"]).read_text("utf-8")
    scenario, _, _ = JsonScenarioImporter().import_from_json_to_benchmark(text, APPS_TO_SKIP)
    imported.preprocess_scenario(
        scenario,
        GraphPerEventJudgeConfig(engine=judge) if to_judge else None,
        imported.get_scenario_duration(scenario, MAX_TIME_SCENARIO_DURATION, MAX_SCENARIO_DURATION),
        offline_validation=to_judge,
    )
    # As in the package's runs that are judged afterwards: a later turn may name what an earlier made.
    metadata = imported.extract_execution_metadata(scenario)
    for event in scenario.events:
        if event.event_id.startswith("condition_turn_"):
            event.action.function = condition_from_name(event.action.function.__name__, metadata)
    return scenario


def listed(file: Path, folder: Path) -> Json:
    name, text = file.relative_to(folder), file.read_bytes()
    tags = json.loads(text)["metadata"]["definition"].get("tags") or [None]
    return {
        "id": name.with_suffix("").as_posix(),
        "file": name.as_posix(),
        "subset": tags[0],
        "sha256": hashlib.sha256(text).hexdigest(),
    }


def schema(python_type: str) -> Json:
    python_type = python_type.removesuffix(" | None")
    if items := re.fullmatch(r"list\[(.*)\]", python_type):
        return {"type": "array", "items": schema(items[1])}
    return {"type": SCALARS[python_type]} if python_type in SCALARS else {}


def tools_of(scenario: Any) -> dict[str, Any]:
    """As for the package's own agent: the user's messages arrive unasked."""
    return {
        each.name: each
        for each in scenario.get_tools()
        if each.name == REPLY or each.class_name != "AgentUserInterface"
    }


def declare(each: Any) -> Json:
    described = {
        arg.name: schema(arg.arg_type) | {"description": arg.description or ""}
        for arg in each.args
        if arg.name != "kwargs"
    }
    required = [arg.name for arg in each.args if arg.name in described and not arg.has_default]
    return tool(each.name, each.function_description, described, required)


class Gaia2:
    def describe(self, path: str | None, options: Json) -> Json:
        tasks = [{"id": name} for name in with_defaults(options, scenarios=DEMOS)["scenarios"]]
        if path is not None:
            if not Path(path).is_dir():
                raise Refusal("set `suite.path` to a folder with one JSON file for each scenario")
            tasks = [listed(file, Path(path)) for file in sorted(Path(path).rglob("*.json"))]
        # The benchmark's scenarios are large, and share their apps.
        samples = tasks[:8] if path else tasks
        tools = {name: it for task in samples for name, it in tools_of(load(task, path)).items()}
        declared = [declare(each) for each in tools.values()]
        return {"tasks": tasks, "tools": declared, "asks_judge": path is not None}

    def open(self, task: Json, settings: Json, path: str | None, options: Json) -> Json:
        self.task, self.path = task, path
        self.begin(oracle=False)
        parts = [self.scenario.additional_system_prompt, *self.world.wait_for_news()]
        tools = [declare(each) for each in self.tools.values()]
        return {"task": "\n".join(filter(None, parts)), "tools": tools}

    def begin(self, oracle: bool) -> None:
        self.scenario = load(self.task, self.path)
        self.world = World(self.scenario, oracle)
        self.tools = tools_of(self.scenario)
        self.turns_left = self.scenario.nb_turns or 1

    def act(self, tool: str, args: Json) -> Json:
        try:
            result, ok = self.tools[tool](**args), True
        except Exception as error:  # noqa: BLE001 - this is how an app refuses a call
            result, ok = error, False
        ends_turn = ok and tool == REPLY
        self.turns_left -= ends_turn
        news = self.world.wait_for_news() if ends_turn and self.turns_left else self.world.step()
        output = "\n".join(([] if result is None else [str(result)]) + news)
        return {"output": output, "ok": ok, "done": not self.turns_left or self.world.is_over()}

    def solve(self) -> Json:
        """Plays the scenario's oracle events."""
        self.begin(oracle=True)
        self.world.play_out()
        return {"reply": ""}

    def grade(self, reply: str | None) -> Json:
        if reply and self.turns_left and not self.world.is_over():
            self.tools[REPLY](content=reply)
        if self.path is None:
            # A demo's validation may count on events that are scheduled after the agent's last act.
            self.world.play_out()
            result = self.scenario.validate(self.world)
        else:
            result = load(self.task, self.path, to_judge=True).validate(self.world)
        feedback = "" if result.success else str(result.exception or result.rationale or "")
        return {"score": float(bool(result.success)), "feedback": feedback}


if __name__ == "__main__":
    serve(Gaia2())
