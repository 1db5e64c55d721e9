//! Retries, replicas, reloads, and conversations side by side.

use std::sync::Arc;

use futures::future::join_all;
use harness_tuner_core::Price;
use harness_tuner_core::model::Message;
use harness_tuner_replay::{Reply, Server};
use serde_json::{Value, json};

use crate::agent::{Agent, result_of};
use crate::rig::{Rig, bash, policy, rule, write_then_report};

#[tokio::test]
async fn a_retry_and_a_replica_give_the_same_answer() {
    for mut agent in Agent::all() {
        let rig = Rig::new(rule(), write_then_report);
        agent.step(&rig.url).await;
        let first = agent.ask(&rig.url).await.unwrap();
        assert_eq!(agent.ask(&rig.url).await.unwrap(), first);
        assert_eq!(agent.step(&rig.replica(rule()).url).await, first);
        assert!(agent.run(&rig.replica(rule()).url).await.contains("[then ran: bash"));
    }
}

#[tokio::test]
async fn conversations_without_an_id_never_mix() {
    let rig = Rig::new(json!({"reuse": {"mode": "full"}}), |seen| {
        let plan = json!({"command": "write", "then": [{"args": {"command": seen.system[..2]}}]});
        seen.last_result().map_or(Reply::call("bash", plan), Reply::text)
    });
    let episode = async |number: usize| {
        let mut agent = Agent::chat();
        agent.request.system = number.to_string();
        agent.run(&rig.url).await;
        assert_eq!(agent.ran, ["write".to_owned(), number.to_string()]);
    };
    join_all((10..40).map(episode)).await;
}

#[tokio::test]
async fn each_conversation_has_its_own_limit() {
    let rig = Rig::new(json!({"stop": {"max_tokens": 100}}), |_| bash("look"));
    for _ in 0..5 {
        let mut agent = Agent::chat();
        agent.step(&rig.url).await;
        agent.step(&rig.url).await;
    }
    assert_eq!(rig.provider.totals().calls, 10);
}

/// How many calls a conversation gets when its requests go to `replicas` gateways in turn.
async fn calls_until_the_limit(config: &Value, replicas: usize) -> usize {
    let command = "cat notes.txt and look at each of the files that they name; ".repeat(10);
    let provider = Arc::new(Server::start(move |_| bash(&command)).unwrap());
    let price = Price { input: 1.0, cached_input: None, cache_write: None, output: 5.0 };
    let start = |_| {
        Rig::with(policy(config.clone()), provider.clone(), |options| options.price = Some(price))
    };
    let mut agent = Agent::chat();
    let rigs: Vec<_> = (0..replicas).map(start).collect();
    for rig in rigs.iter().cycle().take(20) {
        match agent.ask(&rig.url).await {
            Ok(reply) => agent.follow(&reply),
            Err(error) => {
                assert!(error.to_string().contains("has met the limit"), "{error}");
                break;
            }
        }
    }
    agent.ran.len()
}

#[tokio::test]
async fn limits_on_spending_hold_across_restarts_and_replicas() {
    let configs = [
        json!({"stop": {"max_tokens": 8000}}),
        json!({"stop": {"max_usd": 0.012}}),
        json!({"stop": {"max_tokens": 4000}, "context": {"keep_last": 2, "clip_chars": 100}}),
    ];
    for config in &configs {
        let alone = calls_until_the_limit(config, 1).await;
        assert!((5..12).contains(&alone), "{config}: {alone}");
        // With 20, each request meets a gateway that has just started.
        for replicas in [2, 20] {
            let shared = calls_until_the_limit(config, replicas).await;
            assert!(shared.abs_diff(alone) <= 1, "{config}: {shared} calls against {alone}");
        }
    }
}

#[tokio::test]
async fn a_reload_leaves_running_conversations_as_they_began() {
    let mut old = rule();
    old["prompt"] = json!({"system": "Old."});
    for mut running in Agent::all() {
        let rig = Rig::new(old.clone(), write_then_report);
        let mut later = running.clone();
        running.step(&rig.url).await;
        rig.gateway.reload(policy(json!({"prompt": {"system": "New."}})));
        later.run(&rig.url).await;
        assert_eq!((rig.last_sent().system.as_str(), later.ran.len()), ("New.", 1));
        running.run(&rig.url).await;
        assert_eq!((rig.last_sent().system.as_str(), running.ran.len()), ("Old.", 2));
    }
}

#[tokio::test]
async fn steps_of_a_configuration_that_is_gone_are_still_folded() {
    let rig = Rig::new(rule(), write_then_report);
    let mut agent = Agent::chat();
    agent.step(&rig.url).await;
    agent.step(&rig.url).await;
    assert!(agent.run(&rig.replica(json!({})).url).await.ends_with(&result_of("test")));
}

#[tokio::test]
async fn a_turn_of_ours_is_dropped_when_the_client_cuts_the_one_before() {
    let rig = Rig::new(rule(), write_then_report);
    let mut agent = Agent::chat();
    agent.step(&rig.url).await;
    agent.step(&rig.url).await;
    agent.request.messages.drain(1..3);
    assert!(matches!(agent.request.messages[1], Message::Assistant(_)));
    agent.step(&rig.url).await;
    assert_eq!(rig.last_sent().turns().count(), 0);
}
