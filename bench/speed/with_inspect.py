"""Runs the tasks of this folder with Inspect AI, and prints what it solved and in how long."""

import json
import sys
import time
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import bash


def main(jobs: int, runs_commands: bool) -> None:
    study = json.loads(Path("study.yaml").read_text())
    rows = [json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]
    samples = [Sample(id=row["id"], input=row["prompt"], target=row["answer"]) for row in rows]

    def evaluate(limit: int) -> int:
        task = inspect_ai.Task(
            dataset=samples[:limit],
            solver=[
                system_message(study["seed"]["prompt"]["system"]),
                use_tools(bash()),
                generate(),
            ],
            scorer=match(location="exact"),
            # Its cheapest: a temporary folder and no isolation, and only if it is needed.
            sandbox="local" if runs_commands else None,
        )
        [log] = inspect_ai.eval(
            task,
            model="openai-api/loopback/model",
            model_base_url=study["model"]["base_url"],
            model_args={"api_key": "unused"},
            max_connections=jobs,
            max_subprocesses=jobs,
            display="none",
            log_realtime=False,
        )
        assert log.results, log.error
        return round(float(log.results.scores[0].metrics["accuracy"].value) * limit)

    # Its imports, the lazy ones too, are left out of its time.
    evaluate(1)
    started = time.perf_counter()
    solved = evaluate(len(samples))
    print(json.dumps({"solved": solved, "seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]) > 0)
