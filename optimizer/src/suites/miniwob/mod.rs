//! MiniWoB++: small web tasks, in a real browser. Nothing here knows one family from another.

mod actions;
pub mod browser;
mod trial;
mod view;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::env::EnvError;
use harness_tuner_core::input::Invalid;
use harness_tuner_core::{Digest, Tool, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::{Setting, Suite, Task, Trial, wheel};
use crate::suites::Shares;
use browser::Browser;
use trial::PageTrial;
use view::Settings;

const VERSION: &str = "1.1.0";
const SHA256: &str = "297006e84219d56ad037e843527ed773a4a82509dc43b6031ec4a3ad3e3e61d9";

pub struct MiniWob {
    folder: PathBuf,
    tasks: Vec<Arc<Task>>,
    browser: Mutex<Option<Arc<Browser>>>,
}

#[derive(Deserialize)]
struct PageId {
    family: String,
    seed: u64,
}

/// What is dealt into training, validation and test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SplitBy {
    /// Each family has pages in every split.
    #[default]
    Page,
    /// Each family is in one split, so the test is on kinds of page that the search never saw.
    Family,
}

impl MiniWob {
    /// The folder of pages, fetched on first use.
    pub async fn pages() -> Result<PathBuf, EnvError> {
        Ok(wheel::unpacked("miniwob", VERSION, SHA256).await?.join("miniwob/html/miniwob"))
    }

    /// One task for each family and seed. With no `families`, all are taken.
    pub fn new(
        folder: PathBuf,
        families: &[String],
        seeds: Range<u64>,
        shares: Shares,
        split_by: SplitBy,
    ) -> Result<Self, Invalid> {
        let files = folder.read_dir().into_iter().flatten().flatten();
        let mut known: Vec<_> = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".html")?.to_owned()))
            .collect();
        if let Some((position, name)) =
            families.iter().enumerate().find(|(_, name)| !known.contains(name))
        {
            let fix = match text::nearest(name, known.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("use the name of a page in {}", folder.display()),
            };
            return Err(Invalid::new(
                &format!("families.{position}"),
                format!("there is no family `{name}`"),
                fix,
            ));
        }
        known.retain(|name| families.is_empty() || families.contains(name));
        let mut tasks = Vec::new();
        for (family, of_family) in known.iter().zip(shares.dealt(&known)) {
            let pages: Vec<_> = seeds.clone().map(|seed| task(family, seed)).collect();
            let ids: Vec<_> = pages.iter().map(|page| page.id.clone()).collect();
            for (page, of_page) in pages.into_iter().zip(shares.dealt(&ids)) {
                tasks.push(Arc::new(match split_by {
                    SplitBy::Page => Task { split: Some(of_page), ..page },
                    SplitBy::Family => {
                        Task { split: Some(of_family), group: Some(family.clone()), ..page }
                    }
                }));
            }
        }
        Ok(Self { tasks, folder, browser: Mutex::default() })
    }

    /// The running browser, or a new one if it crashed.
    async fn browser(&self) -> Result<Arc<Browser>, EnvError> {
        let mut running = self.browser.lock().await;
        match running.clone().filter(|browser| browser.is_alive()) {
            Some(browser) => Ok(browser),
            None => Ok(Arc::clone(running.insert(Arc::new(Browser::start().await?)))),
        }
    }
}

fn task(family: &str, seed: u64) -> Task {
    let id = format!("{family}/{seed}");
    let record = json!({"id": id, "family": family, "seed": seed});
    Task {
        content: Digest::of(&(VERSION, &id)),
        id,
        group: None,
        split: None,
        record,
        secrets: Vec::new(),
    }
}

#[async_trait]
impl Suite for MiniWob {
    fn tasks(&self) -> &[Arc<Task>] {
        &self.tasks
    }

    async fn prepare(&self) -> Result<Vec<Tool>, EnvError> {
        self.browser().await?;
        Ok(Settings::default().tools())
    }

    fn settings(&self) -> Vec<Setting> {
        Settings::choices()
    }

    fn fails_if_cut_short(&self, _: &Task) -> bool {
        true
    }

    async fn trial(
        &self,
        task: &Task,
        settings: &Map<String, Value>,
    ) -> Result<Box<dyn Trial>, EnvError> {
        let PageId { family, seed } =
            PageId::deserialize(&task.record).map_err(EnvError::during("reading the task"))?;
        let settings =
            Settings::deserialize(settings).map_err(EnvError::during("reading `env`"))?;
        let file = self.folder.join(format!("{family}.html"));
        Ok(Box::new(PageTrial::load(self.browser().await?, &file, seed, settings).await?))
    }
}
