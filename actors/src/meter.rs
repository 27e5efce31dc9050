//! A way to count what a host does. A host with no meter counts and times nothing.

use std::{any::Any, time::Duration};

use troupe_rules::{ModelErrorKind, Record, State};

use crate::{Error, Host, Lead, host::Shared, keeper::Exit};

/// Counts for one host. It is called inside teams' actors, so it must be quick.
pub trait Meter: Any + Send + Sync {
    /// The store took this long to make `records` durable. `state` is the state after them.
    fn committed(&self, state: &State, records: &[Record], took: Duration);

    /// A team's actor died, or was left in doubt by the store, and is started again.
    fn team_restarted(&self);

    /// An error stopped a team.
    fn team_failed(&self);
}

/// Makes the meter of a host with these leads.
pub type MakeMeter = fn(&[Lead]) -> Box<dyn Meter>;

/// How one of a host's caps stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    /// The cap.
    pub capacity: usize,
    /// How many are taken.
    pub in_use: usize,
    /// How many wait for one.
    pub waiting: usize,
}

impl Host {
    /// Its meter, if it has one of this type.
    pub fn meter<M: Meter>(&self) -> Option<&M> {
        (self.0.meter.as_deref()? as &dyn Any).downcast_ref()
    }

    /// How each cap stands, by its name in [`Capacity`](crate::Capacity).
    pub fn slots(&self) -> [(&'static str, Slots); 3] {
        let Shared { model_calls, tool_calls, loaded_teams, .. } = &*self.0;
        [("model_calls", model_calls), ("tool_calls", tool_calls), ("loaded_teams", loaded_teams)]
            .map(|(name, limiter)| (name, limiter.slots()))
    }
}

impl Shared {
    /// With no `exit`, the team's actor was killed.
    pub(crate) fn count_exit(&self, exit: Option<&Exit>) {
        let Some(meter) = self.meter.as_ref().filter(|_| !self.halted.is_cancelled()) else { return };
        match exit {
            Some(Exit::Quiet | Exit::Crowded | Exit::Failed(Error::ShutDown)) => {}
            Some(Exit::Failed(_)) => meter.team_failed(),
            Some(Exit::Reload) | None => meter.team_restarted(),
        }
    }
}

/// A kind of model error as spans and metrics name it, which is as the feed does.
pub fn error_name(kind: ModelErrorKind) -> &'static str {
    match kind {
        ModelErrorKind::Passing => "passing",
        ModelErrorKind::Rejected => "rejected",
        ModelErrorKind::KeyRefused => "key_refused",
        ModelErrorKind::QuotaSpent => "quota_spent",
        ModelErrorKind::Overflow { .. } => "overflow",
        ModelErrorKind::Learnt => "learnt",
        ModelErrorKind::Slip => "slip",
        ModelErrorKind::Cooling => "cooling",
        _ => "_OTHER",
    }
}
