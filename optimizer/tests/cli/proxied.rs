//! A user's own program as the agent, behind the gateway.

use std::time::Duration;

use harness_tuner_replay::{Conversation, Reply, Server};
use serde_json::{Value, json};

use crate::project::{PYTHON, Project, split_of, tokens};

/// A stand-in model. Asked for a refund it calls `find`, `policy` and `refund`, in that order.
fn clerk(conversation: &Conversation) -> Reply {
    let seen: String = conversation.results().map(|(_, result)| result).collect();
    let steps = conversation.results().count() + seen.matches("[then ran: ").count();
    match ["find", "policy", "refund"].get(steps) {
        Some(tool) if conversation.user_text().contains("refund") => Reply::call(tool, json!({})),
        _ => Reply::text("Done."),
    }
}

fn support(server: &Server, tasks: impl IntoIterator<Item = Value>, more: &str) -> Project {
    let study = format!(
        "suite: {{path: tasks.jsonl}}\nagent: {{kind: proxied, run: [{}, -IS, agent.py]}}\n\
         model: {{base_url: '{}', name: m, api_key_env: TEST_KEY}}\n{more}",
        *PYTHON,
        server.url()
    );
    Project::new()
        .with("study.yaml", &study)
        .with("agent.py", include_str!("proxied_agent.py"))
        .with_tasks(tasks)
}

#[test]
fn a_program_gets_the_task_without_its_graders_or_the_key_and_its_output_is_the_reply() {
    let server = Server::start(clerk).unwrap();
    let task = json!({
        "id": "a", "prompt": "Hi", "follow_ups": ["A refund!"], "input": {"customer": 7},
        "answer": "Done. Goodbye.", "expect_calls": ["refund"], "meta": "mine",
    });
    let project = support(&server, [task], "seed: {prompt: {system: '{{ original }} Be brief.'}}");
    let result = project.json("eval --split all");
    assert_eq!(
        [&result["solved"], &result["spent"]["usage"]],
        [&json!(1), &json!(server.totals().usage)]
    );
    assert_eq!(server.requests()[0].system, "Help the customer. Be brief.");
    assert_eq!(server.requests()[0].headers["authorization"], "Bearer sk-test-0123456789");
    let mut given = project.requests().pop().unwrap();
    given["task"].as_object_mut().unwrap().remove("workspace").unwrap();
    assert_eq!(
        given["task"],
        json!({"id": "a", "prompt": "Hi", "follow_ups": ["A refund!"], "input": {"customer": 7}})
    );
    assert!(!project.read("requests.jsonl").contains("sk-test"));
    assert_eq!(project.json("verify")["ok"], true);
}

#[test]
fn a_forbidden_call_counts_after_the_program_has_dropped_it_from_its_history() {
    let server = Server::start(clerk).unwrap();
    let task = json!({
        "id": "a", "prompt": "A refund!", "follow_ups": ["Thanks."], "input": "forgets",
        "check": "true", "forbid_calls": ["refund"],
    });
    let project = support(&server, [task], "");
    project.text("eval --split all");
    assert_eq!(project.grades(), ["a 0.0 a forbidden call was made: refund {}"]);
    let project = project.edit("tasks.jsonl", "forbid_calls", "expect_calls");
    assert_eq!(project.json("eval --split all")["solved"], 1);
}

#[test]
fn requests_sent_at_once_all_get_through_a_budget_that_has_room_for_one() {
    let server = Server::start(|request| clerk(request).after(Duration::from_millis(50))).unwrap();
    let task = json!({"id": "a", "prompt": "Hi", "input": "classifies", "check": "true"});
    let result =
        support(&server, [task], "").json("eval --split all --max-tokens 20000 --max-minutes 1");
    assert_eq!([&result["solved"], &result["spent"]["calls"]], [1, 4]);
    assert_eq!(result["spent"]["usage"], json!(server.totals().usage));
}

#[test]
fn a_learned_rule_runs_only_the_tools_that_the_study_lists() {
    let server = Server::start(clerk).unwrap();
    let tasks = (0..24).map(|n| json!({"id": n, "prompt": format!("A refund of {n}"), "expect_calls": "refund", "split": split_of(n)}));
    let more = "seed: {tools: {results: {find: error-flag, policy: error-flag}}}
space: {reuse.rules: {learn: {allow: [{tool: policy}]}}}";
    let project = support(&server, tasks, more);
    let result = project.json("optimize --iterations 2 --max-rollouts 100");
    let rules = json!([{"after": {"tool": "find"}, "then": {"tool": "policy"}}]);
    assert_eq!(
        [&result["config"]["reuse"]["rules"], &result["test"]["verdict"]],
        [&rules, &json!("cheaper")]
    );
    assert_eq!(project.sql("SELECT count(*) FROM configs WHERE body LIKE '%refund%'"), ["0"]);
}

#[test]
fn doctor_prices_the_programs_own_first_request_and_lets_it_run_no_tool() {
    let server = Server::start(clerk).unwrap();
    let project =
        support(&server, [json!({"id": "a", "prompt": "A refund!", "expect_calls": "refund"})], "");
    let checkup = project.json("doctor");
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!((request.system.as_str(), request.tools.len()), ("Help the customer.", 3));
    assert_eq!(checkup["first_call_tokens"], tokens(&json!(server.totals().usage)));
    assert!(!project.path("ran.txt").exists());
}

#[test]
fn a_program_that_does_not_fit_the_study_is_refused() {
    let server = Server::start(clerk).unwrap();
    let tasks = ["plain", "more tools"]
        .map(|quirk| json!({"id": quirk, "prompt": "Hi", "input": quirk, "answer": "x"}));
    let project = support(&server, tasks, "");
    project.fails("eval --split all").says(1, &["\"more\"", "one set of tools"]);
    let project = project.edit("study.yaml", "name: m", "name: other");
    project.fails("eval").says(1, &["calls the model `m`, and the study's is `other`"]);
    let project = project.with("agent.py", "import no_such_sdk");
    project.fails("eval").says(1, &["no_such_sdk", "OPENAI_BASE_URL"]);
}
