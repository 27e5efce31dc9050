//! For testing your own teams: scripted models, a manual clock, gates, faults, and a check of Troupe's promises.
//!
//! A [`Sweep`] runs a team once for every step, with a fault at that step:
//!
//! ```
//! use troupe::{Agent, Reply, json, testing::{Scripted, Sweep}};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let start = Reply::call("start", json!({ "agent": "worker", "task": "Count." }));
//! let model = Scripted::new([start.and_call("wait", json!({ "members": ["worker-1"] })), Reply::say("Three.")]);
//! let lead = Agent::new("lead", &model).starts([Agent::new("worker", &Scripted::new([Reply::say("3")]))]);
//!
//! Sweep::new(move || lead.clone(), "How many?").expect(|outcome| assert_eq!(outcome.text(), "Three.")).run().await.unwrap();
//! # }
//! ```
//!
//! A [`Harness`] is one such run, for a test that chooses its own faults.

mod faulty;
mod gate;
mod harness;
mod scripted;
mod sweep;
mod witness;

pub use troupe_actors::Clock;

pub use self::{
    faulty::Fault,
    gate::Gate,
    harness::{Breach, Harness},
    scripted::{Line, Scripted},
    sweep::{Sweep, Swept},
};
use crate::{Runtime, Team, api::Link};

/// Kills a member's actor, and so those of its subtree. Says whether it had one.
pub async fn kill_member(team: &Team, member: &str) -> bool {
    kill(team, Some(member)).await
}

/// Kills the team's own actor, and so every member's. Says whether it had one.
pub async fn kill_team(team: &Team) -> bool {
    kill(team, None).await
}

async fn kill(team: &Team, member: Option<&str>) -> bool {
    match (&team.link, team.key()) {
        (Link::Local(holder), Ok(key)) => holder.host.kill(&key, member).await,
        _ => false,
    }
}

/// Stops a runtime as the death of its process would: calls in flight are lost, and nothing more is recorded.
///
/// Its store is let go, so that another runtime can open the same folder, or use a clone of the same memory store.
pub async fn kill_process(runtime: &Runtime) {
    match &runtime.link {
        Link::Local(holder) => holder.kill().await,
        Link::Remote(client) => client.leave().await,
    }
}

/// Returns once the runtime has no team loaded and no tool running.
pub async fn quiet(runtime: &Runtime) {
    if let Some(host) = runtime.host() {
        host.quiet().await;
    }
}
