//! Listing teams, from the label that each log carries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use troupe_rules::{MemberId, Millis, RunStatus, State, Text, Usage};
use troupe_store::codec;

use crate::{Error, Host, TeamKey, history::AFTER_RECEIPTS};

/// A team in a listing, as of the last change in how its run stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Listed {
    /// The team's name.
    pub team: Text,
    /// Its lead.
    pub lead: Text,
    /// How its last run stands.
    pub status: RunStatus,
    /// Whether it has ended for good.
    pub closed: bool,
    /// When this was so, in milliseconds since 1970.
    pub at: Millis,
    /// How many members it had.
    pub members: u32,
    /// How many approvals wait for a decision.
    pub pending: u32,
    /// What it had used.
    pub usage: Usage,
}

impl Listed {
    pub(crate) fn of(state: &State, at: Millis) -> Self {
        Self {
            team: Text::default(),
            lead: state[MemberId::LEAD].name().clone(),
            status: state.run().1,
            closed: state.is_closed(),
            at,
            members: state.members().len() as u32,
            pending: state.pending_approvals() as u32,
            usage: state.usage(),
        }
    }

    /// A label that can't be read lists as a failed team, so that it can still be looked at or deleted.
    pub(crate) fn decode(team: &str, mut label: &[u8]) -> Self {
        let listed =
            codec::decode(&mut label).unwrap_or_else(|_| Self { status: RunStatus::Failed, ..Self::default() });
        Self { team: team.into(), ..listed }
    }
}

impl Host {
    /// Up to `limit` teams after `after`, in order of name: those of one tenant or, with none, of all.
    pub async fn list(
        &self,
        tenant: Option<&str>,
        after: Option<&TeamKey>,
        limit: usize,
    ) -> Result<Vec<(TeamKey, Listed)>, Error> {
        let prefix = tenant.map(|tenant| format!("{tenant}/")).unwrap_or_default();
        let entries = self.0.store.list(&prefix, after.map_or(AFTER_RECEIPTS, |key| key.log()), limit).await?;
        let teams = entries.iter().map(|entry| {
            let key = TeamKey::of_log(&entry.name)?;
            let listed = Listed::decode(key.team(), &entry.label);
            Ok((key, listed))
        });
        teams.collect()
    }
}
