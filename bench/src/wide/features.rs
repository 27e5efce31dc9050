//! Each way of working, timed through the calls that users make.

use anyhow::ensure;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all};
use troupe::{AskEnding, Budget, Event, Export, RunStatus, Value, json};

use super::stage::{Stage, call, completed, fetching, starting, step, timed, unlimited};

pub(super) async fn asks(stage: Stage, count: usize) -> anyhow::Result<Value> {
    let start = starting("expert", 1);
    let lead = stage.agent("lead", move |request| match request.messages().len() {
        1 => start(request),
        _ if step(request) - 2 < count => call("ask", json!({ "to": "expert-1", "question": "And this?" })),
        _ => Vec::new(),
    });
    let (_runtime, team) = stage.team(unlimited(lead.starts([stage.agent("expert", fetching(0))]))).await?;
    let (outcome, by_member) = timed(count, team.run("Go.")).await?;
    ensure!(completed(outcome)?.members[1].usage.turns as usize == count + 1, "not every question was answered");
    let asked = async {
        for _ in 0..count {
            ensure!(team.ask("expert-1", "And this?", None).await??.status == Some(AskEnding::Answered), "no answer");
        }
        Ok(())
    };
    Ok(json!({ "us_per_member_ask": by_member, "us_per_operator_ask": timed(count, asked).await?.1 }))
}

pub(super) async fn approvals(stage: Stage, count: usize) -> anyhow::Result<Value> {
    let (_runtime, team) = stage.team(unlimited(stage.agent("lead", fetching(count)).approve(["fetch"]))).await?;
    let all = async {
        let mut outcome = team.run("Go.").await?;
        while outcome.status == RunStatus::Parked {
            team.approve(&outcome.pending[0].id).await??;
            outcome = team.outcome(None).await?;
        }
        completed(outcome)
    };
    Ok(json!({ "us_per_approval": timed(count, all).await?.1 }))
}

pub(super) async fn board(stage: Stage, tasks: usize) -> anyhow::Result<Value> {
    let lead = stage.agent("lead", move |request| match (step(request) / 3 + 1, step(request) % 3) {
        (id, _) if id > tasks => Vec::new(),
        (_, 0) => call("task_create", json!({ "subject": "Fix it.", "description": "Soon." })),
        (id, 1) => call("task_claim", json!({ "id": id })),
        (id, _) => call("task_update", json!({ "id": id, "status": "done" })),
    });
    let (_runtime, team) = stage.team(unlimited(lead).board()).await?;
    let (outcome, each) = timed(tasks, team.run("Go.")).await?;
    completed(outcome).map(|_| json!({ "us_per_task": each }))
}

pub(super) async fn deep(stage: Stage, depth: usize) -> anyhow::Result<Value> {
    const TURNS: usize = 2000;
    let (bottom, budget) = (format!("level-{depth}"), Budget::new().turns(u64::MAX).tokens(u64::MAX).usd(1e6));
    let level = stage.agent("level", move |request| match step(request) {
        _ if request.member() == bottom => fetching(TURNS)(request),
        0 => call("start", json!({ "agent": "level", "task": "Go deeper." })),
        _ => Vec::new(),
    });
    let (_runtime, team) = stage.team(stage.fan_of(1, level.starts(["level"]).budget(budget))).await?;
    let (outcome, micros) = timed(1, team.run("Go.")).await?;
    Ok(json!({ "us_per_turn": micros / completed(outcome)?.usage.turns as f64 }))
}

pub(super) async fn followers(stage: Stage, turns: usize) -> anyhow::Result<Value> {
    let (_runtime, team) = stage.team(stage.fan(0, turns)).await?;
    let followed = async {
        team.submit("Go.").await??;
        let follow = |_| {
            let mut feed = team.follow(None).boxed();
            tokio::spawn(async move {
                let mut count = 0;
                while let Some(item) = feed.try_next().await? {
                    count += 1;
                    ensure!(item.cursor.offset == count, "a gap or a repeat at {}", item.cursor);
                    if matches!(item.event, Event::RunEnded { .. }) {
                        break;
                    }
                }
                Ok(())
            })
        };
        try_join_all((0..100).map(follow)).await?.into_iter().collect::<anyhow::Result<()>>()
    };
    Ok(json!({ "us_per_turn": timed(turns, followed).await?.1 }))
}

pub(super) async fn history(stage: Stage, members: usize) -> anyhow::Result<Value> {
    let (runtime, team) = stage.team(stage.fan(members, 3)).await?;
    completed(team.run("Go.").await?)?;
    let events = team.events(None).count().await;
    let (_, fork) = timed(events, team.fork("fork", None)).await?;
    let (bytes, export) = timed(events, team.export().try_concat()).await?;
    let (_, import) = timed(events, async { runtime.import("copy", Export::read(&bytes[..])?).await }).await?;
    let (replayed, replay) = timed(events, team.replay(stage.fan(members, 3))).await?;
    ensure!(replayed.difference.is_none(), "the replay differs: {:?}", replayed.difference);
    Ok(
        json!({ "events": events, "fork_us_per_event": fork, "export_us_per_event": export, "import_us_per_event": import, "replay_us_per_event": replay }),
    )
}
