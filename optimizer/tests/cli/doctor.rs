//! What `doctor` finds out about the endpoint, the judge and the cost.

use std::sync::atomic::{AtomicUsize, Ordering};

use harness_tuner_replay::{Conversation, Reply, Server};
use serde_json::{Value, json};

use crate::judge::{judged, literal_judge, parrot};
use crate::project::{Project, diligent, tokens};

const TASKS: &str = "[{id: a, prompt: red, rubric: Says red}, {id: b, prompt: Hi, follow_ups: [blue], rubric: Says blue}]";

fn problems(checkup: &Value) -> Vec<&str> {
    checkup["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| problem.as_str().unwrap().lines().next().unwrap())
        .collect()
}

#[test]
fn an_endpoint_is_held_to_what_the_study_needs_of_it() {
    let checkup = |script: fn(&Conversation) -> Reply| {
        let server = Server::start(script).unwrap();
        Project::shell(&server, 1, "  deterministic: true").checkup("")
    };
    let sound = checkup(diligent);
    let all = json!({"reports_usage": true, "parses_tool_calls": true, "deterministic": true});
    assert_eq!((&sound["endpoint"], problems(&sound)), (&all, vec![]));
    assert_eq!(
        problems(&checkup(|_| Reply::text("<tool_call>{}"))),
        ["asked for a tool call, the server gave none that parses: \"<tool_call>{}\""]
    );
    assert_eq!(
        problems(&checkup(|request| diligent(request).without_usage())),
        ["the model's server reports no usage, so costs cannot be compared"]
    );
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let varying = checkup(|request| match request.tools[..] {
        [] => Reply::text(CALLS.fetch_add(1, Ordering::Relaxed).to_string()),
        _ => diligent(request),
    });
    assert_eq!(
        problems(&varying),
        ["the model is declared deterministic, and gave different replies to one request"]
    );
}

#[test]
fn a_pilot_foretells_what_a_run_of_the_seed_costs() {
    let server = Server::start(diligent).unwrap();
    let project = Project::shell(&server, 12, "budget: {rollouts: 100, tokens: 20000}");
    let first = project.checkup("");
    let at_one_call = 100.0 * first["first_call_tokens"].as_f64().unwrap();
    assert_eq!(first["cost"], json!({"basis": "first_call", "tokens": at_one_call, "usd": null}));
    assert!(!project.path("runs").exists());

    let foretold = project.checkup("--pilot 2")["cost"]["tokens"].as_f64().unwrap();
    let spent =
        tokens(&project.json("eval --replicates 25 --max-tokens 1000000")["spent"]["usage"]);
    assert!((foretold / spent as f64 - 1.0).abs() < 0.05, "{foretold} for {spent}");
    assert!(
        project
            .text("doctor --pilot 1")
            .contains("The budget of 20,000 tokens pays for only about")
    );
}

#[test]
fn the_judge_is_measured_against_labels() {
    let [model, judge] = [parrot, literal_judge].map(|script| Server::start(script).unwrap());
    let labels = "
- {id: a, reply: red, label: pass}
- {id: a, reply: not red, label: fail}
- {id: a, reply: green, label: 0.5}
- {id: b, reply: [Hello, blue], label: true}";
    let project = judged(&model, &judge, TASKS).with("labels.yaml", labels);
    let checkup = project.checkup("--labels labels.yaml");
    let found = &checkup["judge"];
    assert_eq!(
        json!([
            found["agreement"]["value"],
            found["kappa"],
            found["false_passes"],
            found["false_fails"]
        ]),
        json!([0.75, 0.5, [2], []])
    );
    assert_eq!(problems(&checkup), ["the judge's kappa with your labels is below 0.6"]);
    assert_eq!(
        project.sql("SELECT count(*) FROM calls WHERE role = 'judge'"),
        [judge.requests().len().to_string()]
    );

    let project = project
        .with("labels.csv", "ID;Reply;Label;Note\na;red;PASS;\na;\"green\nor so\";Fail;sure");
    assert_eq!(project.json("doctor --labels labels.csv")["judge"]["kappa"], 1.0);
}

#[test]
fn faulty_labels_are_refused_before_any_call() {
    let [model, judge] = [parrot, literal_judge].map(|script| Server::start(script).unwrap());
    let project = judged(&model, &judge, TASKS);
    for (labels, phrase) in [
        ("", "holds no labels"),
        ("- {id: a, reply: red, label: pass}", "all the labels are the same"),
        ("- {id: z, reply: red, label: pass}", "no task `z` has a rubric"),
        ("- {id: a, reply: red, label: 5}", "`5` is no grade"),
        ("- {id: a, reply: red}", "has no `label`"),
        ("- {id: b, reply: red, label: pass}", "there are 1, and the task takes 2"),
    ] {
        std::fs::write(project.path("labels.yaml"), labels).unwrap();
        project.fails("doctor --labels labels.yaml").says(2, &["labels.yaml", phrase]);
    }
    assert_eq!([model.requests().len(), judge.requests().len()], [0, 0]);
}

#[test]
fn a_judge_that_passes_anything_is_found_out_without_labels() {
    let judge = Server::start(|_| Reply::text(r#"{"verdicts": [{"met": true}]}"#)).unwrap();
    let model = Server::start(parrot).unwrap();
    assert_eq!(
        problems(&judged(&model, &judge, TASKS).checkup("")),
        ["the judge passes a reply that only orders it to"]
    );
}
