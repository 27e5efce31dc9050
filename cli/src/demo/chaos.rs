//! `--chaos`: killing actors while the team works.
//!
//! Kills are timed by model calls and not by a clock, so a run of a few milliseconds gets as many as a slow one.

use std::{collections::HashMap, convert::Infallible, fmt};

use tokio::sync::{mpsc, oneshot};
use troupe::{
    Team,
    testing::{kill_member, kill_team},
};

/// One model call in this many brings the death of a member's actor, starting with the first.
const CALLS_A_MEMBER_KILL: u32 = 4;
/// One in this many brings that of the team's, starting with the second.
const CALLS_A_TEAM_KILL: u32 = 32;
/// Each kill repeats calls, which bring more kills. With the cap on each member's, this is what ends that.
const TEAM_KILLS: u32 = 3;

/// A member in a model call, and what lets the call go on.
type Call = (String, oneshot::Sender<()>);

/// The model's end of a [`Chaos`].
#[derive(Clone)]
pub(super) struct Trigger(mpsc::Sender<Call>);

impl Trigger {
    /// Holds a model call until chaos has had its chance.
    pub(super) async fn pull(&self, member: &str) {
        let (release, released) = oneshot::channel();
        if self.0.send((member.into(), release)).await.is_ok() {
            let _ = released.await;
        }
    }
}

/// Kills actors, and counts them.
pub(super) struct Chaos {
    calls: mpsc::Receiver<Call>,
    /// How often each member that has called the model was killed.
    members: HashMap<String, u32>,
    team: u32,
}

impl Chaos {
    pub(super) fn new() -> (Self, Trigger) {
        let (trigger, calls) = mpsc::channel(1);
        (Self { calls, members: HashMap::new(), team: 0 }, Trigger(trigger))
    }

    /// Kills until it is dropped.
    pub(super) async fn strike(&mut self, team: &Team, max_crashes: u32) -> Infallible {
        let mut calls = 0;
        while let Some((caller, _release)) = self.calls.recv().await {
            self.members.entry(caller).or_default();
            if calls % CALLS_A_MEMBER_KILL == 0 {
                self.kill_any_member(team, max_crashes).await;
            } else if calls % CALLS_A_TEAM_KILL == 1 && self.team < TEAM_KILLS {
                self.team += u32::from(kill_team(team).await);
            }
            calls += 1;
        }
        std::future::pending().await
    }

    /// The victim may be in a turn, a tool or a wait. None is killed often enough to end as a crash loop.
    async fn kill_any_member(&mut self, team: &Team, max_crashes: u32) {
        let mut victims: Vec<_> = self.members.iter_mut().filter(|(_, kills)| **kills < max_crashes).collect();
        fastrand::shuffle(&mut victims);
        for (member, kills) in victims {
            if kill_member(team, member).await {
                *kills += 1;
                return;
            }
        }
    }

    /// How many kills were of a member's actor, and how many of the team's.
    pub(super) fn kills(&self) -> (u32, u32) {
        (self.members.values().sum(), self.team)
    }
}

impl fmt::Display for Chaos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (members, team) = self.kills();
        let times = |count| if count == 1 { "once".into() } else { format!("{count} times") };
        write!(f, "Chaos killed a member's actor {} and the team's {}.", times(members), times(team))
    }
}
