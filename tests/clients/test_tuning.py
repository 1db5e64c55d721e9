"""The real agents as a study's agent."""

import json
import os
import shlex
import subprocess

import pytest
from agents import started
from conftest import CHECK, PROMPT, RIGHT
from programs import gateway

APIS = {"codex": "responses", "dsh": "messages", "mini-swe-agent": "chat"}
KEY = "sk-test-0123456789"


def write_study(folder, provider, agent, splits, **more):
    task = {
        "prompt": PROMPT,
        "files": {"check.py": CHECK},
        "public_check": "python3 check.py",
        "check": f"grep -qF '{RIGHT}' solution.py",
    }
    rows = [
        {**task, "id": f"t{n}", "prompt": f"{n}. {PROMPT}", "split": s}
        for n, s in enumerate(splits)
    ]
    (folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = {"api": APIS[agent], "base_url": provider.url, "name": "gpt-5.5", "api_key_env": "KEY"}
    study = {"suite": {"path": "tasks.jsonl"}, "agent": {"kind": agent}, "model": model, **more}
    (folder / "study.yaml").write_text(json.dumps(study))


def tuner(folder, line):
    command = ["harness-tuner", *shlex.split(line), "--json"]
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "KEY": KEY}, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@pytest.mark.parametrize("agent", APIS)
def test_the_ledger_equals_the_providers_count(agent, provider, tmp_path, calls):
    write_study(tmp_path, provider, agent, ["train"], seed={"reuse": {"mode": "full"}})
    before = provider.totals()["usage"]
    result = tuner(tmp_path, "eval study.yaml --split train")
    billed = {kind: count - before[kind] for kind, count in provider.totals()["usage"].items()}
    assert (result["solved"], result["spent"]["usage"]) == (1, billed)
    assert tuner(tmp_path, "verify latest")["certificates"] >= 2


def test_ablate_leaves_out_the_mode_that_the_gateway_refuses(provider, tmp_path, graphs):
    write_study(tmp_path, provider, "codex", ["train"], seed=graphs)
    result = tuner(tmp_path, "ablate")
    calls = {mode: arm["calls_per_task"] for mode, arm in result["arms"].items()}
    assert (calls, result["left_out"]) == ({"full": 2, "single_use": 3, "off": 5}, ["call_anyway"])


def test_the_agent_has_no_key_and_no_way_to_the_provider(provider, tmp_path):
    port = provider.origin.rpartition(":")[2]
    # The pattern is written so that it does not match this command itself.
    has_no_key = f"! env | grep -q '{KEY[:-1]}[{KEY[-1]}]'"
    probe = f"{has_no_key} && ! (echo > /dev/tcp/127.0.0.1/{port}) && touch confined"
    rule = {
        "after": {"public_check": True},
        "then": {"tool": "exec_command", "args": {"cmd": probe}},
    }
    seed = {"reuse": {"rules": [rule]}, "stop": {"max_calls": 4}}
    write_study(tmp_path, provider, "codex", ["train"], seed=seed)
    tasks = tmp_path / "tasks.jsonl"
    tasks.write_text(json.dumps({**json.loads(tasks.read_text()), "check": "test -e confined"}))
    assert tuner(tmp_path, "eval study.yaml --split train")["solved"] == 1


def test_a_tuned_codex_is_served_and_exported(provider, tmp_path, folder, log, calls):
    seed = {"prompt": {"system": "Be brief."}, "reuse": {"mode": "full"}}
    space = {"stop.on_public_check": {"choices": [False, True]}}
    splits = ["train", "validation", "test"] * 2
    write_study(tmp_path, provider, "codex", splits, seed=seed, space=space)
    tuner(tmp_path, "optimize --iterations 1 --max-rollouts 21 --no-test")
    tuner(tmp_path, "export latest --force -o frozen.yaml")
    with (
        gateway(tmp_path / "frozen.yaml", provider, log) as server,
        started("codex", folder, server) as run,
    ):
        run(PROMPT)
    assert {json.loads(line)["treatment"] for line in log.read_text().splitlines()} == {"applied"}

    exported = tuner(tmp_path, "export latest --force -o codex.toml --format codex")
    assert {"reuse.mode", "tools.check"} <= set(exported["unexpressed"])
    spent = []
    for settings in ["", (tmp_path / "codex.toml").read_text()]:
        before = sum(provider.totals()["usage"].values())
        with started("codex", folder, provider, settings=settings) as run:
            run("Hello.")
        spent.append(sum(provider.totals()["usage"].values()) - before)
    assert spent[1] < spent[0] / 2
