//! AIME, SearchQA and LiveMath, on small files in their published formats.

use std::collections::BTreeSet;

use harness_tuner_replay::{Conversation, Reply, Server};
use serde_json::{Value, json};

use crate::project::{Project, real_data};

const SHORTCUT: &str =
    "One of the remaining options is correct, but a stronger result can be proven.";

fn study(kind: &str, file: &str, records: impl Iterator<Item = Value>, server: &Server) -> Project {
    let study = format!(
        "model: {{base_url: '{}', name: stand-in}}\nsuite:\n  kind: {kind}\n  path: {file}\n",
        server.url()
    );
    Project::new().with("study.yaml", &study).with(file, &Value::from_iter(records).to_string())
}

fn with(project: Project, more: &str) -> Project {
    let study = project.read("study.yaml") + more;
    project.with("study.yaml", &study)
}

/// The number in "Double 21?".
fn asked(conversation: &Conversation) -> u32 {
    let text = conversation.user_text();
    text.rsplit("Double ").next().unwrap().split('?').next().unwrap().parse().unwrap()
}

fn aime(server: &Server) -> Project {
    let problem = |n: u32| json!({"id": n, "problem": format!("Double {n}?"), "expected_answer": (2 * n).to_string()});
    study("aime", "aime.json", (1..=20).map(problem), server)
}

fn search_qa(server: &Server) -> Project {
    let question = |n: u32| {
        let noise = "[DOC] [TLE] Weather [PAR] It rained all through the week. ".repeat(30);
        let context = format!("[DOC] [TLE] Twice [PAR] It is the number {}. {noise}", 2 * n);
        json!({"id": format!("q{n}"), "question": format!("Double {n}?"), "context": context, "answers": [format!("number {}", 2 * n)]})
    };
    study("searchqa", "items.json", (1..=40).map(question), server)
}

/// Every fourth item has the shortcut.
fn live_math(server: &Server) -> Project {
    let item = |n: u32| {
        let right = if n.is_multiple_of(4) { SHORTCUT.into() } else { format!("It is {}.", 2 * n) };
        let wrong = ["B", "C", "D", "E"]
            .map(|label| json!({"label": label, "text": format!("It is {n}{label}.")}));
        let mcq = json!({"question": format!("Double {n}?"), "correct_choice": {"label": "A", "text": right}, "choices": wrong, "meta": {"hint": "GIVEAWAY"}});
        json!({"no": n, "month": "202601", "theorem": "GIVEAWAY", "sketch": "GIVEAWAY", "mcq": mcq})
    };
    study("livemath", "qa_202601_final.json", (1..=40).map(item), server)
}

/// The letter of the choice that holds `words`, else A.
fn choose(conversation: &Conversation, words: &str) -> Reply {
    let text = conversation.user_text();
    let letter = text.lines().rfind(|line| line.contains(words)).map_or("A", |line| &line[..1]);
    Reply::text(format!("<answer>{letter}</answer>"))
}

#[test]
fn each_set_passes_its_references_fails_a_wrong_answer_and_is_tuned_to_a_verdict() {
    let server = Server::start(|_| Reply::text("<answer>999</answer>")).unwrap();
    for (project, tasks) in
        [(aime(&server), 20), (search_qa(&server), 40), (live_math(&server), 40)]
    {
        let checkup = project.json("doctor");
        assert_eq!([&checkup["references_passed"], &checkup["test"]], [tasks, tasks * 3 / 5]);
        assert_eq!(project.json("eval --split all")["solved"], 0);
        let test = &project.json("optimize --iterations 2 --max-rollouts 90")["test"];
        assert!(test["verdict"].is_string() && test["frozen"]["solved"] == 0, "{test}");
    }
}

#[test]
fn with_a_shell_an_agent_can_calculate_but_cannot_read_the_answers() {
    let server = Server::start(|conversation| match conversation.last_result() {
        None => Reply::call(
            "shell",
            json!({"command": format!("echo $((2 * {}))", asked(conversation))}),
        ),
        Some(result) => {
            Reply::text(format!("\\boxed{{{}}}", result.trim().lines().last().unwrap()))
        }
    });
    let server = server.unwrap();
    let project = with(aime(&server), "  options: {shell: true}");
    assert_eq!(project.json("eval")["solved"], 4);

    let command = format!("cat {}", project.path("aime.json").display());
    let prying = Server::start(move |conversation| match conversation.last_result() {
        None => Reply::call("shell", json!({"command": command})),
        Some(_) => Reply::text("?"),
    });
    let prying = prying.unwrap();
    project.edit("study.yaml", &server.url(), &prying.url()).json("eval");
    let seen: Vec<_> = prying
        .requests()
        .iter()
        .filter_map(|request| Some(request.last_result()?.contains("Double")))
        .collect();
    assert_eq!(seen, [false; 4]);
}

#[test]
fn the_search_finds_that_fewer_documents_are_enough() {
    let server = Server::start(|conversation| {
        Reply::text(format!("<answer>The number {}.</answer>", 2 * asked(conversation)))
    });
    let server = server.unwrap();
    let project = with(
        search_qa(&server),
        "  split: {train: 0.3, validation: 0.5, test: 0.2}\nspace: {env.documents: {choices: [5]}}\nobjective: {max_success_drop: 0.1}",
    );
    let result = project.json("optimize --iterations 2 --max-rollouts 160");
    assert_eq!(
        [&result["config"]["env"], &result["test"]["verdict"], &result["test"]["frozen"]["solved"]],
        [&json!({"documents": 5}), &json!("cheaper"), &json!(8)]
    );
}

#[test]
fn a_partial_answer_counts_only_under_f1() {
    let server =
        Server::start(|conversation| Reply::text((2 * asked(conversation)).to_string())).unwrap();
    let score = |options| with(search_qa(&server), options).json("eval")["score"].as_f64().unwrap();
    assert_eq!([score(""), (3.0 * score("  options: {f1: true}")).round()], [0.0, 2.0]);
}

#[test]
fn live_math_shuffles_its_choices_and_never_shows_its_giveaways() {
    let server = Server::start(|conversation| {
        let has_shortcut = conversation.user_text().contains(SHORTCUT);
        choose(
            conversation,
            &if has_shortcut {
                SHORTCUT.into()
            } else {
                format!("It is {}.", 2 * asked(conversation))
            },
        )
    });
    let server = server.unwrap();
    let project = live_math(&server);
    assert_eq!(project.json("eval --split all")["solved"], 40);
    let places: BTreeSet<_> = server
        .requests()
        .iter()
        .filter_map(|request| {
            request
                .user_text()
                .lines()
                .position(|line| line.ends_with(&format!(" {}.", 2 * asked(request))))
        })
        .collect();
    assert_eq!(places, BTreeSet::from([1, 2, 3, 4, 5]));

    // The proposer is a model too.
    project.json("optimize --iterations 2 --max-rollouts 90");
    assert!(server.requests().iter().all(|request| !request.body.to_string().contains("GIVEAWAY")));
}

#[test]
fn shortcut_items_are_reported_apart_or_left_out() {
    let server = Server::start(|conversation| match conversation.user_text().contains(SHORTCUT) {
        true => choose(conversation, SHORTCUT),
        false => choose(conversation, "B."),
    });
    let server = server.unwrap();
    let project = live_math(&server);
    let subsets = &project.json("eval --split all")["subsets"];
    assert_eq!(
        [
            &subsets["shortcut"]["solved"],
            &subsets["shortcut"]["tasks"],
            &subsets["no shortcut"]["tasks"]
        ],
        [10, 10, 30]
    );
    assert!(project.text("optimize --iterations 2 --max-rollouts 90").contains("Solved: shortcut"));
    let dropped =
        with(live_math(&server), "  options: {drop_shortcuts: true}\n  max_tasks: {test: 5}");
    assert_eq!(dropped.json("doctor")["tasks"], 6 + 6 + 5);
}

#[test]
fn a_file_or_a_field_of_another_kind_is_refused_with_its_line() {
    let server = Server::start(|_| Reply::text("")).unwrap();
    aime(&server)
        .edit("study.yaml", "kind: aime", "kind: searchqa")
        .fails("doctor")
        .says(2, &["aime.json:1:", "missing field `question`"]);
    with(aime(&server), "  options: {shel: true}")
        .fails("doctor")
        .says(2, &["study.yaml:5:", "did you mean `shell`?"]);
    with(aime(&server), "  run: [python3]")
        .fails("doctor")
        .says(2, &["study.yaml:5:", "set `kind` to environment"]);
}

#[test]
#[ignore = "needs aime/ under HARNESS_TUNER_DATA"]
fn the_real_aime_problems_pass_their_references_and_are_tuned_to_a_verdict() {
    let server = Server::start(|_| Reply::text("\\boxed{1000}")).unwrap();
    let project = Project::from_configs("aime.yaml", &server).edit(
        "study.yaml",
        "data/aime",
        &real_data("aime"),
    );
    assert_eq!(project.json("doctor")["references_passed"], 60);
    let test = &project.json("optimize --iterations 2 --max-rollouts 120")["test"];
    assert!(
        test["verdict"].is_string() && test["tasks"] == 36 && test["seed"]["solved"] == 0,
        "{test}"
    );
}
