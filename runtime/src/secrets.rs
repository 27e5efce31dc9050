//! Keeping keys and tokens out of messages and the log.

/// What a server was given, and may quote. Values under `LEAST_BYTES` are placeholders, and hiding them garbles text.
#[derive(Clone, Default)]
pub(crate) struct Secrets<const LEAST_BYTES: usize>(Vec<String>);

impl<const LEAST_BYTES: usize> Secrets<LEAST_BYTES> {
    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.strip_prefix("Bearer ").unwrap_or(secret);
        if secret.len() >= LEAST_BYTES {
            // Longest first, so that hiding one never leaves part of another.
            self.0.insert(self.0.partition_point(|other| other.len() > secret.len()), secret.into());
        }
    }

    pub(crate) fn hide(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }
}

/// Whether `text` names a variable, and is not a secret that was pasted in its place. Secrets have small letters.
pub(crate) fn names_a_variable(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}
