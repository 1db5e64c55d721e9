//! Crashes, outages and resuming.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use harness_tuner_replay::{Reply, Server};
use serde_json::{Value, json};

use crate::optimize::IMPROVABLE;
use crate::project::{Project, diligent};

/// Starts a command, and returns once the agent has had this many requests in all.
fn started(project: &Project, line: &str, requests: usize) -> std::process::Child {
    let mut child =
        project.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while project.read("requests.jsonl").lines().count() < requests
        && child.try_wait().unwrap().is_none()
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

fn conclusions(result: &Value) -> [&Value; 3] {
    [&result["config"], &result["search"], &result["test"]["frozen"]]
}

#[test]
fn a_killed_run_takes_its_agents_children_with_it() {
    // The lock is free again once the grandchild that holds it has gone.
    let agent = "[sh, -c, \"flock -s lock sh -c 'echo >> requests.jsonl; exec sleep 600' & wait\"]";
    let project = Project::simulated(IMPROVABLE).edit("study.yaml", "[awk, -f, agent.awk]", agent);
    let mut child = started(&project, "optimize --jobs 2", 2);
    let lock = std::fs::File::open(project.path("lock")).unwrap();
    assert!(lock.try_lock().is_err());
    child.kill().unwrap();
    child.wait().unwrap();
    lock.lock().unwrap();
}

#[test]
fn a_killed_run_resumes_and_ends_as_an_unbroken_one_does() {
    let unbroken = Project::simulated(IMPROVABLE).json("optimize");
    let project = Project::simulated(IMPROVABLE);
    for requests in [2, 70, 200, 270] {
        let mut child = started(&project, "optimize --jobs 2", requests);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let resumed = project.json("optimize --jobs 3");
    assert_eq!(conclusions(&resumed), conclusions(&unbroken));
    assert_eq!(project.json("runs").as_array().unwrap().len(), 1);
    assert!(
        project.requests().len() as u64 <= unbroken["spent"]["rollouts"].as_u64().unwrap() + 4 * 2
    );
    assert_eq!(project.json("verify")["ok"], true);
}

#[test]
fn a_signal_stops_a_run_which_no_second_process_may_take_meanwhile() {
    let project = Project::simulated(&format!(
        r#"if (!system("test -e slow")) system("sleep 60"); {IMPROVABLE}"#
    ))
    .with("slow", "");
    let mut child = started(&project, "optimize --jobs 1", 1);
    project.fails("optimize").says(1, &["another process"]);
    std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(project.json("runs")[0]["status"], "stopped");

    std::fs::remove_file(project.path("slow")).unwrap();
    let changed = project.output("optimize --max-rollouts 100");
    assert!(String::from_utf8_lossy(&changed.stderr).contains("Starting a new run"));
    assert_eq!(project.json("runs").as_array().unwrap().len(), 2);
}

#[test]
fn a_crash_of_the_agent_is_retried_and_reported_and_is_never_a_score() {
    let crash_once =
        r#"if (n == 3 && !system("mkdir crashed 2>/dev/null")) exit 1; ok = 1; tokens = 90"#;
    let result = Project::simulated(crash_once).json("eval");
    assert_eq!(
        [
            &result["tasks"],
            &result["solved"],
            &result["spent"]["rollouts"],
            &result["spent"]["faults"]
        ],
        [20, 20, 21, 1]
    );

    let result = Project::simulated("if (n == 3) exit 1; ok = 1; tokens = 90").json("eval");
    assert_eq!([&result["tasks"], &result["solved"], &result["ungraded_rollouts"]], [19, 19, 1]);
}

#[test]
fn an_outage_ends_the_run_without_a_result_and_it_goes_on_afterwards() {
    let project = Project::simulated(&format!(r#"if (!system("test -e down")) {{ print "no route" > "/dev/stderr"; exit 7 }} {IMPROVABLE}"#)).with("down", "");
    project.fails("optimize").says(1, &["keep failing", "no route"]);
    assert_eq!(project.json("show")["frozen"], Value::Null);
    std::fs::remove_file(project.path("down")).unwrap();
    assert_eq!(project.json("optimize")["test"]["verdict"], "better");
    assert_eq!(project.json("runs").as_array().unwrap().len(), 1);
}

#[test]
fn an_outage_late_in_the_test_is_not_passed_off_as_a_result() {
    let unbroken = Project::simulated(IMPROVABLE).json("optimize --no-test --max-rollouts 200");
    let down_after = unbroken["spent"]["rollouts"].as_u64().unwrap() + 36;
    let rule = format!(
        r#""wc -l < requests.jsonl" | getline seen; if (seen > {down_after} && system("test -e mended")) exit 1; {IMPROVABLE}"#
    );
    let project = Project::simulated(&rule);
    project.json("optimize --no-test --max-rollouts 200");
    project.fails("test --jobs 1").says(1, &["keep failing"]);
    assert_eq!(project.with("mended", "").json("test")["test"]["tasks"], 20);
}

#[test]
fn candidates_that_always_crash_are_no_outage() {
    let project =
        Project::simulated(&format!(r#"if (style == "terse" || depth > 8) exit 1; {IMPROVABLE}"#));
    assert_eq!(project.json("optimize --max-rollouts 400")["config"]["style"], "careful");
}

#[test]
fn a_candidate_gains_nothing_by_crashing_on_the_tasks_that_it_would_fail() {
    let project =
        Project::simulated(r#"ok = n % 2; if (style == "terse" && !ok) exit 1; tokens = 500"#);
    assert_ne!(project.json("optimize --no-test")["config"]["style"], "terse");
}

#[test]
fn refused_requests_are_retried_and_change_no_result() {
    let run = |refuse_every: usize| {
        let seen = AtomicUsize::new(0);
        let server = Server::start(move |conversation| {
            match seen.fetch_add(1, Ordering::Relaxed) % (2 * refuse_every) {
                1 => Reply::error(429, "slow down").header("retry-after-ms", "5"),
                count if count == refuse_every + 1 => Reply::error(500, "oops"),
                _ => diligent(conversation),
            }
        });
        let server = server.unwrap();
        let result = Project::shell(&server, 12, "").json("eval --split all");
        (
            [result["solved"].clone(), result["tokens_per_task"].clone()],
            result["spent"]["calls"].as_u64().unwrap(),
        )
    };
    let ((clean, clean_calls), (faulty, faulty_calls)) = (run(1000), run(3));
    assert_eq!(faulty, clean);
    assert!(faulty_calls > clean_calls + 10);
}

#[test]
fn a_bad_key_ends_the_run_at_once_and_is_not_echoed() {
    let server =
        Server::start(|_| Reply::error(401, "Incorrect API key provided: sk-test-0123456789"))
            .unwrap();
    let project = Project::shell(&server, 12, "  api_key_env: TEST_KEY");
    let failure = project.fails("optimize --jobs 1");
    failure.says(1, &["cannot be used"]);
    assert_eq!((server.requests().len(), failure.message.contains("sk-test")), (1, false));
    assert_eq!(project.sql("SELECT count(*) FROM calls WHERE error LIKE '%sk-test%'"), ["0"]);
}

#[test]
fn a_context_overflow_is_the_configurations_failure() {
    let server = Server::start(|conversation| match conversation.last_result() {
        Some(_) => Reply::error(400, "This model's maximum context length is 100 tokens"),
        None => Reply::call("shell", json!({"command": "true"})),
    });
    let server = server.unwrap();
    let project = Project::shell(&server, 3, "");
    let result = project.json("eval");
    assert_eq!([&result["tasks"], &result["solved"], &result["spent"]["faults"]], [1, 0, 0]);
    assert_eq!(project.sql("SELECT stop FROM rollouts"), ["context_overflow"]);
}
