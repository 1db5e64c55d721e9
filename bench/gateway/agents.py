"""Running the real, unmodified agents."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deepseek_harness import DeepSeekHarness
from programs import ROOT, Server, confined

SETTINGS = ROOT / "optimizer/src/clients"
SHORT_PROMPT = "You are a coding agent. Use the tools to do the task, then answer briefly."
EPISODE_SECONDS = 300


@contextmanager
def started(
    agent: str,
    folder: Path,
    server: Server,
    *,
    settings: str = "",
    model: str = "gpt-5.5",
) -> Iterator[Callable[[str], str]]:
    """Gives an agent a new home. Yields a function from a task to the agent's final output."""
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        file = write_settings(agent, home, server, settings)
        start = ["env", "-i", *variables(home, server), *confined(folder, home)]
        if agent == "dsh":
            # Its SDK keeps one process for many sessions, which saves two seconds a task.
            launcher = home / "dsh"
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join(start)} dsh "$@"\n')
            launcher.chmod(0o700)
            with DeepSeekHarness(
                dsh_bin=str(launcher),
                dsh_home=str(home),
                cwd=str(folder),
                patches=(str(file),),
                initialize_timeout_seconds=EPISODE_SECONDS,
            ) as harness:
                yield lambda task: harness.run(task).final_response
        elif agent == "codex":
            command = ["codex", "exec", "--skip-git-repo-check", "-m", model]
            yield lambda task: output([*start, *command, task])
        else:
            command = ["mini", "-y", "--exit-immediately", "-m", f"openai/{model}"]
            command += ["-c", "mini.yaml", "-c", str(file)]
            yield lambda task: output([*start, *command, "-t", task])


def write_settings(agent: str, home: Path, server: Server, more: str) -> Path:
    base = next(SETTINGS.glob(f"{agent}.*"))
    text = base.read_text() + more
    settings = home / f"config{base.suffix}"
    settings.write_text(text.replace("@ORIGIN@", server.origin).replace("@HOME@", str(home)))
    (home / "prompt.md").write_text(SHORT_PROMPT)
    return settings


def variables(home: Path, server: Server) -> list[str]:
    return [
        *(f"{name}={home}" for name in ["HOME", "TMPDIR", "CODEX_HOME", "DSH_HOME"]),
        # The replay server keeps a cache for each key.
        *(f"{name}={home.name}" for name in ["OPENAI_API_KEY", "DEEPSEEK_API_KEY"]),
        f"PATH={os.environ['PATH']}",
        f"DEEPSEEK_BASE_URL={server.origin}",
        "DSH_PERMISSION_MODE=danger-full-access",
        "DSH_TELEMETRY_DISABLED=1",
        "LITELLM_LOCAL_MODEL_COST_MAP=True",
        "MSWEA_CONFIGURED=1",
    ]


def output(command: list[str]) -> str:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=EPISODE_SECONDS,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"the agent exited with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout.strip()
