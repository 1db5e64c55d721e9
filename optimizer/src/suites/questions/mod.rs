//! Questions with a short answer: AIME, SearchQA and LiveMath.

mod answer;
mod read;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::env::{EnvError, Environment, Shell, Workspace};
use harness_tuner_core::{Action, Digest, Observation, Opening, Tool, ToolResult, Transcript};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::read::Question;
use super::workbench::{Bench, unknown_task};
use super::{Grade, Selection, Setting, Suite, Task, Trial, Workbench};

const DOCUMENTS: &str = "documents";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuestionSet {
    Aime,
    SearchQa,
    LiveMath,
}

/// A study's `suite.options`.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Give the agent a sandboxed shell to calculate in.
    shell: bool,
    /// SearchQA: score by F1, and not by exact match.
    f1: bool,
    /// LiveMath: leave out the items whose right choice can be told from its wording.
    drop_shortcuts: bool,
}

pub struct Questions {
    set: QuestionSet,
    tasks: Vec<Arc<Task>>,
    questions: HashMap<String, Arc<Question>>,
    bench: Option<Bench>,
}

impl Questions {
    /// `path` is a file of the set's published format, or a folder of them.
    pub fn load(
        set: QuestionSet,
        path: &Path,
        options: Options,
        selection: &Selection,
        mut workbench: Workbench,
    ) -> anyhow::Result<Self> {
        let (mut tasks, mut questions) = (Vec::new(), HashMap::new());
        for question in read::all(set, path, options)? {
            tasks.push(Task {
                id: question.id.clone(),
                group: None,
                split: question.split,
                content: Digest::of(&(&question, options.shell)),
                record: json!({"id": question.id, "prompt": question.prompt}),
                secrets: question.secrets.clone(),
            });
            questions.insert(question.id.clone(), Arc::new(question));
        }
        workbench.hidden.push(std::path::absolute(path)?);
        let bench = options.shell.then(|| Bench::new(workbench));
        Ok(Self { set, tasks: selection.apply(tasks), questions, bench })
    }
}

#[async_trait]
impl Suite for Questions {
    fn tasks(&self) -> &[Arc<Task>] {
        &self.tasks
    }

    async fn prepare(&self) -> Result<Vec<Tool>, EnvError> {
        match &self.bench {
            Some(bench) => bench.tools().await,
            None => Ok(Vec::new()),
        }
    }

    fn settings(&self) -> Vec<Setting> {
        let counts = vec![json!("all"), json!(20), json!(10), json!(5)];
        (self.set == QuestionSet::SearchQa)
            .then(|| (DOCUMENTS.into(), counts))
            .into_iter()
            .collect()
    }

    fn subset(&self, task: &Task) -> Option<String> {
        self.questions.get(&task.id)?.subset.map(String::from)
    }

    fn fails_if_cut_short(&self, _: &Task) -> bool {
        true
    }

    async fn trial(
        &self,
        task: &Task,
        settings: &Map<String, Value>,
    ) -> Result<Box<dyn Trial>, EnvError> {
        let question = self.questions.get(&task.id).ok_or_else(|| unknown_task(&task.id))?;
        let shell = match &self.bench {
            Some(bench) => {
                let sandbox = bench.sandbox().await?.clone();
                Some(Shell::new(sandbox, Workspace::empty()?, &question.prompt))
            }
            None => None,
        };
        let documents = settings.get(DOCUMENTS).and_then(Value::as_u64);
        let documents = documents.map_or(usize::MAX, |count| count as usize);
        Ok(Box::new(Asking { question: Arc::clone(question), documents, shell }))
    }
}

struct Asking {
    question: Arc<Question>,
    /// How many of the question's documents to show.
    documents: usize,
    shell: Option<Shell>,
}

#[async_trait]
impl Environment for Asking {
    async fn open(&mut self) -> Result<Opening, EnvError> {
        let Question { prompt, documents, .. } = self.question.as_ref();
        let text = documents[..documents.len().min(self.documents)].join("\n");
        Ok(Opening {
            task: prompt.clone(),
            tools: self.shell.iter().map(|_| Shell::tool()).collect(),
            observation: (!text.is_empty()).then(|| Observation { text, ..Observation::default() }),
            ..Opening::default()
        })
    }

    async fn act(&mut self, action: &Action) -> Result<ToolResult, EnvError> {
        match &mut self.shell {
            Some(shell) => shell.act(action).await,
            None => Ok(ToolResult::failure("there are no tools")),
        }
    }
}

#[async_trait]
impl Trial for Asking {
    async fn grade(&mut self, transcript: &Transcript) -> Result<Grade, EnvError> {
        Ok(match transcript.final_reply() {
            Some(reply) => self.question.answer.grade(reply),
            None => Grade::passed(false, "there was no final reply"),
        })
    }

    fn shell(&self) -> Option<&Shell> {
        self.shell.as_ref()
    }

    async fn apply_reference(&mut self) -> Result<Option<String>, EnvError> {
        Ok(Some(self.question.answer.reference()))
    }
}
