//! The held-out test, and `test`, which runs it for a frozen run.

use anyhow::{Result, bail};
use harness_tuner_core::Digest;
use harness_tuner_core::input::Source;

use super::session::{Limits, Session};
use super::{Common, Named, freeze, inspect};
use crate::console::tell;
use crate::dispatch::Dispatcher;
use crate::load;
use crate::report::TestReport;
use crate::store::{Batch, Candidate, Phase, Store, TEST};
use crate::study::{Budget, Study};
use crate::suites::Split;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    limits: Limits,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let store = Store::open_existing(&common.runs_dir).await?;
    let run = store.find(&args.named.run).await?;
    freeze::read(&run).await?;
    if run.note::<TestReport>(TEST).await?.is_some() {
        tell("This run has had its one test. This is the result.");
        return inspect::conclude(&run, common).await;
    }
    let row = run.row().await?;
    let study =
        load::study(Source::new(&row.study_file, &row.study_text), &common.runs_dir).await?;
    let tasks = study.tasks(Split::Test)?;
    if !tasks
        .iter()
        .map(|task| (task.id.clone(), task.content.to_string()))
        .eq(run.tasks(Split::Test).await?)
    {
        bail!(
            "the test tasks have changed since run {} began\n  fix: restore them, or start a new run",
            run.id
        );
    }
    // The search may have used the study's whole budget, so this command gets it afresh.
    let (spent, fresh) = (run.spent().await?, study.budget(args.limits.budget)?);
    let budget = Budget {
        rollouts: args.limits.budget.rollouts.map(|cap| cap + spent.rollouts),
        tokens: fresh.tokens.map(|cap| cap.saturating_add(spent.charged.0)),
        usd: fresh.usd.map(|cap| cap + spent.charged.1),
        minutes: fresh.minutes.map(|cap| cap + row.seconds / 60.0),
    };
    let session = Session::continuing(&store, run, &study, &args.limits).await?;
    session.work(budget, 0, async |dispatcher| held_out(&study, dispatcher).await).await?;
    inspect::conclude(&session.run, common).await
}

/// Runs the seed and the frozen configuration on each test task, once.
pub(super) async fn held_out(study: &Study, dispatcher: &Dispatcher) -> Result<()> {
    let Dispatcher { run, progress, purse, .. } = dispatcher;
    let (frozen, findings) = freeze::read(run).await?;
    let hashes = [&findings.seed, &Digest::of(&frozen.config)];
    let mut arms = vec![Candidate::given(run.config(&findings.seed).await?, "the seed")];
    arms.extend((hashes[0] != hashes[1]).then(|| Candidate::given(frozen.config, "frozen")));
    let tasks = &study.splits.test;
    progress.stage("Test");
    progress.expect(arms.len() * tasks.len());
    purse.hold_back(0);
    let ids: Vec<_> = tasks.iter().map(|task| task.id.clone()).collect();
    let plan = || arms.into_iter().map(|arm| (arm, ids.clone())).collect();
    let tried = dispatcher.run_batch(Batch::only(Phase::Test), tasks, plan).await?;
    let report = TestReport::new(
        &tried,
        hashes,
        study.objective(),
        study.cost_unit(),
        &run.spent().await?,
        run.test_openings().await?,
        &study.subsets(),
    );
    run.set_note(TEST, &report).await
}
