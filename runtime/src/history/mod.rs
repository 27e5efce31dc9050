//! A team's past: beginning from one, replaying it, carrying it to another store, and letting it go.
//!
//! All of it works from the feed and from [`Operation`]s, so it is the same in the store's holder and outside it.

mod earlier;
mod export;
mod format;
mod import;

use futures_util::TryStreamExt;
pub use troupe_actors::{Prune, Pruned};
pub use troupe_rules::{Difference, Replayed};

pub use self::import::Export;
use crate::{
    Error, Lead, Runtime, Team,
    api::{Operation, Response, extract},
};

impl Team {
    /// Runs the team's recorded model and tool results through `lead`, and finds the first request that would differ.
    ///
    /// It calls no model, tool or guardrail, and writes nothing.
    pub async fn replay(&self, lead: impl Into<Lead>) -> Result<Replayed, Error> {
        let today = lead.into().build()?.definitions;
        let log = troupe_actors::records_of(self.events(None).try_collect().await?)?;
        let replayed = tokio::task::spawn_blocking(move || troupe_rules::replay(&log, &today)).await;
        replayed.map_err(|error| Error::Broken { team: self.name().into(), cause: error.to_string() })
    }
}

impl Runtime {
    /// Deletes old teams, and returns them. [`Store::shrink`](crate::Store::shrink) gives their disk back.
    pub async fn prune(&self, prune: Prune) -> Result<Vec<Pruned>, Error> {
        let Team { link, address } = self.existing("");
        Ok(extract!(link.perform(&address, Operation::Prune(prune)).await?, Response::Pruned(teams) => teams)??)
    }
}
