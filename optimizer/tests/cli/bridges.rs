//! ALFWorld, GAIA2 and Harbor in their real engines, with stand-in models. The first run of each
//! installs hundreds of megabytes, so `scripts/test-bridges` runs them and `scripts/test` does not.

use std::process::Command;

use harness_tuner_replay::{Conversation, Reply, Server};
use serde_json::{Value, json};

use crate::project::{Project, real_data};

/// Every reference scores 1, and no task is solved untouched.
#[track_caller]
fn assert_graders_work(project: &Project, tasks: usize) {
    let checkup = project.json("doctor --no-model");
    assert_eq!(
        [&checkup["tasks"], &checkup["references_passed"], &checkup["passed_untouched"]],
        [&json!(tasks), &json!(tasks), &json!([])]
    );
}

/// The tasks that the latest run's rollouts solved.
fn solved(project: &Project) -> Vec<String> {
    project.sql("SELECT task_id FROM trials JOIN rollouts ON trial_id = trials.id WHERE score = 1 ORDER BY 1")
}

#[track_caller]
fn assert_tuned_to_a_verdict(project: &Project, test_tasks: usize) {
    let result = project.json("optimize --iterations 1 --max-rollouts 24");
    let test = &result["test"];
    assert!(test["verdict"].is_string() && test["tasks"] == test_tasks, "{test}");
    assert_eq!(
        [&result["spent"]["faults"], &project.json("verify")["ok"]],
        [&json!(0), &json!(true)]
    );
}

/// Does one of the four sample tasks, and another wrongly.
fn terminal_user(conversation: &Conversation) -> Reply {
    let task = conversation.user_text();
    let command = if task.contains("ERROR") {
        "grep -c ERROR server.txt >count.txt"
    } else {
        "sed -i s/8080/9090/ app.ini; ls /tests /solution"
    };
    match conversation.last_result() {
        None => Reply::call("shell", json!({"command": command})),
        Some(_) => Reply::text("Done."),
    }
}

#[test]
#[ignore = "installs Harbor, and needs Python 3.12"]
fn harbor_runs_and_verifies_tasks_with_our_harness_as_its_agent() {
    let server = Server::start(terminal_user).unwrap();
    let project = Project::from_configs("harbor", &server);
    assert_graders_work(&project, 4);
    assert_eq!(project.json("eval --split all")["calls_per_task"], 2.0);
    assert_eq!(solved(&project), ["count-errors"]);
    let listings: Vec<_> = server
        .requests()
        .iter()
        .filter_map(|request| Some(request.last_result()?.matches("cannot access").count()))
        .collect();
    assert_eq!(listings.iter().sum::<usize>(), 3 * 2);
    assert_tuned_to_a_verdict(&project, 2);

    // Harbor's clock ends an agent that overruns, and the task is still verified.
    let slow =
        Server::start(|_| Reply::call("shell", json!({"command": "echo 3 >count.txt; sleep 60"})))
            .unwrap();
    let project = Project::from_configs("harbor", &slow)
        .edit("tasks/count-errors/task.toml", "120.0", "3.0")
        .edit("study.yaml", "path: tasks", "path: tasks/count-errors");
    let result = project.json("eval --split all");
    assert_eq!([&result["solved"], &result["calls_per_task"]], [&json!(1), &json!(1.0)]);
}

/// Waits for the e-mail of one demo and forwards it, and gives the others a wrong reply.
fn assistant(conversation: &Conversation) -> Reply {
    match (conversation.user_text().contains("Greg"), conversation.results().count()) {
        (true, 0) => Reply::call("SystemApp__wait_for_notification", json!({"timeout": 10})),
        (true, 1) => Reply::call(
            "EmailClientApp__forward_email",
            json!({"email_id": "greg_email", "recipients": ["johndoe@example.com"]}),
        ),
        _ => Reply::text("It is in notes.txt."),
    }
}

#[test]
#[ignore = "installs the Agents Research Environments"]
fn gaia2_demos_are_graded_by_their_own_validation() {
    let server = Server::start(assistant).unwrap();
    let project = Project::from_configs("gaia2.yaml", &server);
    assert_graders_work(&project, 4);
    project.json("eval --split all --jobs 1");
    // The events demo takes any reply.
    assert_eq!(solved(&project), ["scenario_events_tutorial", "scenario_tutorial"]);
    assert_tuned_to_a_verdict(&project, 2);
}

/// A scenario in the benchmark's format. Its second turn undoes what the first made.
fn two_turns() -> Value {
    let event = |id: &str, after: &[&str], app: &str, function: &str, args: Value| {
        let args: Vec<_> = args
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| json!({"name": name, "value": value, "value_type": "str"}))
            .collect();
        let (class, kind) =
            if id.starts_with("ask") { ("Event", "USER") } else { ("OracleEvent", "AGENT") };
        let action = json!({"action_id": id, "app": app, "function": function, "args": args});
        json!({"class_name": class, "event_type": kind, "event_id": id, "dependencies": after, "event_time": null, "event_relative_time": 1.0, "action": action})
    };
    let says = |id, after, function, text| {
        event(id, after, "AgentUserInterface", function, json!({"content": text}))
    };
    json!({
        "version": "are_simulation_v1",
        "metadata": {"definition": {"scenario_id": "desk", "start_time": 1.7e9, "tags": ["Execution"]}},
        "apps": [
            {"name": "AgentUserInterface", "class_name": "AgentUserInterface", "app_state": {"messages": []}},
            {"name": "Contacts", "class_name": "Contacts", "app_state": {"contacts": {"me": {"first_name": "The", "last_name": "User", "contact_id": "me", "is_user": true, "age": 30}}, "view_limit": 10}},
        ],
        "events": [
            says("ask1", &[], "send_message_to_agent", "Add the contact Front Desk."),
            event("add", &["ask1"], "Contacts", "add_new_contact", json!({"first_name": "Front", "last_name": "Desk"})),
            says("tell1", &["add"], "send_message_to_user", "Added."),
            says("ask2", &["tell1"], "send_message_to_agent", "Now delete it."),
            event("delete", &["ask2"], "Contacts", "delete_contact", json!({"contact_id": "{{add}}"})),
            says("tell2", &["delete"], "send_message_to_user", "Deleted."),
        ],
    })
}

#[test]
#[ignore = "installs the Agents Research Environments"]
fn a_gaia2_scenario_of_two_turns_is_graded_by_its_oracle_and_the_studys_judge() {
    let played = |last_name: &'static str, opinion: &'static str| {
        let server = Server::start(move |conversation| {
            let results: Vec<_> = conversation.results().map(|(_, result)| result).collect();
            match results[..] {
                _ if conversation.tools.is_empty() => Reply::text(opinion),
                [] => Reply::call(
                    "Contacts__add_new_contact",
                    json!({"first_name": "Front", "last_name": last_name}),
                ),
                [_] => Reply::call(
                    "AgentUserInterface__send_message_to_user",
                    json!({"content": "Added."}),
                ),
                [id, asked] if asked.contains("Now delete it.") => {
                    Reply::call("Contacts__delete_contact", json!({"contact_id": id}))
                }
                _ => Reply::text("That contact is gone now."),
            }
        });
        let server = server.unwrap();
        let project = Project::from_configs("gaia2.yaml", &server)
            .edit("study.yaml", "# path: data/gaia2", "path: .")
            .with("desk.json", &two_turns().to_string());
        let solved = project.json("eval --split all")["solved"] == 1;
        (solved, !project.sql("SELECT id FROM calls WHERE role = 'judge'").is_empty(), project)
    };
    let (solved, was_judged, project) = played("Desk", "[[Success]] [[True]]");
    assert_eq!((solved, was_judged), (true, true));
    assert_graders_work(&project, 1);
    assert!(!played("Desk", "[[Failure]] [[False]]").0);
    assert!(!played("Door", "[[Success]] [[True]]").0);
}

/// Goes to the first place, with a plan whose next step the game refuses.
fn wanderer(conversation: &Conversation) -> Reply {
    let text = conversation.user_text();
    let place = text.split("you see a ").nth(1).unwrap().split(',').next().unwrap();
    let then = json!([
        {"args": {"command": "fly away"}, "when": "'You arrive' in result.output"},
        {"args": {"command": "look"}},
    ]);
    Reply::call("act", json!({"command": format!("go to {place}"), "then": then}))
}

#[test]
#[ignore = "installs ALFWorld, and needs alfworld/ under HARNESS_TUNER_DATA"]
fn alfworld_games_are_won_by_the_planner_and_graphs_follow_the_games_replies() {
    let server = Server::start(wanderer).unwrap();
    let more = "seed: {reuse: {mode: full}, stop: {max_calls: 1}}\nspace: {env.commands: {choices: [none]}}\nbudget:";
    let project = Project::from_configs("alfworld.yaml", &server)
        .edit("study.yaml", "{train: 48, validation: 48}", "{train: 1, validation: 1, test: 1}")
        .edit("study.yaml", "budget:", more)
        .edit("study.yaml", "path: data/alfworld", "path: .");
    let mut unpack = Command::new("tar");
    unpack.args(["xf", &real_data("alfworld/games.tar.xz")]).current_dir(project.path("."));
    assert!(unpack.status().unwrap().success());

    assert_graders_work(&project, 3);
    // The guard lets the second step run. Nothing happens, so the third does not.
    let result = project.json("eval");
    assert_eq!([&result["solved"], &result["reused_steps_per_task"]], [&json!(0), &json!(1.0)]);
    assert_tuned_to_a_verdict(&project, 1);
}
