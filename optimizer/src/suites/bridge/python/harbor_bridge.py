"""Harbor task folders, such as Terminal-Bench's.

Harbor builds the environment, keeps the clocks and runs the verifier. Its agent is a relay, which
runs the commands that our harness chooses, so the model's key never enters a container.
"""

import asyncio
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from serve import Json, Refusal, serve, tool, with_defaults

# Otherwise a dependency fetches a price list as it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

from harbor.agents.base import BaseAgent
from harbor.models.task.task import Task
from harbor.models.trial.config import TrialConfig
from harbor.trial.trial import Trial

DEFAULTS: Json = {"environment": {}, "command_seconds": 600, "timeout_multiplier": 1.0}
MAX_OUTPUT_CHARS = 64_000
MAX_SECRET_BYTES = 20_000
# An agent can cause these, so they are failures. Any other missing reward is an outage.
FAILURES = {"VerifierTimeoutError", "RewardFileNotFoundError", "RewardFileEmptyError"}


class Relay(BaseAgent):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.seconds = 0
        # A command to run, or None when the harness has stopped.
        self.commands: asyncio.Queue[str | None] = asyncio.Queue()
        # The opening, and then each command's result.
        self.results: asyncio.Queue[Json] = asyncio.Queue()

    @staticmethod
    def name() -> str:
        return "harness-tuner"

    def version(self) -> None:
        return None

    async def setup(self, environment: Any) -> None:
        pass

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        self.results.put_nowait({"task": instruction})
        while (command := await self.commands.get()) is not None:
            try:
                ran = await environment.exec(command, timeout_sec=self.seconds)
                output = clipped((ran.stdout or "") + (ran.stderr or ""))
                self.results.put_nowait({"output": output, "exit_code": ran.return_code})
            except Exception as error:  # noqa: BLE001 - each environment has its own for a timeout
                self.results.put_nowait({"output": clipped(repr(error)), "ok": False})


def clipped(text: str) -> str:
    half, cut = MAX_OUTPUT_CHARS // 2, len(text) - MAX_OUTPUT_CHARS
    return f"{text[:half]}\n[{cut} characters cut]\n{text[-half:]}" if cut > 0 else text


def listed(folder: Path, root: Path) -> Json:
    if Task(folder).has_steps:
        raise Refusal(f"{folder} has several steps, and only tasks of one step can be tuned")
    digest, secrets = hashlib.sha256(), []
    for file in sorted(file for file in folder.rglob("*") if file.is_file()):
        name = file.relative_to(folder)
        with file.open("rb") as content:
            digest.update(os.fsencode(name) + hashlib.file_digest(content, "sha256").digest())
        if name.parts[0] in ("solution", "tests") and file.stat().st_size <= MAX_SECRET_BYTES:
            secrets.append(file.read_text("utf-8", errors="replace"))
    return {
        "id": folder.relative_to(root).as_posix(),
        "prompt": Task(folder).instruction,
        "secrets": secrets,
        "sha256": digest.hexdigest(),
    }


class Harbor:
    def __init__(self) -> None:
        # Harbor's timers and a cloud sandbox's heartbeats must go on while the model thinks.
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.running: asyncio.Task[Any] | None = None

    def wait(self, work: Coroutine[Any, Any, Json]) -> Json:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def describe(self, path: str | None, options: Json) -> Json:
        with_defaults(options, **DEFAULTS)
        if path is None:
            raise Refusal("set `suite.path` to a folder of Harbor tasks")
        tasks = [listed(file.parent, Path(path)) for file in sorted(Path(path).rglob("task.toml"))]
        shell = tool("shell", "Run a bash command.", {"command": {"type": "string"}}, ["command"])
        return {"tasks": tasks, "tools": [shell]}

    def open(self, task: Json, settings: Json, path: str | None, options: Json) -> Json:
        self.folder, self.options = Path(path or "", task["id"]), DEFAULTS | options
        self.wait(self.begin({"import_path": "__main__:Relay"}))
        self.trial.agent.seconds = self.options["command_seconds"]
        opening = self.wait(self.next_result())
        if "task" not in opening:
            raise Refusal(f"Harbor could not start the task: {self.problem()}")
        return opening

    async def begin(self, agent: Json) -> Json:
        await self.end()
        self.files = tempfile.TemporaryDirectory(prefix="harness-tuner-harbor")
        config = TrialConfig(
            task={"path": self.folder},
            trials_dir=self.files.name,
            agent=agent,
            environment=self.options["environment"],
            timeout_multiplier=self.options["timeout_multiplier"],
        )
        self.trial = await Trial.create(config)
        self.running = asyncio.create_task(self.trial.run())
        return {}

    async def end(self) -> Json:
        """Cancels a trial that is under way, whereupon Harbor removes its container."""
        if self.running is not None:
            self.running.cancel()
            await asyncio.wait([self.running])
            self.running = None
            self.files.cleanup()
        return {}

    async def next_result(self, command: str | None = None) -> Json:
        if command is not None:
            self.trial.agent.commands.put_nowait(command)
        result = asyncio.create_task(self.trial.agent.results.get())
        await asyncio.wait(filter(None, [result, self.running]), return_when="FIRST_COMPLETED")
        if result.cancel():
            return {"output": "The task's time is up.", "ok": False, "done": True}
        return dict(result.result())

    def act(self, tool: str, args: Json) -> Json:
        return self.wait(self.next_result(args["command"]))

    def solve(self) -> Json:
        """Starts again with Harbor's own agent that runs `solution/solve.sh`."""
        if not (self.folder / "solution").is_dir():
            return {"reply": None}
        return self.wait(self.begin({"name": "oracle"})) | {"reply": ""}

    def grade(self, reply: str | None) -> Json:
        return self.wait(self.verify())

    async def verify(self) -> Json:
        if isinstance(self.trial.agent, Relay):
            self.trial.agent.commands.put_nowait(None)
        await asyncio.wait(filter(None, [self.running]))
        verified, failure = self.trial.result.verifier_result, self.trial.result.exception_info
        if verified is None or not verified.rewards:
            if failure and failure.exception_type in FAILURES | {"AgentTimeoutError"}:
                return {"score": 0, "feedback": self.problem()}
            raise Refusal(f"Harbor gave no reward: {self.problem()}")
        reward = verified.rewards.get("reward", min(verified.rewards.values()))
        log = self.trial.paths.test_stdout_path
        said = log.read_text("utf-8", errors="replace")[-2000:] if log.exists() else ""
        return {"score": reward, "feedback": "" if reward == 1 else self.problem() + said}

    def problem(self) -> str:
        failure = self.trial.result.exception_info
        return f"{failure.exception_type}: {failure.exception_message}\n" if failure else ""


def outlive_the_tuner() -> None:
    """A killed process would leave its container running. So the work goes on in a child of another
    session, which cleans up when its input ends, and keeps its files outside the tuner's folder."""
    if os.fork():
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    os.setsid()
    tempfile.tempdir = os.environ["TMPDIR"] = os.path.dirname(tempfile.gettempdir())


if __name__ == "__main__":
    outlive_the_tuner()
    # A study may name an environment class in its own folder.
    sys.path.append(os.getcwd())
    harbor = Harbor()
    try:
        serve(harbor)
    finally:
        harbor.wait(harbor.end())
