//! A user's folder, and the studies that the tests put in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use harness_tuner_replay::{Conversation, Reply, Server};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tempfile::TempDir;

/// The interpreter itself, since a version manager's shim takes ten times as long to start.
pub(crate) static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let found =
        Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
    String::from_utf8(found.stdout).unwrap().trim().to_owned()
});

pub(crate) struct Project(TempDir);

pub(crate) struct Failure {
    pub(crate) code: i32,
    pub(crate) message: String,
}

impl Project {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A simulated program as the agent. `rule` is awk that sets `ok` and `tokens` from `depth`,
    /// `style`, the task's number `n` and a noise `luck` in [0, 1). Each request is logged.
    pub(crate) fn simulated(rule: &str) -> Self {
        let agent = format!(
            r#"function after(key,  rest) {{ rest = substr($0, index($0, key) + length(key)); sub(/[",}}].*/, "", rest); return rest }}
            {{
                print >> "requests.jsonl"; close("requests.jsonl")
                depth = after("\"depth\":") + 0; style = after("\"style\":\""); n = after("\"id\":\"t") + 0
                luck = (n * 7919 + depth * 613 + length(style) * 389 + after("\"replicate\":") * 211) * 271 % 1009 / 1009
                {rule}
                printf "{{\"success\": %s, \"usage\": {{\"input\": %d, \"output\": 10}}}}\n", ok ? "true" : "false", tokens
            }}"#
        );
        let study = "suite: {kind: tasks, path: tasks.jsonl}
agent: {kind: command, run: [awk, -f, agent.awk], max_tokens_per_rollout: 2000}
seed: {depth: 8, style: plain}
space:
  depth: {min: 1, max: 16, log: true}
  style: {choices: [plain, careful, terse]}
budget: {rollouts: 300}
";
        let tasks = (0..60).map(|n| json!({"id": format!("t{n}"), "split": split_of(n)}));
        Self::new().with("study.yaml", study).with("agent.awk", &agent).with_tasks(tasks)
    }

    /// Tasks in the real shell: write the number to a file, which a public check can see.
    pub(crate) fn shell(server: &Server, count: usize, more: &str) -> Self {
        let tasks = (0..count).map(|n| {
            json!({
                "id": format!("t{n}"), "split": split_of(n), "prompt": format!("Write {} to out.txt", 1000 + n),
                "public_check": "test -s out.txt", "check": format!("grep -qx {} out.txt", 1000 + n),
                "reference": format!("echo {} > out.txt", 1000 + n),
            })
        });
        let study = format!(
            "suite: {{kind: tasks, path: tasks.jsonl}}\nmodel:\n  base_url: {}\n  name: stand-in\n{more}\n",
            server.url()
        );
        Self::new().with("study.yaml", &study).with_tasks(tasks)
    }

    /// A copy of a study file or folder in `configs/`, with `server` as its model.
    pub(crate) fn from_configs(name: &str, server: &Server) -> Self {
        let (project, source) =
            (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("configs").join(name));
        let (from, to) =
            if source.is_dir() { (source.join("."), ".") } else { (source, "study.yaml") };
        assert!(
            Command::new("cp").arg("-R").args([from, project.path(to)]).status().unwrap().success()
        );
        project.edit("study.yaml", "http://127.0.0.1:8080/v1", &server.url())
    }

    pub(crate) fn with(self, name: &str, text: &str) -> Self {
        std::fs::write(self.path(name), text).unwrap();
        self
    }

    pub(crate) fn with_tasks(self, tasks: impl IntoIterator<Item = Value>) -> Self {
        self.with(
            "tasks.jsonl",
            &tasks.into_iter().map(|task| format!("{task}\n")).collect::<String>(),
        )
    }

    pub(crate) fn edit(self, name: &str, old: &str, new: &str) -> Self {
        let text = self.read(name);
        assert!(text.contains(old), "{old} is not in {name}");
        self.with(name, &text.replacen(old, new, 1))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// What the simulated agent was asked, in order of arrival.
    pub(crate) fn requests(&self) -> Vec<Value> {
        self.rows("requests.jsonl")
    }

    /// The score and the feedback of each task's latest rollout, by id.
    pub(crate) fn grades(&self) -> Vec<String> {
        self.sql(
            "SELECT task_id || ' ' || round(score, 2) || ' ' || feedback FROM rollouts
             JOIN trials ON trials.id = trial_id WHERE rollouts.id IN (SELECT max(rollouts.id)
             FROM rollouts JOIN trials ON trials.id = trial_id GROUP BY task_id) ORDER BY task_id",
        )
    }

    pub(crate) fn rows(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_harness-tuner"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.0.path())
            .env("TEST_KEY", "sk-test-0123456789");
        command
    }

    pub(crate) fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    pub(crate) fn text(&self, line: &str) -> String {
        let output = self.output(line);
        assert!(
            output.status.success(),
            "`{line}` failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }

    /// What `doctor` finds, whether or not it finds problems.
    pub(crate) fn checkup(&self, options: &str) -> Value {
        let output = self.output(&format!("doctor --json {options}"));
        let errors = String::from_utf8_lossy(&output.stderr);
        serde_json::from_slice(&output.stdout).expect(&errors)
    }

    pub(crate) fn fails(&self, line: &str) -> Failure {
        let output = self.output(line);
        assert!(!output.status.success(), "`{line}` succeeded");
        Failure {
            code: output.status.code().unwrap(),
            message: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Runs SQL, and returns the first column of each row as text.
    #[tokio::main(flavor = "current_thread")]
    pub(crate) async fn sql(&self, sql: &str) -> Vec<String> {
        use sqlx::Row;
        let mut database =
            SqliteConnection::connect(self.path("runs/harness-tuner.db").to_str().unwrap())
                .await
                .unwrap();
        let rows =
            sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).fetch_all(&mut database).await.unwrap();
        database.close().await.unwrap();
        rows.iter()
            .map(|row| row.get_unchecked::<Option<String>, _>(0).unwrap_or_default())
            .collect()
    }
}

impl Failure {
    #[track_caller]
    pub(crate) fn says(&self, code: i32, phrases: &[&str]) {
        assert!(
            self.code == code && phrases.iter().all(|phrase| self.message.contains(phrase)),
            "exit {}: {}",
            self.code,
            self.message
        );
    }
}

pub(crate) fn real_data(name: &str) -> String {
    format!("{}/{name}", std::env::var("HARNESS_TUNER_DATA").unwrap())
}

pub(crate) fn split_of(task: usize) -> &'static str {
    ["train", "validation", "test"][task % 3]
}

pub(crate) fn tokens(usage: &Value) -> u64 {
    usage.as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum()
}

/// A stand-in model for [`Project::shell`]: it writes, checks and replies, in one graph if invited.
pub(crate) fn diligent(conversation: &Conversation) -> Reply {
    let Some(shell) = conversation.tool("shell") else { return Reply::text("1") };
    let text = conversation.user_text();
    let number = &text.rsplit("Write ").next().unwrap()[..4];
    let check = json!({"command": "test -s out.txt"});
    let has_checked = conversation.results().count() > 1
        || conversation.results().any(|(_, result)| result.contains("test -s"));
    match conversation.last_result() {
        None if shell.parameters["properties"].get("then").is_some() => Reply::call(
            "shell",
            json!({"command": format!("echo {number} > out.txt"), "then": [{"args": check}, {"finish": "Done."}]}),
        ),
        None => Reply::call("shell", json!({"command": format!("echo {number} > out.txt")})),
        Some(_) if has_checked => Reply::text("Done."),
        Some(_) => Reply::call("shell", check),
    }
}
