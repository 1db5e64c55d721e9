"""Kills, refused requests, workers and scale, on simulated agents and through the real binary."""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SIMULATED = {
    "agent": {"kind": "command", "run": ["awk", "-f", "agent.awk"], "max_tokens_per_rollout": 1600},
    "seed": {"depth": 8, "style": "plain"},
    "space": {
        "depth": {"min": 1, "max": 16, "log": True},
        "style": {"choices": ["plain", "careful", "terse"]},
    },
}


@contextmanager
def study(tasks: int, settings: dict[str, Any], **fields: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(Path(__file__).with_name("agent.awk"), folder)
        rows = ({"id": f"t{n}"} | {k: v.format(n) for k, v in fields.items()} for n in range(tasks))
        (folder / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        suite = {"suite": {"kind": "tasks", "path": "tasks.jsonl"}}
        (folder / "study.yaml").write_text(json.dumps(suite | settings))
        yield folder


def result_of(command: list[str], folder: Path) -> Any:
    output = subprocess.check_output([*command, "--json"], cwd=folder, stderr=subprocess.DEVNULL)
    return json.loads(output)


def kills(tuner: str) -> None:
    """20 runs, each killed 10 times. In every other one the budget of tokens binds."""
    os.environ["LOG"] = "log"
    chance, jobs, cap = random.Random(0), 2, 700
    killed = repeated = same = over_cap = verified = 0
    for seed in range(20):
        tokens = 250_000 if seed % 2 else 10_000_000
        options = f"--iterations 4 --seed {seed} --max-rollouts {cap} --max-tokens {tokens}"
        command = [tuner, "optimize", *options.split(), "--jobs", str(jobs)]
        with study(100, SIMULATED) as folder:
            unbroken = result_of(command, folder)
        with study(100, SIMULATED) as folder:
            log = folder / "log"
            log.touch()
            for moment in sorted(chance.sample(range(unbroken["spent"]["rollouts"] * 3 // 4), 10)):
                with subprocess.Popen(command, cwd=folder, **QUIET) as run:
                    # One kill in four falls in the start-up, while the record is being read back.
                    in_start_up = chance.random() < 0.25
                    while not in_start_up and log.read_text().count("\n") < moment:
                        time.sleep(0.002)
                    time.sleep(chance.uniform(0, 0.1 if in_start_up else 0.01))
                    killed += run.poll() is None
                    run.kill()
            resumed = result_of(command, folder)
            asked = log.read_text().splitlines()
            used = sum(100 * json.loads(line)["config"]["depth"] for line in asked)
            repeated += len(asked) - len(set(asked))
            over_cap += len(asked) > cap or used > tokens
            same += seed % 2 == 0 and resumed["search"] == unbroken["search"]
            verified += result_of([tuner, "verify"], folder)["ok"]
    print(f"{killed} kills with {jobs} jobs: {repeated} rollouts run twice, {over_cap} caps passed")
    print(f"{verified} of 20 records verify; {same} of 10 runs end just as the unbroken one does")


def refusals(tuner: str) -> None:
    """A stand-in model that needs one prompt to do well, behind a server that refuses requests."""
    chance = random.Random(0)
    for share in [0.0, 0.3]:

        class Model(BaseHTTPRequestHandler):
            refusing = share

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"]))
                is_right = zlib.crc32(body) % 10 < (9 if b"Be exact" in body else 5)
                message = {"role": "assistant", "content": "yes" if is_right else "no"}
                usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 1}
                is_refused = chance.random() < self.refusing
                self.send_response(chance.choice([429, 500]) if is_refused else 200)
                self.end_headers()
                reply = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
                self.wfile.write(json.dumps({"error": "busy"} if is_refused else reply).encode())

            def log_message(self, format: str, *args: Any) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            settings = {
                "model": {"base_url": f"http://127.0.0.1:{server.server_port}/v1", "name": "m"},
                "space": {"prompt.system": {"choices": ["Be exact.", "Be quick.", "Be kind."]}},
            }
            with study(150, settings, prompt="Is {} a number?", answer="yes") as folder:
                result = result_of([tuner, "optimize", "--max-rollouts", "500"], folder)
            server.shutdown()
        frozen, spent = result["search"]["winner"]["config"][:12], result["spent"]
        print(f"{share:.0%} refused: {spent['calls']} requests, {spent['usage']}, froze {frozen}")


def workers(tuner: str, queue: str, counts: list[int]) -> None:
    """Rollouts of half a second, on workers that each take one at a time."""
    took = {}
    for count in counts:
        command = [tuner, "worker", "--queue", queue, "--jobs", "1"]
        environment = os.environ | {"PAUSE": "0.5"}
        running = [subprocess.Popen(command, env=environment, **QUIET) for _ in range(count)]
        try:
            with study(100, SIMULATED) as folder:
                options = ["--iterations", "4", "--max-rollouts", "1200", "--queue", queue]
                result = result_of([tuner, "optimize", *options], folder)
        finally:
            for worker in running:
                worker.terminate()
        rollouts, seconds = result["spent"]["rollouts"], result["seconds"]
        took[count], frozen = seconds, result["search"]["winner"]["config"][:12]
        print(
            f"{count} workers: {rollouts} rollouts in {seconds:.1f} s, froze {frozen}", flush=True
        )
    for count in took.keys() - {1} if 1 in took else ():
        print(f"{count} workers are {took[1] / took[count]:.2f}x as fast as one")


def scale(tuner: str) -> None:
    for tasks in [1_000, 10_000]:
        with study(tasks, SIMULATED) as folder:
            command = [tuner, "optimize", "--max-rollouts", str(tasks * 104 // 10)]
            started = time.monotonic()
            _, _, usage = os.wait4(subprocess.Popen(command, cwd=folder, **QUIET).pid, 0)
            seconds = time.monotonic() - started
            rollouts = result_of([tuner, "show"], folder)["spent"]["rollouts"]
            disk = sum(file.stat().st_size for file in folder.glob("runs/*.db*")) >> 20
        memory = usage.ru_maxrss >> 10
        figures = f"{seconds:.0f} s, {memory} MiB of memory, {disk} MiB of database"
        print(f"{tasks} tasks, {rollouts} rollouts: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["kills", "refusals", "workers", "scale"])
    parser.add_argument("--queue", help="a PostgreSQL address, for `workers`")
    parser.add_argument("--workers", type=int, nargs="+", default=[8, 1])
    parser.add_argument("--tuner", default="target/release/harness-tuner", type=os.path.abspath)
    args = parser.parse_args()
    if args.benchmark == "workers":
        workers(args.tuner, args.queue or parser.error("`workers` needs --queue"), args.workers)
    else:
        {"kills": kills, "refusals": refusals, "scale": scale}[args.benchmark](args.tuner)


if __name__ == "__main__":
    main()
