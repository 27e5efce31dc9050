//! How cost grows with the conversation, the team and the store.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use troupe::{Capacity, RunStatus, Runtime, Value, json, testing};

use super::stage::{Stage, completed, fetching, timed, unlimited};
use crate::measure;

/// Runs the teams with these numbers, 200 at a time, each of which must come to `status`.
pub(super) async fn run_all(runtime: &Runtime, numbers: Range<usize>, status: RunStatus) -> anyhow::Result<()> {
    let run = |number| {
        let runtime = runtime.clone();
        tokio::spawn(async move {
            let outcome = runtime.team("lead", &format!("team-{number}")).await?.run("Go.").await?;
            ensure!(outcome.status == status, "the run is {}: {:?}", outcome.status, outcome.error);
            Ok(())
        })
    };
    stream::iter(numbers).map(run).buffer_unordered(200).map(|joined| joined?).try_collect().await
}

/// Times `teams` fans, after `earlier` more have filled the store.
pub(super) async fn turns(
    stage: Stage,
    earlier: usize,
    teams: usize,
    width: usize,
    steps: usize,
) -> anyhow::Result<Value> {
    let (runtime, _) = stage.team(stage.fan(width, steps)).await?;
    run_all(&runtime, 0..earlier, RunStatus::Completed).await?;
    stage.turns.store(0, Relaxed);
    let ((), micros) = timed(1, run_all(&runtime, earlier..earlier + teams, RunStatus::Completed)).await?;
    runtime.shutdown().await;
    let disk = measure::store_bytes(stage.dir.as_deref())?;
    let (turns, content) = (stage.turns.load(Relaxed) as f64, stage.content.load(Relaxed) as f64);
    Ok(
        json!({ "us_per_turn": micros / turns, "content_mb": content / 1e6, "disk_per_byte": disk.map(|disk| disk as f64 / content) }),
    )
}

pub(super) async fn runs(stage: Stage, runs: usize) -> anyhow::Result<Value> {
    let (_runtime, team) = stage.team(stage.fan(0, 0)).await?;
    let all = async {
        for _ in 0..runs {
            completed(team.run(stage.text()).await?)?;
        }
        anyhow::Ok(())
    };
    Ok(json!({ "us_per_run": timed(runs, all).await?.1 }))
}

pub(super) async fn idle(stage: Stage, teams: usize) -> anyhow::Result<Value> {
    ensure!(stage.dir.is_some(), "a store in memory holds its teams in memory, so this needs --store");
    let lead = || unlimited(stage.agent("lead", fetching(1)).approve(["fetch"]));
    let (runtime, _) = stage.team(lead()).await?;
    run_all(&runtime, 0..teams, RunStatus::Parked).await?;
    runtime.shutdown().await;

    let ((runtime, _), first) = timed(1000, stage.team(lead())).await?;
    runtime.shutdown().await;
    let ((runtime, _), later) = timed(1000, stage.team(lead())).await?;
    let (page, list) = timed(1000, runtime.list(Some(&format!("team-{}", teams / 3)), 100)).await?;
    ensure!(!page.is_empty() && page.iter().all(|team| team.pending == 1), "the page is wrong");
    // The store's cache fills again first. The allocator moves by megabytes, so many more teams must follow to show a slope.
    run_all(&runtime, teams..2 * teams, RunStatus::Parked).await?;
    let before = measure::memory("VmRSS")?;
    run_all(&runtime, 2 * teams..5 * teams, RunStatus::Parked).await?;
    testing::quiet(&runtime).await;
    let added = measure::memory("VmRSS")?.saturating_sub(before) as f64 / (3 * teams) as f64;
    Ok(json!({ "bytes_per_team": added, "first_open_ms": first, "later_open_ms": later, "list_ms": list }))
}

pub(super) async fn recover(stage: Stage, members: usize) -> anyhow::Result<Value> {
    let calls = Arc::new(AtomicUsize::new(0));
    let builder = || {
        let (calls, first) = (calls.clone(), fetching(1));
        let worker = stage.waiting_agent("worker", move |request| {
            let (calls, first) = (calls.clone(), first(&request));
            async move {
                if first.is_empty() {
                    calls.fetch_add(1, Relaxed);
                    std::future::pending::<()>().await;
                }
                first
            }
        });
        Runtime::builder().lead(stage.fan_of(members, worker)).capacity(Capacity::new().model_calls(members + 1))
    };
    let until = async |count| {
        while calls.load(Relaxed) < count {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    let runtime = stage.open(builder()).await?;
    runtime.team("lead", "team").await?.submit("Go.").await??;
    until(members).await;
    testing::kill_process(&runtime).await;

    let (runtime, open) = timed(1000, stage.open(builder())).await?;
    let resumed = async {
        runtime.resume_all().await?;
        until(2 * members).await;
        anyhow::Ok(())
    };
    Ok(json!({ "open_ms": open, "until_all_are_working_ms": timed(1000, resumed).await?.1 }))
}

pub(super) async fn log(stage: Stage, events: usize) -> anyhow::Result<Value> {
    // A step is four events.
    let (_runtime, team) = stage.team(stage.fan((events / 1000).max(1), 250)).await?;
    completed(team.run("Go.").await?)?;
    let (log, millis) = timed(1000, team.log("worker-1")).await?;
    let last = team.log("lead").await?.pop().context("the lead has no log")?;
    Ok(json!({ "events": last.cursor.offset, "events_read": log.len(), "read_ms": millis }))
}
