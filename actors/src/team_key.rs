//! What names a team, and its log.

use troupe_rules::{Text, size};

use crate::Error;

/// Names a team. Another tenant's team of the same name is another team.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TeamKey {
    tenant: Text,
    team: Text,
    log: Text,
}

impl TeamKey {
    /// Checks both names.
    pub fn new(tenant: &str, team: &str) -> Result<Self, Error> {
        for (what, name) in [("tenant", tenant), ("team", team)] {
            let allowed = |c: char| c.is_alphanumeric() || "_-.:@".contains(c);
            if !(1..=size::NAME_BYTES).contains(&name.len())
                || !name.chars().all(allowed)
                || name.starts_with(['.', '-'])
            {
                return Err(Error::Invalid(format!(
                    "{:?} can't name a {what}: use 1 to {} bytes of letters, digits and `_-.:@`, and start with neither `.` nor `-`",
                    size::prefix(name, 80),
                    size::NAME_BYTES
                )));
            }
        }
        Ok(Self { tenant: tenant.into(), team: team.into(), log: format!("{tenant}/{team}").into() })
    }

    pub(crate) fn of_log(log: &str) -> Result<Self, Error> {
        let (tenant, team) = log.split_once('/').unwrap_or_default();
        Self::new(tenant, team)
    }

    /// The tenant.
    pub fn tenant(&self) -> &Text {
        &self.tenant
    }

    /// The team's name.
    pub fn team(&self) -> &Text {
        &self.team
    }

    /// The name of its log in the store.
    pub fn log(&self) -> &Text {
        &self.log
    }
}
