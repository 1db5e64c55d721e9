//! Grading a task with no agent, to see that its grader tells right from wrong.

use harness_tuner_core::env::EnvError;
use harness_tuner_core::{Finish, Transcript, Turn};

use super::{Grade, Suite, Task, Trial};

async fn opened(suite: &dyn Suite, task: &Task) -> Result<(Box<dyn Trial>, Transcript), EnvError> {
    let mut trial = suite.trial(task, &Default::default()).await?;
    let transcript = Transcript::new(trial.open().await?);
    Ok((trial, transcript))
}

/// The grade for doing nothing.
pub async fn untouched(suite: &dyn Suite, task: &Task) -> Result<Grade, EnvError> {
    let (mut trial, transcript) = opened(suite, task).await?;
    trial.grade(&transcript).await
}

/// The grade of the task's reference, if it has one.
pub async fn reference(suite: &dyn Suite, task: &Task) -> Result<Option<Grade>, EnvError> {
    let (mut trial, mut transcript) = opened(suite, task).await?;
    let Some(reply) = trial.apply_reference().await? else { return Ok(None) };
    let finish = Some(Finish { reply, certificate: None });
    transcript.turns.push(Turn { finish, ..Turn::default() });
    trial.grade(&transcript).await.map(Some)
}
