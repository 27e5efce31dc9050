//! `[[access]]`: who may call a server.

use serde::Deserialize;

use super::{models::names_variable, tables::Team};
#[cfg(feature = "server")]
use crate::server::{Access, Caller};
use crate::{SetupError, define::at, tools::process::INHERITED};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only a server reads it"))]
pub(super) struct AccessTable {
    pub(super) token_env: String,
    tenant: String,
    principal: String,
    #[serde(default)]
    raise_budget: bool,
}

fn fault(place: usize, key: &str, message: impl ToString) -> SetupError {
    at(["access", &place.to_string(), key], message.to_string())
}

impl Team {
    /// Checks all that can be told without reading the variables.
    pub(super) fn check_access(&self) -> Result<(), SetupError> {
        for (place, entry) in self.access.iter().enumerate() {
            let variable = entry.token_env.as_str();
            let message = if !names_variable(variable) {
                "`token_env` takes the name of a variable, such as ACME_TOKEN; export the token in that"
            } else if self.access[..place].iter().any(|earlier| earlier.token_env == variable) {
                "an earlier entry names the same variable; give each its own token"
            } else if self.key_variables().any(|key| key == variable) {
                "this variable holds a model's key, which goes to its provider; give the token a variable of its own"
            } else if INHERITED.contains(&variable) {
                "every tool is given this variable; give the token a variable of its own"
            } else {
                #[cfg(feature = "server")]
                entry.caller(place)?;
                continue;
            };
            return Err(fault(place, "token_env", message));
        }
        Ok(())
    }
}

#[cfg(feature = "server")]
impl AccessTable {
    fn caller(&self, place: usize) -> Result<Caller, SetupError> {
        Caller::new(&self.tenant, "any").map_err(|error| fault(place, "tenant", error))?;
        let caller = Caller::new(&self.tenant, &self.principal).map_err(|error| fault(place, "principal", error))?;
        Ok(caller.raise_budget(self.raise_budget))
    }

    fn add_to(&self, access: &mut Access, place: usize) -> Result<(), SetupError> {
        let unset = |_| fault(place, "token_env", "the variable that this names is not set; export the token in it");
        let secret = std::env::var(&self.token_env).map_err(unset)?;
        access.add(&secret, self.caller(place)?).map_err(|error| fault(place, "token_env", error))
    }
}

#[cfg(feature = "server")]
impl super::TeamFile {
    /// The tokens of the file's `[[access]]` entries, read from the variables that they name.
    pub fn access(&self) -> Result<Access, super::TeamFileError> {
        let mut access = Access::new();
        for (place, entry) in self.team.access.iter().enumerate() {
            entry.add_to(&mut access, place).map_err(|fault| self.source.explain(&fault))?;
        }
        Ok(access)
    }
}
