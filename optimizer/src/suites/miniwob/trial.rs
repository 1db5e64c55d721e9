//! One episode on one page.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use chromiumoxide::Page;
use harness_tuner_core::env::{EnvError, Environment};
use harness_tuner_core::{Action, Opening, ToolResult, Transcript};
use serde::Deserialize;
use serde_json::json;

use super::actions;
use super::browser::Browser;
use super::view::{Node, Settings};
use crate::suites::{Grade, Trial};

#[derive(Default, Deserialize)]
struct State {
    task: String,
    nodes: Vec<Node>,
    /// At the start: what can be done with the page's controls, shown or not.
    #[serde(default)]
    actions: Vec<String>,
    done: bool,
    reward: Option<f64>,
}

pub(super) struct PageTrial {
    browser: Arc<Browser>,
    tab: Page,
    /// False while a command is under way or after one failed, when the tab is not worth keeping.
    is_sound: bool,
    seed: u64,
    settings: Settings,
    state: State,
}

impl PageTrial {
    pub(super) async fn load(
        browser: Arc<Browser>,
        file: &Path,
        seed: u64,
        settings: Settings,
    ) -> Result<Self, EnvError> {
        let address = url::Url::from_file_path(file)
            .map_err(|()| EnvError(format!("{} is not an absolute path", file.display())))?;
        let tab = browser.tab().await.map_err(EnvError::during("opening a tab"))?;
        let trial = Self { browser, tab, is_sound: false, seed, settings, state: State::default() };
        trial.tab.goto(address.as_str()).await.map_err(EnvError::during("loading the page"))?;
        Ok(trial)
    }

    async fn call(&mut self, call: String) -> Result<(), EnvError> {
        self.is_sound = false;
        let answer = self
            .tab
            .evaluate(format!("harness.{call}"))
            .await
            .map_err(EnvError::during("working the page"))?;
        self.state = answer.into_value().map_err(EnvError::during("reading the page"))?;
        self.is_sound = true;
        Ok(())
    }

    /// The script call that performs an action, or why there is none.
    fn script(&self, action: &Action) -> Result<String, String> {
        let wanted = action.args.get("element").filter(|element| !element.is_null());
        let mut named = self.state.nodes.iter().zip(self.settings.handles(&self.state.nodes));
        let (node, _) =
            named.find(|(_, handle)| Some(handle) == wanted).ok_or("there is no such element")?;
        let tool = action.tool.as_str();
        if !node.allows(tool) {
            return Err(format!("`{tool}` does not work on that element"));
        }
        let argument = match tool {
            "type" => action.text("text"),
            "select" => action.text("option"),
            "press" => action.text("key"),
            "scroll" => action.text("end"),
            _ => None,
        };
        if tool == "select" && !node.options.iter().any(|option| Some(option.as_str()) == argument)
        {
            return Err("that list has no such option".into());
        }
        Ok(format!("{tool}({}, {})", json!(node.number), json!(argument)))
    }
}

#[async_trait]
impl Environment for PageTrial {
    async fn open(&mut self) -> Result<Opening, EnvError> {
        self.call(format!("start({})", self.seed)).await?;
        let mut tools = self.settings.tools();
        tools.retain(|tool| actions::is_offered(tool, &self.state.actions));
        Ok(Opening {
            task: self.state.task.clone(),
            tools,
            observation: Some(self.settings.observe(&self.state.task, &self.state.nodes)),
            ends_itself: true,
            ..Opening::default()
        })
    }

    async fn act(&mut self, action: &Action) -> Result<ToolResult, EnvError> {
        let result = match self.script(action) {
            Ok(script) => self.call(script).await.map(|()| ToolResult::success(""))?,
            Err(problem) => ToolResult::failure(problem),
        };
        let done = self.state.done;
        Ok(ToolResult {
            done,
            observation: (!done)
                .then(|| self.settings.observe(&self.state.task, &self.state.nodes)),
            ..result
        })
    }
}

#[async_trait]
impl Trial for PageTrial {
    async fn grade(&mut self, _: &Transcript) -> Result<Grade, EnvError> {
        Ok(match (self.state.done, self.state.reward == Some(1.0)) {
            (true, true) => Grade::passed(true, ""),
            (true, false) => Grade::passed(false, "the page ended the task as done wrongly"),
            (false, _) => Grade::passed(false, "the task was not completed"),
        })
    }
}

impl Drop for PageTrial {
    fn drop(&mut self) {
        if self.is_sound {
            self.browser.give_back(self.tab.clone());
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(self.tab.clone().close());
        }
    }
}
