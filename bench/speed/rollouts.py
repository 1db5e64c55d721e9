"""How fast rollouts run: beside Inspect AI, and with many at once."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from speed.model import serving, write_study

JOBS = 32
MANY_JOBS = 256


def seconds_of_eval(folder: Path, tasks: int, jobs: int) -> float:
    """The whole process, from its start to its sealed record."""
    command = ["harness-tuner", "eval", "--split=all", f"--jobs={jobs}", "--json"]
    started = time.perf_counter()
    result = json.loads(subprocess.check_output(command, cwd=folder))
    seconds = time.perf_counter() - started
    assert result["solved"] == tasks, result
    return seconds


def beside_inspect(scratch: Path) -> None:
    print("| Commands an episode | Tasks | harness-tuner | With Landlock | Inspect AI | Ratio |")
    peer = [sys.executable, str(Path(__file__).with_name("with_inspect.py")), str(JOBS)]
    for tasks, commands in [(1000, 0), (300, 1)]:
        with serving() as model:
            rates = []
            for isolation in ["bubblewrap", "landlock"]:
                folder = scratch / f"{isolation}-{commands}"
                write_study(folder, model, tasks, commands, isolation)
                rates.append(tasks / seconds_of_eval(folder, tasks, JOBS))
            # Its commands run in login shells, which must not pay for this user's profile.
            variables = os.environ | {"HOME": str(folder)}
            output = subprocess.check_output([*peer, str(commands)], cwd=folder, env=variables)
            result = json.loads(output)
            assert result["solved"] == tasks, result
            assert model.calls == (3 * tasks + 1) * (commands + 1), model.calls
        rates.append(tasks / result["seconds"])
        cells = (f"{rate:,.0f} |" for rate in rates)
        print(f"| {commands} | {tasks:,} |", *cells, f"{rates[0] / rates[2]:.1f}x |")


def many_at_once(scratch: Path) -> None:
    print("| Rollouts | Commands in each | Sandbox | Ideal | Measured | Over the ideal |")
    for waves, commands, isolation in [
        (1, 0, "bubblewrap"),
        (10, 0, "bubblewrap"),
        (1, 4, "bubblewrap"),
        (1, 4, "landlock"),
    ]:
        folder, tasks = scratch / f"{waves}-{commands}-{isolation}", waves * MANY_JOBS
        with serving(seconds=1) as model:
            write_study(folder, model, tasks, commands, isolation)
            seconds = seconds_of_eval(folder, tasks, MANY_JOBS)
        ideal = waves * (commands + 1)
        print(f"| {tasks:,} | {commands} | {isolation} | {ideal} s |", end=" ")
        print(f"{seconds:.2f} s | {seconds / ideal - 1:.1%} |")
