//! `init`, `doctor`, `eval`, `run` and `runs`.

use harness_tuner_replay::{Reply, Server};
use serde_json::json;

use crate::project::{PYTHON, Project, diligent};

#[test]
fn the_sample_study_passes_its_own_checkup_and_is_never_overwritten() {
    let project = Project::new();
    project.text("init");
    let checkup = project.json("doctor --no-model");
    assert_eq!(
        [&checkup["tasks"], &checkup["references_passed"], &checkup["rollouts"]],
        [12, 8, 120]
    );
    let project = project.with("study.yaml", "mine");
    project.fails("init command").says(1, &["exists already"]);
    assert_eq!(
        (project.read("study.yaml").as_str(), project.path("agent.py").exists()),
        ("mine", false)
    );
}

#[test]
fn the_sample_program_can_be_scored_from_another_folder() {
    let project = Project::new();
    project.text("init command --dir example");
    let project = project.edit("example/study.yaml", "python3", &PYTHON);
    let result = project.json("eval example/study.yaml --split validation");
    assert!(result["solved"].as_u64() >= Some(10) && result["tasks"] == 12, "{result}");
}

#[test]
fn doctor_flags_a_failing_reference_and_a_task_that_passes_untouched() {
    let server = Server::start(|_| Reply::call("shell", json!({"command": "ls"}))).unwrap();
    let tasks = [
        json!({"id": "sound", "prompt": "p", "check": "test -e a", "reference": "touch a"}),
        json!({"id": "wrong", "prompt": "p", "check": "test -e a", "reference": "touch b"}),
        json!({"id": "empty", "prompt": "p", "check": "true"}),
    ];
    let output = Project::shell(&server, 0, "").with_tasks(tasks).output("doctor --json");
    let checkup: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        [
            &checkup["references_passed"],
            &checkup["references_failed"],
            &checkup["passed_untouched"]
        ],
        [&json!(1), &json!(["wrong"]), &json!(["empty"])]
    );
    assert_eq!((output.status.code(), server.requests().len()), (Some(1), 1));
    assert_eq!(checkup["first_call_tokens"], crate::project::tokens(&json!(server.totals().usage)));
}

#[test]
fn replicates_are_averaged_within_each_task() {
    let result = Project::simulated(r#"ok = after("\"replicate\":") == 0 && n < 15; tokens = 90"#)
        .json("eval --replicates 2");
    assert_eq!(
        [&result["tasks"], &result["solved"], &result["spent"]["rollouts"]],
        [&json!(20), &json!(2.5), &json!(40)]
    );
}

#[test]
fn run_works_in_the_current_folder_and_cannot_read_the_study_or_the_key() {
    let server = Server::start(|conversation| match conversation.last_result() {
        None => Reply::call(
            "shell",
            json!({"command": "cat study.yaml tasks.jsonl notes.txt; env; touch made"}),
        ),
        Some(result) => Reply::text(result),
    });
    let server = server.unwrap();
    let project = Project::shell(&server, 3, "  api_key_env: TEST_KEY")
        .with("config.yaml", "{}")
        .with("notes.txt", "my notes");
    let reply = project.text("run --config config.yaml look");
    assert!(reply.contains("my notes") && project.path("made").exists(), "{reply}");
    assert!(
        ["stand-in", "grep -qx", "sk-test"].iter().all(|secret| !reply.contains(secret)),
        "{reply}"
    );
}

#[test]
fn run_says_so_when_a_limit_ends_the_task() {
    let server = Server::start(diligent).unwrap();
    let project = Project::new().with("config.yaml", "stop: {max_calls: 1}");
    project
        .fails(&format!(
            "run --config config.yaml --base-url {} --model m 'Write 1234'",
            server.url()
        ))
        .says(3, &["max_calls"]);
}

#[test]
fn looking_at_no_runs_makes_nothing_and_says_what_to_do() {
    let project = Project::new();
    assert_eq!(project.json("runs"), json!([]));
    project.fails("show latest").says(1, &["no runs", "optimize"]);
    assert!(!project.path("runs").exists());
}

#[test]
fn a_database_from_a_later_release_is_refused() {
    let project = Project::simulated("ok = 1; tokens = 1");
    project.json("eval");
    project.sql("INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (9999, 'later', 1, x'00', 0)");
    project.fails("runs").says(1, &["newer than this release", "upgrade"]);
}
