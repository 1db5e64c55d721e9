"""The two guides, from their first command to a served configuration."""

import json
import os
import subprocess

from agents import started
from programs import gateway, serving
from support_model import support_model
from test_tuning import KEY, tuner

HOSTED = "https://api.openai.com/v1"
PRIMES = [2, 3, 5, 7, 11, 13, 17, 19]


def start(folder, template, server):
    """Writes the guide's study, with the loopback server as its model."""
    tuner(folder, f"init {template}")
    study = folder / "study.yaml"
    text = study.read_text().replace(HOSTED, server.url)
    study.write_text(text.replace("api_key_env: OPENAI_API_KEY", "api_key_env: KEY"))


def treatments(log):
    return {json.loads(line)["treatment"] for line in log.read_text().splitlines()}


def write_history(repo):
    """A function and its test in each commit. Returns the commits' solutions as recordings."""

    def commit(day, message):
        date = {"GIT_COMMITTER_DATE": f"2026-01-{day:02}T12:00:00Z"}
        for command in (["add", "-A"], ["commit", "-qm", message]):
            git = ["git", "-c", "user.name=a", "-c", "user.email=a@localhost", *command]
            subprocess.run(git, cwd=repo, env={**os.environ, **date}, check=True)

    subprocess.run(["git", "init", "-q", repo], check=True)
    (repo / "tests").mkdir()
    (repo / "check.py").write_text("import solution\n")
    code, recordings = "", []
    commit(1, "Start")
    for n in PRIMES:
        name = f"times_{n}"
        code += f"def {name}(x): return {n} * x\n"
        (repo / "solution.py").write_text(code)
        test = f"import solution\nassert solution.{name}(2) == {2 * n}\n"
        (repo / f"tests/test_{name}.py").write_text(test)
        prompt = f"Add {name}(x) to solution.py"
        commit(n, prompt)
        recordings.append(
            {"task_id": name, "prompt": prompt, "entry_point": name, "implementations": [code]}
        )
    return recordings


def test_from_a_repository_to_a_served_codex(tmp_path, log):
    repo, recordings = tmp_path / "repo", tmp_path / "recordings.json"
    recordings.write_text(json.dumps(write_history(repo)))
    folder = repo / "tuning"
    folder.mkdir()
    with serving("harness-tuner-replay", recordings) as provider:
        start(folder, "repository", provider)
        checks = "--check 'PYTHONPATH=. python3 {tests}' --public-check 'python3 check.py'"
        assert tuner(folder, f"tasks from-git {checks}")["tasks"] == len(PRIMES)

        checkup = tuner(folder, "doctor")
        billed = sum(provider.totals()["usage"].values())
        assert (checkup["references_passed"], checkup["first_call_tokens"]) == (8, billed)
        assert billed > 5000, "Codex's own prompt and tools are in the estimate"

        result = tuner(folder, "optimize --iterations 1 --max-rollouts 32")
        assert (result["test"]["tasks"], result["test"]["frozen"]["solved"]) == (4, 4)
        assert result["run"] in (folder / tuner(folder, "report latest")["path"]).read_text()
        tuner(folder, "export latest -o frozen.yaml")

        (repo / "solution.py").unlink()
        with (
            gateway(folder / "frozen.yaml", provider, log) as server,
            started("codex", repo, server) as run,
        ):
            run("Add times_3(x) to solution.py")
        assert provider.totals()["refused"] == 0
    assert "def times_3" in (repo / "solution.py").read_text()
    assert treatments(log) == {"applied"}


def ask_agent(folder, server, prompt):
    variables = {**os.environ, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY}
    task = json.dumps({"prompt": prompt})
    return subprocess.check_output(
        ["python3", "agent.py"], input=task, cwd=folder, env=variables, text=True
    ).strip()


def test_from_a_support_agents_logs_to_a_served_configuration(tmp_path, log):
    with support_model() as model:
        start(tmp_path, "support", model)
        reply = ask_agent(tmp_path, model, "Refund order 107.")
        calls_before = len(model.log)
        (tmp_path / "logs.jsonl").write_text("\n".join(map(json.dumps, model.log)))
        assert tuner(tmp_path, "audit logs.jsonl")["calls"] == calls_before
        assert tuner(tmp_path, "tasks from-logs logs.jsonl")["drafts"] == 1

        checkup = tuner(tmp_path, "doctor --labels labels.yaml")
        assert (checkup["tasks"], checkup["judge"]["kappa"]) == (24, 1)

        result = tuner(tmp_path, "optimize --iterations 2 --max-rollouts 110")
        test, rules = result["test"], result["config"]["reuse"]["rules"]
        assert (test["verdict"], test["frozen"]["solved"]) == ("cheaper", 9)
        assert [rule["then"] for rule in rules] == [{"tool": "read_policy"}]
        assert result["spent"]["by_role"]["judge"]["calls"] == result["spent"]["rollouts"]
        tuner(tmp_path, "export latest -o frozen.yaml")

        model.log.clear()
        with gateway(tmp_path / "frozen.yaml", model, log) as server:
            assert ask_agent(tmp_path, server, "Refund order 107.") == reply
        assert len(model.log) == calls_before - 1
    assert treatments(log) == {"applied"}
