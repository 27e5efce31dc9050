//! Values that come from the environment, and keeping them out of the log.

/// Hiding shorter values, which are placeholders, would only garble results.
const LEAST_SECRET_BYTES: usize = 8;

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
        if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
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

/// What a server was given, and may quote.
#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<String>);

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

    pub(super) fn add(&mut self, secret: &str) {
        let secret = secret.strip_prefix("Bearer ").unwrap_or(secret);
        if secret.len() >= LEAST_SECRET_BYTES {
            // Longest first, so that hiding one never leaves part of another.
            self.0.insert(self.0.partition_point(|other| other.len() > secret.len()), secret.into());
        }
    }

    pub(super) fn hide(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }
}
