//! Whether each task's grader fails it untouched, and passes its reference.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use harness_tuner_core::text::clip;

use super::Checkup;
use crate::console::Progress;
use crate::console::wording::counted;
use crate::suites::{Suite, probe};

impl Checkup {
    pub(super) async fn check_graders(&mut self, suite: &dyn Suite) -> Result<()> {
        let progress = Progress::new(suite.tasks().len());
        progress.stage("Graders");
        let cores = std::thread::available_parallelism().map_or(2, |cores| cores.get());
        let checks = stream::iter(suite.tasks()).map(async |task| {
            let named = || format!("task `{}`", task.id);
            let untouched = probe::untouched(suite, task).await.with_context(named)?;
            let reference = probe::reference(suite, task).await.with_context(named)?;
            progress.skip(1);
            anyhow::Ok((&task.id, untouched, reference))
        });
        let checked: Vec<_> = checks.buffered(cores + 1).try_collect().await?;
        progress.finish();
        for (id, untouched, reference) in checked {
            if untouched.is_solved() {
                self.problems
                    .push(format!("task `{id}` passes untouched, so its grader checks nothing"));
                self.passed_untouched.push(id.clone());
            }
            self.references += usize::from(reference.is_some());
            match reference {
                Some(grade) if grade.is_solved() => self.references_passed += 1,
                Some(grade) => {
                    let why = clip(&grade.feedback, 300);
                    self.problems.push(format!("the reference of task `{id}` fails: {why}"));
                    self.references_failed.push(id.clone());
                }
                None => {}
            }
        }
        self.notes.push(format!(
            "Graders: the environment starts, {} of {} pass, and {} pass untouched.",
            self.references_passed,
            counted(self.references, "reference"),
            self.passed_untouched.len()
        ));
        Ok(())
    }
}
