//! `[[access]]`: who may call a server.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only a server reads it"))]
pub(super) struct AccessTable {
    token_env: String,
    tenant: String,
    principal: String,
}

#[cfg(feature = "server")]
impl super::TeamFile {
    /// The tokens of the file's `[[access]]` entries, read from the variables that they name.
    pub fn tokens(&self) -> Result<crate::server::Tokens, super::TeamFileError> {
        let mut tokens = crate::server::Tokens::new();
        for (place, AccessTable { token_env, tenant, principal }) in self.team.access.iter().enumerate() {
            let place = place.to_string();
            let fault =
                |key, message: String| self.source.explain(&crate::define::at(["access", &place, key], message));
            let caller =
                crate::server::Caller::new(tenant, principal).map_err(|error| fault("tenant", error.to_string()))?;
            let unset =
                |_| fault("token_env", "the variable that this names is not set; export the token in it".into());
            let secret = std::env::var(token_env).map_err(unset)?;
            tokens.add(&secret, caller).map_err(|error| fault("token_env", error.to_string()))?;
        }
        Ok(tokens)
    }
}
