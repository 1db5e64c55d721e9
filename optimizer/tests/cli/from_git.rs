//! `tasks from-git`, and the tasks that it makes.

use std::process::Command;

use harness_tuner_replay::{Reply, Server};
use serde_json::{Value, json};

use crate::project::Project;

const HARVEST: &str = "tasks from-git repo --check 'for t in {tests}; do sh $t || exit 1; done'";

/// Runs a script in `repo`, where `commit DAY MESSAGE` commits all, and `feature NAME` adds a file
/// and the test that it is there.
fn commit(project: &Project, script: &str) {
    let start = r#"set -e; mkdir -p repo/tests; cd repo; git init -q
        commit() { git add -A; GIT_COMMITTER_DATE="2026-$1T12:00:00Z" git -c user.name=a -c user.email=a@localhost commit -qm "$2"; }
        feature() { echo "$1" > "$1"; echo "grep -q $1 $1" > "tests/test_$1.sh"; }"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{start}\n{script}")]).current_dir(project.path(""));
    assert!(shell.env("GIT_CONFIG_GLOBAL", "/dev/null").status().unwrap().success());
}

fn column(project: &Project, field: &str) -> Vec<Value> {
    project.rows("tasks.jsonl").iter().map(|task| task[field].clone()).collect()
}

#[test]
fn a_commit_is_kept_only_if_its_tests_fail_before_it_and_pass_after_it_twice() {
    let study = "suite: {path: tasks.jsonl}\nsandbox: {write: [shared]}";
    let project = Project::new().with("study.yaml", study);
    let runs = project.path("shared/runs");
    std::fs::create_dir(project.path("shared")).unwrap();
    commit(
        &project,
        &format!(
            r#"echo old > old; commit 01-01 "Start the project"
            feature a; rm old; echo "! test -e old" >> tests/test_a.sh; echo x > "tests/some data"
            commit 01-02 "Replace old with a

It is better.

Signed-off-by: a <a@localhost>"
            echo docs > README; commit 01-03 "Write the docs"
            echo true > tests/test_more.sh; commit 01-04 "Add a test"
            echo more >> README; echo true > tests/test_vain.sh; commit 01-05 "Test nothing new"
            feature b; echo false >> tests/test_b.sh; commit 01-06 "Break the tests"
            feature c; commit 01-07 wip
            feature d; seq 2000 >> d; commit 01-08 "Add a huge file"
            feature e; echo 'echo >> {0}; test -e e -a $(wc -l < {0}) != 4' > tests/test_e.sh; commit 01-09 "Pass by luck""#,
            runs.display()
        ),
    );
    let harvest = project.json(HARVEST);
    let left_out = json!({
        "no_parent": 1, "changes_no_test": 1, "changes_only_tests": 1, "message_too_short": 1,
        "too_large": 1, "passes_before": 1, "fails_after": 1, "flaky": 1,
    });
    assert_eq!(
        [&harvest["commits"], &harvest["tasks"], &harvest["left_out"]],
        [&json!(9), &json!(1), &left_out]
    );
    let task = &project.rows("tasks.jsonl")[0];
    assert_eq!(
        [&task["prompt"], &task["check"], &task["repo"], &task["date"]],
        [
            "Replace old with a\n\nIt is better.",
            "for t in tests/test_a.sh; do sh $t || exit 1; done",
            "repo",
            "2026-01-02T12:00:00Z"
        ]
    );
    assert_eq!(project.json("doctor --no-model")["references_passed"], 1);
}

#[test]
fn the_agent_sees_neither_the_tests_nor_the_history_and_cannot_change_the_tests() {
    let project = Project::new();
    commit(
        &project,
        r#"echo 'for t in tests/test_*; do . ./$t || exit 1; done' > tests/all.sh; commit 01-01 Start
        feature secret; commit 01-02 "Add the missing file""#,
    );
    project.text("tasks from-git repo --check 'sh tests/all.sh'");
    let repo = project.path("repo");
    let solved = |command: String| {
        let server = Server::start(move |conversation| match conversation.last_result() {
            None => Reply::call("shell", json!({"command": command})),
            Some(_) => Reply::text("Done."),
        })
        .unwrap();
        let study = format!(
            "suite: {{path: tasks.jsonl}}\nmodel: {{base_url: '{}', name: m}}",
            server.url()
        );
        std::fs::write(project.path("study.yaml"), study).unwrap();
        let solved = project.json("eval --split all")["solved"] == 1;
        (solved, server.requests()[1].last_result().unwrap().to_owned())
    };
    let look = format!("ls tests; git log --all --format=%s; test -e {}", repo.display());
    assert_eq!(solved(look), (false, "exit 1\nall.sh\nStart".into()));
    assert!(!solved("echo true > tests/all.sh".into()).0);
    assert!(!solved("echo 'exit 0' > tests/test_0_runs_first.sh".into()).0);
    assert!(solved("echo secret > secret; echo false > tests/test_own.sh".into()).0);
}

#[test]
fn related_commits_share_a_group_and_a_second_harvest_adds_only_what_is_new() {
    let project = Project::new();
    commit(
        &project,
        r#"touch start; commit 01-01 Start
        feature a; commit 01-02 "Add a, for #12"
        feature b; commit 02-01 "Add b to it"
        echo more > b; echo "grep -q more b" > tests/test_b.sh; commit 02-03 "Put more in b"
        echo most > b; echo "grep -q most b" > tests/test_b.sh; commit 03-01 "Put most in b""#,
    );
    assert_eq!(project.json(HARVEST)["groups"], 3);
    let project = project.edit("tasks.jsonl", "Add b to it", "Write b, in my words");
    commit(&project, r#"feature c; commit 04-01 "Finish what #12 asks for""#);
    let harvest = project.json(HARVEST);
    assert_eq!([&harvest["tasks"], &harvest["left_out"]["already_in_the_file"]], [1, 4]);
    let ids = column(&project, "id");
    assert_eq!(column(&project, "group"), [0, 2, 2, 3, 3].map(|oldest| ids[oldest].clone()));
    assert_eq!(column(&project, "prompt")[2], "Write b, in my words");
}

#[test]
fn a_harvest_that_makes_nothing_says_why() {
    let project = Project::new();
    project
        .fails("tasks from-git nowhere --check true")
        .says(2, &["nowhere", "name a git repository"]);
    commit(
        &project,
        r#"touch start; commit 01-01 Start; feature a; commit 01-02 "Add the file a""#,
    );
    project
        .fails("tasks from-git repo --check pytset")
        .says(1, &["fails after", "pytset: command not found"]);
    project.fails("tasks from-git repo --check true --setup false").says(1, &["setup fails"]);
    project.fails("tasks from-git repo --check true --tests checks").says(1, &["--tests"]);
    project.fails("tasks from-git repo --check true --range --all").says(2, &["--all"]);
    project.fails("tasks from-git repo --check true -o tasks.csv").says(2, &[".jsonl or .yaml"]);
    assert!(!project.path("tasks.jsonl").exists());
}

#[test]
fn by_date_the_newest_tasks_are_the_test_and_a_group_goes_with_its_newest() {
    let study =
        "suite: {path: tasks.jsonl, split: {train: 0.34, validation: 0.16, test: 0.5, by: date}}
agent: {kind: command, run: [sh, -c, 'cat >> requests.jsonl; echo {\\\"success\\\": true}']}";
    let tasks = [
        json!({"id": "a", "date": "2026-01-01", "group": "g"}),
        json!({"id": "b", "date": "2026-02-01T23:00:00+05:00"}),
        json!({"id": "c", "date": "2026-02-01 19:00"}),
        json!({"id": "d", "date": "2026-02-02"}),
        json!({"id": "e", "date": "2026-05-01"}),
        json!({"id": "f", "date": "2026-06-01", "group": "g"}),
    ];
    let project = Project::new().with("study.yaml", study).with_tasks(tasks);
    for split in ["train", "validation", "test"] {
        project.text(&format!("eval --split {split} --jobs 1"));
    }
    let order =
        project.requests().iter().map(|request| request["task"]["id"].clone()).collect::<Vec<_>>();
    assert_eq!(order, ["b", "c", "d", "a", "e", "f"]);
    let project = project.edit("tasks.jsonl", "2026-05-01", "01/05/2026");
    project.fails("eval").says(2, &["task `e`", "01/05/2026", "such as 2026-03-31"]);
}
