"""The time of each command, on a small study and its run, and on a large one."""

import statistics
import subprocess
import time
from pathlib import Path

from speed.model import serving, write_study

SIZES = [100, 10_000]
# In this order, since the later ones read the run of `optimize`.
COMMANDS = [
    "--help",
    "doctor",
    "eval --split all",
    "ablate",
    "optimize --max-rollouts {rollouts}",
    "runs",
    "show",
    "report -o report.html",
    "diff latest latest",
    "verify",
    "export --force -o frozen.yaml",
    "export --format atif -o rollouts",
    "audit rollouts",
    "tasks from-logs rollouts -o drafts.yaml",
    "run --config frozen.yaml hello",
    "prune --older-than 0",
]
# A command is run again until it has taken this long in all, but for one that changes the record.
ENOUGH_SECONDS = 0.3
ONCE = ("eval", "ablate", "optimize", "prune", "export", "tasks")


def seconds_of(command: str, folder: Path) -> float:
    words = ["harness-tuner", *command.split()]
    times: list[float] = []
    while not times or (sum(times) < ENOUGH_SECONDS and not command.startswith(ONCE)):
        started = time.perf_counter()
        done = subprocess.run(words, cwd=folder, capture_output=True, check=False)
        times.append(time.perf_counter() - started)
        assert done.returncode == 0, done
    return statistics.median(times)


def every_command(scratch: Path) -> None:
    print("| Command |", *(f"{tasks:,} tasks |" for tasks in SIZES))
    with serving() as model:
        for tasks in SIZES:
            write_study(scratch / str(tasks), model, tasks, commands=0)
        for command in COMMANDS:
            times = [
                seconds_of(command.format(rollouts=2 * tasks), scratch / str(tasks))
                for tasks in SIZES
            ]
            print(f"| `{command}` |", *(f"{1000 * seconds:,.0f} ms |" for seconds in times))


def library(scratch: Path) -> None:
    subprocess.run(["harness-tuner-library-speed"], cwd=scratch, check=True)
