//! Deleting teams by their age.

use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use troupe_rules::{Millis, RunStatus, Text};

use super::Replacing;
use crate::{Error, Host, Listed, TeamKey};

/// How many teams are listed at once. Those among them that go share their syncs.
const AT_ONCE: usize = 64;

/// Which teams to delete. One that is running is never among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Prune {
    /// How long a team must have stood as it does.
    pub age_ms: Millis,
    /// Whether parked and stopped teams go too.
    pub unfinished: bool,
    /// Whether it reaches past the caller's own tenant.
    pub all_tenants: bool,
    /// Whether it only says what would go.
    pub dry_run: bool,
}

/// A team that a pruning took, as it last stood.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pruned {
    /// Whose it was.
    pub tenant: Text,
    /// Its listing.
    #[serde(flatten)]
    pub listed: Listed,
}

impl Prune {
    /// The caller's teams whose last run completed or was cancelled at least `age` ago.
    pub fn older_than(age: Duration) -> Self {
        Self { age_ms: age.into(), unfinished: false, all_tenants: false, dry_run: false }
    }

    /// Sets whether parked and stopped teams go too.
    pub fn unfinished(self, unfinished: bool) -> Self {
        Self { unfinished, ..self }
    }

    /// Sets whether every tenant's teams go.
    pub fn all_tenants(self, all_tenants: bool) -> Self {
        Self { all_tenants, ..self }
    }

    /// Sets whether it only says what would go.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    pub(super) fn takes(&self, team: &Listed, now: Millis) -> bool {
        let at_rest = team.status.has_ended() || (self.unfinished && team.status != RunStatus::Running);
        at_rest && now.since(team.at) >= self.age_ms
    }
}

impl Host {
    /// Deletes the teams that `prune` takes, and returns them in order of name.
    pub async fn prune(&self, tenant: &str, prune: Prune) -> Result<Vec<Pruned>, Error> {
        let (tenant, now) = ((!prune.all_tenants).then_some(tenant), self.0.clock.now());
        let (mut pruned, mut after) = (Vec::new(), None);
        loop {
            let mut teams = self.list(tenant, after.as_ref(), AT_ONCE).await?;
            let Some((last, _)) = teams.last() else { return Ok(pruned) };
            after = Some(last.clone());
            teams.retain(|(_, team)| prune.takes(team, now));
            let deleted = join_all(teams.iter().map(|(key, _)| self.prune_one(key, &prune, now))).await;
            for ((key, listed), deleted) in teams.into_iter().zip(deleted) {
                match deleted {
                    Ok(()) => pruned.push(Pruned { tenant: key.tenant().clone(), listed }),
                    // It has been used since it was listed.
                    Err(Error::Refused(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }

    async fn prune_one(&self, key: &TeamKey, prune: &Prune, now: Millis) -> Result<(), Error> {
        if prune.dry_run { Ok(()) } else { self.replace(key, Replacing::Prunable(prune, now), None, None).await }
    }

    pub(super) async fn listed(&self, key: &TeamKey) -> Result<Option<Listed>, Error> {
        let first = self.0.store.list(key.log(), "", 1).await?.pop();
        Ok(first.filter(|entry| *entry.name == **key.log()).map(|entry| Listed::decode(key.team(), &entry.label)))
    }
}
