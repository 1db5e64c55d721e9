//! An environment of the user's own, and the search's choice of reuse in it.

use harness_tuner_replay::{Conversation, Reply, Server};
use serde_json::{Value, json};

use crate::project::{PYTHON, Project};

fn guessing(server: &Server) -> Project {
    Project::from_configs("environment", server).edit("study.yaml", "python3", &PYTHON)
}

/// A stand-in that halves the range. Each guess needs the last hint, so it never plans.
fn halving(conversation: &Conversation) -> Reply {
    let (mut low, mut high) = (1, 100);
    let guesses = conversation
        .turns()
        .flat_map(|turn| &turn.calls)
        .map(|call| call.arguments["n"].as_i64().unwrap());
    for (guess, (_, hint)) in guesses.zip(conversation.results()) {
        let numbers: Vec<i64> =
            hint.split([' ', '.']).filter_map(|word| word.parse().ok()).collect();
        (low, high) = match numbers[..] {
            [from, to] => (from, to),
            _ if hint.starts_with("Higher") => (guess + 1, high),
            _ => (low, guess - 1),
        };
    }
    Reply::call("guess", json!({"n": (low + high) / 2}))
}

#[test]
fn the_example_passes_its_references_and_a_good_player_wins_where_a_bad_one_loses() {
    let server = Server::start(halving).unwrap();
    let project = guessing(&server);
    let checkup = project.json("doctor");
    assert_eq!(
        [&checkup["references_passed"], &checkup["passed_untouched"]],
        [&json!(60), &json!([])]
    );
    assert_eq!(project.json("eval")["solved"], 12);

    let server = Server::start(|_| Reply::call("guess", json!({"n": 0}))).unwrap();
    let result = guessing(&server).json("eval");
    assert_eq!([&result["solved"], &result["calls_per_task"]], [&json!(0), &json!(7.0)]);
}

/// Tunes `reuse.mode` alone, from `seed`, and returns the mode that was frozen and the verdict.
fn mode_chosen(seed: &str, player: fn(&Conversation) -> Reply) -> [Value; 2] {
    let server = Server::start(player).unwrap();
    let project = guessing(&server)
        .edit("study.yaml", "{mode: full}", &format!("{{mode: '{seed}'}}"))
        .edit("study.yaml", "  env.hint: {choices: [direction, range]}\n", "")
        .edit("study.yaml", "  context.keep_last: {choices: [1, 4]}\n", "");
    let result = project.json("optimize --iterations 3");
    [&result["config"]["reuse"]["mode"], &result["test"]["verdict"]].map(Value::clone)
}

fn is_invited(conversation: &Conversation) -> bool {
    conversation.tool("guess").unwrap().parameters["properties"].get("then").is_some()
}

#[test]
fn the_search_turns_reuse_off_where_the_invitation_only_costs_tokens() {
    assert_eq!(mode_chosen("full", halving), ["off", "cheaper"]);
    assert_eq!(mode_chosen("off", halving), ["off", "seed_kept"]);
}

#[test]
fn the_search_turns_reuse_off_where_it_saves_tokens_and_loses_tasks() {
    // Invited, it writes all its guesses at once, and so is much cheaper and mostly wrong.
    let hasty = |conversation: &Conversation| match is_invited(conversation) {
        true => Reply::call(
            "guess",
            json!({"n": 50, "then": ([25, 75, 12, 37, 62, 87].map(|n| json!({"args": {"n": n}})))}),
        ),
        false => halving(conversation),
    };
    assert_eq!(mode_chosen("full", hasty), ["off", "better"]);
}

/// An environment in the shell, whose answers to `open`, `act` and `grade` are given.
fn scripted(server: &Server, [open, act, grade]: [&str; 3], more: &str) -> Project {
    let tool = json!({"name": "go", "description": "", "parameters": {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]}, "line": "go \"{to}\""});
    let described = json!({"tasks": [{"id": "t1", "split": "train"}, {"id": "t2", "split": "train"}], "tools": [tool], "asks_judge": true});
    let script = format!(
        r#"echo started >>starts; echo 'a banner'
        while read -r request; do echo "$request" >>requests.jsonl; case $request in
          '{{"op":"describe"'*) echo '{described}';;
          '{{"op":"open"'*) {open};;
          '{{"op":"act"'*) {act};;
          '{{"op":"grade"'*) {grade};;
          '{{"op":"judged"'*) echo '{{"score": 1}}';;
        esac; done"#
    );
    let study = format!(
        "suite: {{kind: environment, run: [sh, env.sh], timeout_seconds: 1}}\nmodel:\n  base_url: {}\n  name: stand-in\n{more}",
        server.url()
    );
    Project::new().with("env.sh", &script).with("study.yaml", &study)
}

const OPEN: &str =
    r#"echo '{"task": "Leave.", "ends_itself": true, "state": {"choices": {"go.to": ["hall"]}}}'"#;
const ACT: &str = r#"echo '{"output": "A door.", "ok": true, "done": true}'"#;
const GRADE: &str = r#"echo '{"score": 1}'"#;

#[test]
fn one_process_serves_episode_after_episode_and_its_choices_hold_only_the_next_action() {
    let server = Server::start(|_| Reply::text("go \"hall\"")).unwrap();
    let seed =
        "  grammar: llama.cpp\nseed: {tools: {format: lines}, reuse: {mode: full, max_steps: 1}}";
    let project = scripted(&server, [OPEN, ACT, GRADE], seed);
    assert_eq!(project.json("eval --jobs 1")["solved"], 2);
    assert_eq!(project.read("starts"), "started\n");
    assert_eq!(
        project.requests()[1..4],
        [
            json!({"op": "open", "task": {"id": "t1", "split": "train"}, "settings": {}, "path": null, "options": {}}),
            json!({"op": "act", "tool": "go", "args": {"to": "hall"}}),
            json!({"op": "grade", "reply": null}),
        ]
    );
    let grammar = server.requests()[0].body["grammar"].to_string();
    assert_eq!(grammar.matches("hall").count(), 1, "{grammar}");
}

#[test]
fn a_graders_question_goes_to_the_judge_and_into_the_ledger() {
    let server = Server::start(|conversation| match conversation.system.as_str() {
        "Judge." => Reply::text("Fine."),
        _ => Reply::call("go", json!({"to": "hall"})),
    });
    let server = server.unwrap();
    let ask = r#"echo '{"ask_judge": [{"role": "system", "content": "Judge."}, {"role": "user", "content": "Well?"}]}'"#;
    let project = scripted(&server, [OPEN, ACT, ask], "");
    assert_eq!(project.json("eval --jobs 1")["solved"], 2);
    assert_eq!(project.requests()[4], json!({"op": "judged", "text": "Fine."}));
    assert_eq!(
        project.sql("SELECT role FROM calls ORDER BY id"),
        ["task", "judge", "task", "judge"]
    );
}

#[test]
fn a_faulty_environment_is_an_error_that_says_why_and_never_a_score() {
    let server = Server::start(|_| Reply::call("go", json!({"to": "hall"}))).unwrap();
    for (answers, phrase) in [
        (
            ["echo 'no such level' >&2; exit 1", ACT, GRADE],
            "failed at `open`: its program ended\nno such level",
        ),
        ([r#"echo '{"error": "no licence"}'"#, ACT, GRADE], "failed at `open`: no licence"),
        ([r#"echo '{"prompt": "Leave."}'"#, ACT, GRADE], "unknown field `prompt`"),
        ([OPEN, ACT, r#"echo '{"score": 7}'"#], "needs a `score` from 0 to 1"),
        ([OPEN, ACT, "sleep 60"], "no answer came in 1 s"),
    ] {
        let message = scripted(&server, answers, "").fails("doctor").message;
        assert!(message.contains(phrase), "{message}");
    }
    let project = scripted(&server, [OPEN, "exit 1", GRADE], "");
    project.fails("eval");
    assert_eq!(
        project.sql("SELECT DISTINCT status FROM rollouts WHERE status != 'started'"),
        ["fault"]
    );
}

#[test]
fn a_missing_python_is_explained() {
    let project = Project::new().with("study.yaml", "suite: {kind: harbor, path: .}");
    let mut command = project.command("doctor");
    command
        .env("HARNESS_TUNER_PYTHON", "/no/python")
        .env("HARNESS_TUNER_CACHE", project.path("cache"));
    let message = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(message.contains("harbor needs Python 3.12 or later"), "{message}");
}
