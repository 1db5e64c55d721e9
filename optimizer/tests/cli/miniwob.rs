//! MiniWoB++ in the real browser.

use harness_tuner_replay::{Conversation, Reply, Server};
use serde_json::{Value, json};

use crate::project::Project;

fn pages(families: &str, count: usize, more: &str) -> Project {
    Project::new().with("study.yaml", &format!("suite:\n  kind: miniwob\n  families: [{families}]\n  pages: {count}\n  first_page: 500\n{more}"))
}

fn served_by(server: &Server) -> String {
    format!("model: {{base_url: '{}', name: stand-in}}\n", server.url())
}

/// Logs in with the task's quoted name and password, all in one reply.
fn log_in(conversation: &Conversation) -> Reply {
    let text = conversation.user_text();
    let quoted: Vec<_> = text.split('"').skip(1).step_by(2).collect();
    Reply::text(format!(
        "type \"{}\" into textbox \"Username\"\ntype \"{}\" into textbox \"Password\"\nclick button \"Login\"",
        quoted[0], quoted[1]
    ))
}

#[test]
fn a_plan_by_label_solves_a_form_in_one_call_and_a_wrong_one_fails() {
    let seed = "seed: {tools: {format: lines}, reuse: {mode: full}, env: {refer: label}, stop: {max_calls: 1}}";
    let server = Server::start(log_in).unwrap();
    let result = pages("login-user", 3, &(served_by(&server) + seed)).json("eval --split all");
    assert_eq!(
        [&result["solved"], &result["calls_per_task"], &result["reused_steps_per_task"]],
        [&json!(3), &json!(1.0), &json!(2.0)]
    );

    let server = Server::start(|_| Reply::text("click button \"Login\"")).unwrap();
    assert_eq!(
        pages("login-user", 3, &(served_by(&server) + seed)).json("eval --split all")["solved"],
        0
    );
}

/// Does forms that need more than clicks and typing, from what it is shown alone.
fn use_the_rarer_actions(conversation: &Conversation) -> Reply {
    let text = conversation.user_text();
    let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
    let submit = "click button \"Submit\"";
    Reply::text(if let Some(option) = between("Select ", " from the list") {
        format!("select \"{option}\" in select\n{submit}")
    } else if let Some(end) = between("Scroll the textarea to the ", " of") {
        format!("scroll to {end} of textarea\n{submit}")
    } else if let Some(number) = between("Select ", " with the spinner") {
        let number: i32 = number.parse().unwrap();
        let key = if number < 0 { "Down" } else { "Up" };
        let press = format!("press {key} in textbox \"Select a value:\"\n");
        press.repeat(number.unsigned_abs() as usize) + submit
    } else {
        submit.into()
    })
}

#[test]
fn select_scroll_and_press_work_and_are_offered_only_where_a_control_takes_them() {
    let seed = "seed: {tools: {format: lines}, reuse: {mode: full, max_steps: 12}, env: {refer: label}, stop: {max_calls: 1}}";
    let solved_and_tools = |family| {
        let server = Server::start(use_the_rarer_actions).unwrap();
        let result = pages(family, 2, &(served_by(&server) + seed)).json("eval --split all");
        let system = server.requests()[0].system.clone();
        let tools = system.lines().skip(1).map(|line| line.split(' ').next().unwrap());
        format!("{family}: {} with {}", result["solved"], tools.collect::<Vec<_>>().join(", "))
    };
    assert_eq!(
        ["choose-list", "scroll-text-2", "use-spinner", "login-user"].map(solved_and_tools),
        [
            "choose-list: 2 with click, type, select",
            "scroll-text-2: 2 with click, type, scroll",
            "use-spinner: 2 with click, type, press",
            "login-user: 0 with click, type",
        ]
    );
}

#[test]
fn a_split_by_family_keeps_each_family_whole() {
    let server = Server::start(|_| Reply::text("nothing")).unwrap();
    let study =
        "  split_by: family\nseed: {stop: {max_calls: 1}}\n".to_owned() + &served_by(&server);
    let project = pages("click-button, click-link, click-tab, enter-text, login-user", 2, &study);
    for split in ["train", "validation"] {
        assert_eq!(project.json(&format!("eval --split {split}"))["tasks"], 2);
    }
    let families = "SELECT count(DISTINCT substr(task_id, 1, instr(task_id, '/'))) FROM trials";
    assert_eq!(project.sql(families), ["2"]);
}

#[test]
fn each_setting_shows_the_same_page_its_own_way() {
    let server = Server::start(|_| Reply::text("nothing")).unwrap();
    for env in ["{}", "{view: controls, refer: label}", "{view: tree}", "{controls: named}"] {
        let seed =
            format!("seed: {{env: {env}, tools: {{format: lines}}, stop: {{max_calls: 1}}}}");
        pages("click-dialog-2, click-checkboxes", 1, &(served_by(&server) + &seed))
            .json("eval --split all --jobs 1");
    }
    insta::assert_snapshot!(
        server.requests().iter().map(Conversation::user_text).collect::<Vec<_>>().join("\n\n")
    );
}

#[test]
fn unusual_families_open_and_none_is_solved_untouched() {
    let checkup =
        pages("email-inbox-nl-turk, choose-list, use-autocomplete, click-shape, terminal", 1, "")
            .json("doctor --no-model");
    assert_eq!([&checkup["tasks"], &checkup["passed_untouched"]], [&json!(5), &json!([])]);
}

#[test]
fn a_missing_browser_or_family_is_explained() {
    let output = pages("click-button", 5, "")
        .command("optimize")
        .env("HARNESS_TUNER_BROWSER", "/no/such/browser")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("apt-get install chromium"));
    pages("click-buton", 5, "")
        .fails("optimize")
        .says(2, &["study.yaml:3:", "did you mean `click-button`?"]);
}

#[cfg(feature = "embedded")]
#[test]
fn the_real_model_is_tuned_on_real_pages() {
    let space = "  split: {train: 0.4, validation: 0.3, test: 0.3}
space:
  env.refer: {choices: [label]}
  tools.format: {choices: [lines]}
  prompt.examples_shown: {choices: [0, 1]}";
    let project = pages("click-button, click-tab, click-link", 10, space);
    let result = project.json("optimize --iterations 3 --max-rollouts 100");
    let solved = |arm: &str| result["test"][arm]["solved"].as_u64().unwrap();
    assert!(solved("frozen") > solved("seed"), "{}", result["test"]);
    assert!(!result["search"]["winner"]["changes"].as_array().unwrap().is_empty());
    assert!(result["spent"]["usage"]["cached_input"].as_u64() > Some(0));
    assert_eq!(project.json("verify")["ok"], Value::Bool(true));
}
