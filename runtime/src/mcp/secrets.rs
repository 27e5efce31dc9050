//! Values that come from the environment, and keeping them out of the log.

use crate::secrets::names_a_variable;

pub(super) type Secrets = crate::secrets::Secrets<8>;

/// The value of a server's variable or header.
#[derive(Clone)]
pub(super) enum Setting {
    Given(String),
    /// What this variable holds.
    From(String),
    /// What this variable holds, as a bearer token.
    Bearer(String),
}

impl Setting {
    /// A secret that was pasted in place of its variable's name is not quoted.
    pub(super) fn check(&self) -> Result<(), String> {
        let (Self::From(name) | Self::Bearer(name)) = self else { return Ok(()) };
        if !names_a_variable(name) {
            return Err("a secret is given by the name of its variable, in capitals like MY_TOKEN".into());
        }
        Ok(())
    }

    /// The team file's key for a header with this value.
    pub(super) fn header_key(&self) -> &'static str {
        match self {
            Self::Given(_) => "headers",
            Self::From(_) => "headers_from",
            Self::Bearer(_) => "token_env",
        }
    }
}

impl Secrets {
    /// The value of `setting`, which is hidden from now on if it came from a variable.
    pub(super) fn read(&mut self, setting: &Setting) -> Result<String, String> {
        let (name, scheme) = match setting {
            Setting::Given(value) => return Ok(value.clone()),
            Setting::From(name) => (name, ""),
            Setting::Bearer(name) => (name, "Bearer "),
        };
        let secret = std::env::var(name).unwrap_or_default();
        if secret.trim().is_empty() {
            return Err(format!("{name} is not set; set it to this server's secret"));
        }
        self.add(secret.trim());
        Ok(format!("{scheme}{}", secret.trim()))
    }
}
