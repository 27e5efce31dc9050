//! Workloads that only Troupe runs: every feature, on text that nothing has been tuned to.

mod features;
mod latency;
mod scale;
mod served;
mod site;
mod stage;
pub(crate) mod workers;

use std::{path::Path, time::Duration};

use serde::Serialize;
use troupe::{Value, json};

use self::stage::Stage;

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wide {
    /// One conversation of SIZE turns.
    Conversation,
    /// One team of SIZE members.
    Team,
    /// 200 teams, on a store that already holds SIZE.
    Store,
    /// SIZE runs of one team, which is unloaded between them.
    Runs,
    /// SIZE teams at once on a model that takes a second: what the runtime adds to a turn.
    Latency,
    /// 100 such teams beside one of SIZE members, under the default caps.
    Crowd,
    /// SIZE parked teams: their memory, then opening and listing their store.
    Idle,
    /// Taking up a team of SIZE members after the death of its process.
    Recover,
    /// Reading one member's log out of a team with about SIZE events.
    Log,
    /// SIZE questions from one member to another, and as many from the operator.
    Asks,
    /// SIZE approvals, one after another.
    Approvals,
    /// SIZE tasks, each created, claimed and done.
    Board,
    /// 2,000 turns under SIZE levels of budgets.
    Deep,
    /// SIZE turns with 100 followers.
    Followers,
    /// Fork, export, import and replay of a team with SIZE members.
    History,
    /// SIZE teams of 21 turns, started over HTTP, each with a follower of its server-sent events.
    Served,
    /// The same with 6 turns each, on a model that takes about a second.
    Paced,
    /// SIZE such followers of one team of 51 turns, on a model that takes about 100 ms.
    Audience,
    /// Round trips over HTTP to a team of SIZE members.
    Calls,
    /// On PostgreSQL: what a commit costs the database, with SIZE teams, up to 200 at once.
    Commits,
    /// On PostgreSQL: the time until another worker has the SIZE teams of one that gets SIGKILL.
    Killed,
    /// The same for one that shuts down.
    Drained,
}

impl Wide {
    pub(crate) async fn run(self, size: usize, store: Option<&Path>, socket: bool) -> anyhow::Result<Value> {
        let stage = Stage::new(store, socket);
        let figures = match self {
            Self::Conversation => scale::turns(stage, 0, 1, 0, size).await,
            Self::Team => scale::turns(stage, 0, 1, size, 3).await,
            Self::Store => scale::turns(stage, size, 200, 4, 3).await,
            Self::Runs => scale::runs(stage, size).await,
            Self::Latency => latency::added(stage, size, 0).await,
            Self::Crowd => latency::added(stage, 100, size).await,
            Self::Idle => scale::idle(stage, size).await,
            Self::Recover => scale::recover(stage, size).await,
            Self::Log => scale::log(stage, size).await,
            Self::Asks => features::asks(stage, size).await,
            Self::Approvals => features::approvals(stage, size).await,
            Self::Board => features::board(stage, size).await,
            Self::Deep => features::deep(stage, size).await,
            Self::Followers => features::followers(stage, size).await,
            Self::History => features::history(stage, size).await,
            Self::Commits => workers::commits(stage, size).await,
            Self::Killed => workers::take_over(stage, size, true).await,
            Self::Drained => workers::take_over(stage, size, false).await,
            Self::Served => served::followed(stage, size, 1, 20, Duration::ZERO).await,
            Self::Paced => served::followed(stage, size, 1, 5, Duration::from_secs(1)).await,
            Self::Audience => served::followed(stage, 1, size, 50, Duration::from_millis(100)).await,
            Self::Calls => served::calls(stage, size).await,
        };
        Ok(json!({ "peer": "troupe", "workload": self, "size": size, "durable": store.is_some(), "figures": figures? }))
    }
}
