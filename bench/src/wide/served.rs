//! Teams that are driven and followed over HTTP. The clients are in this process, and share its cores and its memory.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio::sync::watch;
use troupe::{Answer, AskEnding, Capacity, Message, Runtime, TeamView, Value, json, testing::Clock};

use super::{
    site::Site,
    stage::{Stage, call, completed, fetching, starting, step, unlimited},
};
use crate::measure::{memory, percentile_ms};

/// One follower in this many keeps hanging up, after every `STAY` items.
const RESTLESS: usize = 10;
const STAY: u64 = 7;
const ROUNDS: usize = 100;

/// No model answers until every team is running and every follower is connected.
///
/// An item's delay runs from its `at`, in whole milliseconds. That is set before the commit, so the sync is in it.
pub(super) async fn followed(
    stage: Stage,
    teams: usize,
    followers_each: usize,
    steps: usize,
    model_time: Duration,
) -> anyhow::Result<Value> {
    let (gate, opened) = watch::channel(false);
    let lead = stage.waiting_agent("lead", move |request| {
        let mut opened = opened.clone();
        async move {
            let _ = opened.wait_for(|open| *open).await;
            if !model_time.is_zero() {
                tokio::time::sleep(model_time.mul_f64(0.5 + fastrand::f64())).await;
            }
            fetching(steps)(&request)
        }
    });
    let (clock, capacity) = (Clock::default(), Capacity::new().model_calls(teams).loaded_teams(teams));
    let runtime = stage.open(Runtime::builder().lead(unlimited(lead)).capacity(capacity).clock(&clock)).await?;
    // The server may see a follower come back before it sees it leave.
    let site = &Site::serve(&runtime, 4 * teams * followers_each)?;
    let names = Vec::from_iter((0..teams).map(|number| format!("team-{number}")));

    let begin = async |team| {
        site.post(&format!("{team}/runs"), json!({ "prompt": "Go." })).await?;
        // The team closes once its run is over, which is what ends its streams.
        site.post(&format!("{team}/close"), json!({})).await
    };
    stream::iter(&names).map(begin).buffer_unordered(64).try_collect::<Vec<_>>().await?;
    let followed = Vec::from_iter(names.iter().cycle().take(teams * followers_each));
    let streams = try_join_all(followed.iter().map(|team| site.events(team, None))).await?;

    let (began, began_at) = (Instant::now(), clock.now());
    let followers = followed.iter().zip(streams).enumerate().map(|(number, (&team, stream))| {
        let (site, team, clock) = (site.clone(), team.clone(), clock.clone());
        let stay = if number % RESTLESS == 0 { STAY } else { u64::MAX };
        tokio::spawn(async move { site.follow((&team, stream), stay, (&clock, began_at)).await })
    });
    let followers = try_join_all(followers);
    gate.send_replace(true);
    let read = followers.await?;
    let (seconds, peak) = (began.elapsed().as_secs_f64(), memory("VmHWM")?);

    let (mut delays, mut items) = (Vec::new(), 0);
    for (team, read) in followed.into_iter().zip(read) {
        let ((last, own), team) = (read?, runtime.existing(team));
        let end = team.cursor().await?;
        ensure!(last == Some(end), "a follower of {} stopped at {last:?}, before {end}", team.name());
        completed(team.view().await?)?;
        delays.extend(own);
        items += end.offset;
    }
    let turns = stage.turns.load(Relaxed);
    ensure!(turns as usize == teams * (steps + 1), "there were {turns} turns");
    runtime.shutdown().await;
    Ok(json!({
        "turns_per_second": turns as f64 / seconds,
        "items_per_second": items as f64 / seconds,
        "median_delay_ms": percentile_ms(&mut delays, 50),
        "p99_delay_ms": percentile_ms(&mut delays, 99),
        "peak_mb_with_clients": peak as f64 / 1e6,
    }))
}

/// The median round trip of each call. The team is at rest before each, so a write includes taking it up.
pub(super) async fn calls(stage: Stage, members: usize) -> anyhow::Result<Value> {
    let start = starting("worker", members);
    let lead = stage.agent("lead", move |request| match request.messages().last() {
        _ if step(request) == 0 => start(request),
        Some(Message::User(text)) if text.ends_with("Fetch.") => call("fetch", json!({})),
        _ => Vec::new(),
    });
    let lead = unlimited(lead.approve(["fetch"]).starts([stage.agent("worker", fetching(0))]));
    let runtime = stage.open(Runtime::builder().lead(lead)).await?;
    let site = Site::serve(&runtime, 16)?;
    let rested = async || anyhow::Ok(serde_json::from_slice::<TeamView>(&site.get("t/outcome").await?)?);
    site.post("t/runs", json!({ "prompt": "Go." })).await?;
    ensure!(completed(rested().await?)?.members.len() == members + 1, "not every member started");

    let [mut runs, mut views, mut approvals, mut asks] = [const { Vec::new() }; 4];
    for round in 0..ROUNDS {
        timed(&mut runs, site.post("t/runs", json!({ "prompt": "Fetch." }))).await?;
        let pending = rested().await?.pending.pop().context("the run did not park")?;
        timed(&mut views, site.get("t")).await?;
        let path = format!("t/approvals/{}", pending.id);
        timed(&mut approvals, site.post(&path, json!({ "decision": "approve" }))).await?;
        completed(rested().await?)?;
        let path = format!("t/members/worker-{}/asks", round % members + 1);
        let answer = timed(&mut asks, site.post(&path, json!({ "question": "And this?" }))).await?;
        ensure!(serde_json::from_slice::<Answer>(&answer)?.status == Some(AskEnding::Answered), "no answer");
        completed(rested().await?)?;
    }
    runtime.shutdown().await;
    let [run, view, approval, ask] = [runs, views, approvals, asks].map(|mut times| percentile_ms(&mut times, 50));
    Ok(json!({ "run_ms": run, "view_ms": view, "ask_ms": ask, "approval_ms": approval }))
}

async fn timed<T>(times: &mut Vec<Duration>, work: impl Future<Output = T>) -> T {
    let (began, done) = (Instant::now(), work.await);
    times.push(began.elapsed());
    done
}
