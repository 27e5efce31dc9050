//! Calling on a team that another worker has, and waiting for it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use troupe_rules::{Call, Code, Command, MemberId, RunStatus, State};
use troupe_store::{Cluster, Relayed, StoreError};

use crate::{
    Error, Founding, Host, TeamKey,
    cell::{Decision, Input},
    operator::{busy, lost},
};

/// How long a team may stand still before a waiter tries whether its worker has gone.
const STILL: Duration = Duration::from_secs(1);
/// The least time between two looks at a team, each of which reads the store.
const GLANCE: Duration = Duration::from_millis(10);

/// What a letter holds. It is JSON, so that the workers of two releases understand each other during a deploy.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) founding: Option<Founding>,
    pub(crate) call: Call,
}

impl Request {
    pub(crate) fn read(letter: &[u8]) -> Result<Self, Error> {
        let unread = |error| Error::Invalid(format!("the worker that has the team can't read the call: {error}"));
        serde_json::from_slice(letter).map_err(unread)
    }

    /// The owner's decision, or none if the team has no other owner any more.
    pub(crate) async fn relay(&self, cluster: &dyn Cluster, key: &TeamKey, patience: Duration) -> Option<Decision> {
        Some(match cluster.relay(key.log(), &serde_json::to_vec(self).ok()?, patience).await {
            Relayed::Answered(answer) => serde_json::from_slice(&answer).unwrap_or_else(|error| {
                Ok(Err(Code::OutcomeUnknown.because(format!("the answer of the team's worker can't be read: {error}"))))
            }),
            Relayed::Free => return None,
            Relayed::Unanswered => busy(),
            Relayed::Lost => lost(),
        })
    }
}

impl Host {
    /// The first thing that `look` finds in the team's stored state, wherever the team runs.
    pub(crate) async fn watch_afar<T>(
        &self,
        key: &TeamKey,
        mut look: impl FnMut(&State) -> Option<T>,
    ) -> Result<T, Error> {
        let cell = self.0.cell(key);
        cell.tail.follow();
        loop {
            let changed = cell.tail.changed();
            let can_run = |state: &State| {
                state.run().1 == RunStatus::Running && self.lead(state[MemberId::LEAD].name()).is_some()
            };
            let can_run = match self.look(key, |state| look(state).ok_or_else(|| can_run(state))).await {
                Ok(Ok(found)) => return Ok(found),
                Ok(Err(can_run)) => can_run,
                Err(Error::Store(StoreError::Unreachable(_) | StoreError::Replaced(_))) => false,
                Err(error) => return Err(error),
            };
            sleep(GLANCE).await;
            if timeout(STILL, changed).await.is_err() && can_run && !cell.is_kept() {
                cell.submit([Input::Command(Command::Tick)]);
            }
        }
    }

    /// Whether this host, or any other worker, runs the team's members.
    pub async fn is_served(&self, key: &TeamKey) -> Result<bool, Error> {
        let lead = self.look(key, |state| state[MemberId::LEAD].name().clone()).await?;
        Ok(match self.0.store.cluster() {
            _ if self.lead(&lead).is_some() => true,
            Some(cluster) => cluster.is_served(key.log(), &lead).await?,
            None => false,
        })
    }
}
