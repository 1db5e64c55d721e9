//! `serve` as a process, and the settings that `export --format` writes.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use harness_tuner::clients::Program;
use harness_tuner_core::{Frozen, TunedWith};
use harness_tuner_replay::{Reply, Server};
use serde_json::json;

use crate::project::Project;

struct Serving {
    process: Child,
    address: String,
    said: Lines<BufReader<ChildStderr>>,
}

impl Serving {
    fn start(project: &Project, provider: &Server) -> Self {
        let line = format!(
            "serve --config config.yaml --listen 127.0.0.1:0 --upstream {}",
            provider.url()
        );
        let mut process =
            project.command(&line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let mut said = BufReader::new(process.stderr.take().unwrap()).lines();
        said.next();
        Self { process, address: url.split('/').nth(2).unwrap().into(), said }
    }

    /// Returns what the gateway says to the signal.
    fn signal(&mut self, name: &str) -> String {
        let kill = format!("kill -{name} {}", self.process.id());
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        self.said.next().unwrap().unwrap()
    }

    fn send(&self) -> TcpStream {
        let body = json!({"messages": [{"role": "user", "content": "Go"}], "tools": [{"function": {"name": "a"}}]}).to_string();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = "POST /v1/chat/completions HTTP/1.0\r\ncontent-type: application/json";
        write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn reply(mut stream: TcpStream) -> String {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_hang_up_signal_reloads_and_a_bad_file_changes_nothing() {
    let provider = Server::start(|seen| Reply::text(&seen.system)).unwrap();
    let project = Project::new().with("config.yaml", "prompt: {system: First}");
    let mut serving = Serving::start(&project, &provider);
    assert!(reply(serving.send()).contains("First"));
    let project = project.with("config.yaml", "prompt: {system: Second}");
    assert!(serving.signal("HUP").starts_with("New conversations get configuration"));
    let project = project.with("config.yaml", "prompt: {sistem: Third}");
    assert!(serving.signal("HUP").starts_with("The configuration stays as it was"));
    assert!(reply(serving.send()).contains("Second"));
    assert_eq!(project.read("runs/gateway.jsonl").lines().count(), 2);
}

#[test]
fn a_request_under_way_outlives_the_signal_to_stop() {
    let provider =
        Server::start(|_| Reply::text("Late").after(Duration::from_millis(500))).unwrap();
    let project = Project::new().with("config.yaml", "{}");
    let mut serving = Serving::start(&project, &provider);
    let pending = serving.send();
    while provider.requests().is_empty() {
        std::thread::sleep(Duration::from_millis(5));
    }
    serving.signal("TERM");
    assert!(reply(pending).contains("Late"));
    assert!(serving.process.wait().unwrap().success());
}

#[test]
fn bad_input_is_refused_before_it_listens() {
    let frozen = Frozen::new(json!({"stop": {"max_calls": 3}}), TunedWith::default(), json!({}));
    let project = Project::new()
        .with("edited.yaml", &frozen.to_yaml().unwrap().replace("max_calls: 3", "max_calls: 4"))
        .with("lines.yaml", "tools: {format: lines}");
    for (options, expected) in [
        ("--config edited.yaml", "the file was changed after it was frozen"),
        ("--config lines.yaml", "keeps its own tool calls"),
        ("--config lines.yaml --holdback 10", "give 0% to 100%"),
    ] {
        let failure = project.fails(&format!("serve --upstream http://127.0.0.1:1/v1 {options}"));
        assert_eq!(
            (failure.code, failure.message.contains(expected)),
            (2, true),
            "{}",
            failure.message
        );
    }
}

#[test]
fn an_agents_own_settings_come_with_what_they_cannot_express() {
    let config = json!({
        "prompt": {"system": "Be \"brief\"."}, "tools": {"offered": ["bash", "exec_command"]},
        "reuse": {"mode": "full"}, "stop": {"max_calls": 8}, "sampling": {"reasoning_effort": "low"},
    });
    let config = serde_json::from_value(config).unwrap();
    let shown = [
        (Program::Codex, ["exec_command", "web_search"]),
        (Program::Dsh, ["bash", "exit_plan_mode"]),
        (Program::MiniSweAgent, ["bash", "bash"]),
    ]
    .map(|(program, tools)| {
        let settings = program.settings(&config, "my-model", &tools.map(String::from));
        format!("{}Not expressed: {}\n", settings.text, settings.unexpressed.join(", "))
    });
    insta::assert_snapshot!(shown.join("\n"));
}
