//! One life of a process that runs teams on a store, and tells its parent all that it does and is shown.

use std::{path::PathBuf, pin::pin};

use futures_util::{FutureExt, TryStreamExt, future::join_all};
use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use super::{child, ledger::Note};
use crate::harness::*;

/// How many new teams run at once.
const LANES: u64 = 3;

/// What one process is to do. It always finishes the runs that it finds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Life {
    pub(super) store: PathBuf,
    /// Names its new teams, and sizes their prompts.
    pub(super) seed: u64,
    /// Whether it also starts new teams, for as long as it can.
    pub(super) endless: bool,
    /// The most data that a prompt carries.
    pub(super) data_bytes: usize,
    /// No file may grow past this.
    pub(super) file_bytes: Option<u64>,
}

fn noting(tool: &'static str, repeatable: bool) -> Tool {
    let noting = Tool::with_schema(tool, "Has an effect.", json!({ "type": "object" }), move |context, _| async move {
        Note::Effect { team: context.team().into(), key: context.idempotency_key(), repeatable }.tell();
        Ok("Done.".to_owned())
    });
    if repeatable { noting.repeatable() } else { noting }
}

/// It starts two workers, and an operator may start the others.
pub(crate) fn lead(others: impl IntoIterator<Item = Agent>) -> Agent {
    let worker = script![together([use_tool("read"), use_tool("write")]), use_tool("deploy"), say("Worked.")];
    let tools = [noting("read", true), noting("write", false), noting("deploy", false).needs_approval()];
    let lead = script![together([start("worker"), start("worker"), wait(&["worker-1", "worker-2"])]), end()];
    Agent::new("lead", &lead).starts([Agent::new("worker", &worker).tools(tools)].into_iter().chain(others))
}

/// Follows a team to the end of its run, and approves whatever it asks.
async fn attend(team: Team) -> Result<(), Error> {
    let mut feed = pin!(team.follow(None));
    while let Some(item) = feed.try_next().await? {
        Note::shown(team.name(), &item).tell();
        match item.event {
            // It is refused if an earlier life has approved it.
            Event::ApprovalAsked { id, .. } if team.approve(&id).await?.is_ok() => {
                Note::Approved { team: team.name().into(), id }.tell();
            }
            Event::RunEnded { .. } => break,
            _ => {}
        }
    }
    Ok(())
}

async fn start_teams(runtime: &Runtime, life: &Life, lane: u64) -> Result<(), Error> {
    let mut random = fastrand::Rng::with_seed(life.seed * LANES + lane);
    for number in (0..).take_while(|_| life.endless) {
        let team = runtime.team("lead", &format!("{}-{lane}-{number}", life.seed)).await?;
        let data = "x".repeat(life.data_bytes >> random.u32(0..8));
        team.submit(Prompt::new("Go.").data(data.into()).budget(Budget::new().turns(1000))).await??;
        Note::Accepted { team: team.name().into() }.tell();
        attend(team).await?;
    }
    Ok(())
}

async fn live(life: &Life) -> Result<(), Error> {
    let builder = Runtime::builder().lead(lead([]));
    Note::Opening.tell();
    let runtime = builder.open(&life.store).await?;
    Note::Opened.tell();
    runtime.resume_all().await?;
    let teams = runtime.list(None, usize::MAX).await?;
    let unfinished = teams.iter().filter(|team| team.status != RunStatus::Completed);
    let old = unfinished.map(|team| attend(runtime.existing(&team.team)).boxed_local());
    let new = (0..LANES).map(|lane| start_teams(&runtime, life, lane).boxed_local());
    // After a failure too, every caller must get an answer and every team must come to rest.
    let ended = join_all(old.chain(new)).await;
    quiet(&runtime).await;
    runtime.shutdown().await;
    ended.into_iter().collect()
}

#[apply(scenario!)]
#[ignore = "other tests run it as their child"]
async fn process() {
    let Some(life) = child::orders::<Life>() else { return };
    // With a handler for this signal, a write past the limit fails and the process lives.
    let _handler = signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).unwrap();
    if life.file_bytes.is_some() {
        setrlimit(Resource::Fsize, Rlimit { current: life.file_bytes, maximum: life.file_bytes }).unwrap();
    }
    Note::Ended { error: live(&life).await.err().map(|error| error.to_string()) }.tell();
}
