//! `tasks from-logs`, and drafts.

use serde_json::{Value, json};

use crate::project::Project;

/// A logged conversation in which the user says each of these, and gets a reply.
fn conversation(said: &[&str]) -> String {
    let turns = said.iter().flat_map(|text| {
        [json!({"role": "user", "content": text}), json!({"role": "assistant", "content": "Yes."})]
    });
    format!("{}\n", json!({"messages": turns.collect::<Vec<_>>()}))
}

fn said(task: &Value) -> Value {
    json!([task["prompt"], task["follow_ups"]])
}

#[test]
fn each_conversation_is_drafted_once_and_those_alike_share_a_group() {
    let logs: [&[&str]; 6] = [
        &["Where is order 12?"],
        &["where is  order 12"],
        &["Where is order 13?"],
        &["Hi"],
        &["Hi", "I want a refund."],
        &["Hi", "Do you ship to Peru?"],
    ];
    let project = Project::new().with("logs.jsonl", &logs.map(conversation).concat());
    let drafted = project.json("tasks from-logs logs.jsonl -o tasks.jsonl");
    assert_eq!([&drafted["conversations"], &drafted["duplicates"], &drafted["drafts"]], [6, 2, 4]);
    let tasks = project.rows("tasks.jsonl");
    let expected = json!([
        ["Hi", ["Do you ship to Peru?"]],
        ["Hi", ["I want a refund."]],
        ["Where is order 12?", null],
        ["Where is order 13?", null],
    ]);
    assert_eq!(tasks.iter().map(said).collect::<Value>(), expected);
    let shares_a_group = tasks.windows(2).map(|pair| pair[0]["group"] == pair[1]["group"]);
    assert_eq!(Vec::from_iter(shares_a_group), [false, false, true]);

    let later =
        [conversation(&["Where is order 12?", "Thanks."]), conversation(&["Are you open?"])];
    let project = project.with("later.jsonl", &later.concat());
    let drafted = project.json("tasks from-logs logs.jsonl later.jsonl -o tasks.jsonl");
    assert_eq!([&drafted["tasks"], &drafted["already_in_the_file"]], [1, 4]);
}

#[test]
fn what_a_client_says_in_the_users_name_is_no_request() {
    let line = |sidechain: bool, kind: &str, content: Value| {
        let message = json!({"role": kind, "content": content});
        format!(
            "{}\n",
            json!({"sessionId": "s", "type": kind, "isSidechain": sidechain, "message": message})
        )
    };
    let session = [
        line(false, "user", json!("<command-name>/clear</command-name>")),
        line(
            false,
            "user",
            json!([{"type": "text", "text": "<system-reminder>x"}, {"type": "text", "text": "Fix the build."}]),
        ),
        line(true, "user", json!("Search for the error.")),
        line(true, "assistant", json!("Found.")),
        line(false, "assistant", json!("Fixed.")),
        format!("{}\n", json!({"sessionId": "s", "type": "system", "subtype": "compact_boundary"})),
        line(false, "user", json!("A summary.")),
        line(false, "user", json!("[Request interrupted by user]")),
    ];
    let project = Project::new().with("session.jsonl", &session.concat());
    project.text("tasks from-logs session.jsonl -o tasks.jsonl");
    assert_eq!(
        Vec::from_iter(project.rows("tasks.jsonl").iter().map(said)),
        [json!(["Fix the build.", null])]
    );
}

#[test]
fn a_draft_is_never_scored() {
    let logs = [conversation(&["Capital: Peru?\n- be brief"]), conversation(&["no"])].concat();
    let project =
        Project::new().with("logs.jsonl", &logs).with("study.yaml", "suite: {path: tasks.yaml}");
    project.text("tasks from-logs logs.jsonl");
    project.fails("eval").says(2, &["holds only drafts", "give each task that you want a grader"]);
    let project = project.edit("tasks.yaml", "draft: true", "answer: Lima");
    assert_eq!(project.json("doctor --no-model")["tasks"], 1);
    let project = project.edit("tasks.yaml", "draft: true", "draft: false");
    project.fails("doctor --no-model").says(2, &["nothing grades this task"]);

    std::fs::remove_file(project.path("tasks.yaml")).unwrap();
    assert_eq!(project.json("tasks from-logs logs.jsonl --rubric 'It answers.'")["drafts"], 0);
    assert_eq!(project.json("doctor --no-model")["tasks"], 2);
}
