//! Each way that a call can fail, and the error that the team is given for it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use troupe_rules::{Cost, ModelError, ModelErrorKind as Kind, size};

use super::{
    Inner,
    classify::{Meaning, meanings},
    quirks::Quirks,
    rejection::{Rejection, page_title},
};

/// How long a server that has never answered is tried for. It is more likely mistyped than restarting.
const FIRST_CONTACT_LIMIT: Duration = Duration::from_secs(1);
/// How much of a server's words go into a message.
const QUOTE_BYTES: usize = 600;

const CHECK_URL: &str = "Check `base_url` (or OPENAI_BASE_URL), which usually ends in /v1";
const CALL_AGAIN: &str =
    "Your last tool call could not be read. Make it again, with a tool's exact name and valid JSON";

/// Why a call gave no reply. Its text is the server's, and may hold a key until it has been quoted.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the call failed")]
pub(super) enum Failure {
    NoClient(String),
    Unreachable(String),
    Broken(String),
    Late {
        setting: &'static str,
        limit: Duration,
    },
    TooLarge,
    CutShort,
    Garbled(String),
    NotTheApi(String),
    /// The model meant to call a tool, but no call came.
    LostCall(Cost),
    Refused(Box<Rejection>),
}

impl Failure {
    pub(super) fn idle(limit: Duration) -> Self {
        Self::Late { setting: "idle_timeout", limit }
    }

    /// The same failure, from a model that had begun to write.
    pub(super) fn after_output(mut self) -> Self {
        if let Self::Refused(rejection) = &mut self {
            rejection.after_output = true;
        }
        self
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self::Refused(Box::new(rejection))
    }
}

impl Inner {
    /// The error for a request that was written with `sent`. Whatever the failure teaches is remembered.
    pub(super) fn explain(&self, failure: Failure, sent: Quirks, started: Instant) -> ModelError {
        let url = &self.target.shown;
        let lost = |message: String| ModelError::new(Kind::Passing, message).costing(Cost::Unknown);
        match failure {
            Failure::NoClient(cause) => ModelError::new(
                Kind::Rejected,
                format!(
                    "can't set up TLS for {url}: {cause}. Install the system's CA certificates, or set SSL_CERT_FILE"
                ),
            ),
            Failure::Unreachable(cause) => {
                // Only a passing fault leads to the fallback.
                let hopeless = self.contact.missed(started, Instant::now()) && self.fallback.is_none();
                let fix = match cause.contains("certificate") {
                    true => "Name the file of its certificate authority in SSL_CERT_FILE",
                    false => "Start the server",
                };
                let cause = self.quote(&cause);
                let message =
                    format!("can't connect to {url}: {cause}. {fix}, or correct `base_url` (or OPENAI_BASE_URL)");
                ModelError::new(if hopeless { Kind::Rejected } else { Kind::Passing }, message)
            }
            Failure::Broken(cause) => lost(format!("the connection to {url} broke: {}", self.quote(&cause))),
            Failure::Late { setting, limit } => lost(format!(
                "{url} took longer than `{setting}` ({}). Raise that if the model is only slow",
                humantime::format_duration(limit)
            )),
            Failure::TooLarge => lost(format!(
                "the reply from {url} is too large (over {} MiB). Check that the server obeys the output cap",
                size::REPLY_BYTES >> 20
            )),
            Failure::CutShort => lost(format!(
                "the reply from {url} was cut off. If this server never marks the end, set `require_finish = false`"
            )),
            Failure::Garbled(text) => lost(format!("{url} sent what is not JSON: {}", self.quote(&text))),
            Failure::NotTheApi(text) => ModelError::new(
                Kind::Rejected,
                format!("{url} did not answer as a model server does: {}. {CHECK_URL}", self.quote(&page_title(&text))),
            ),
            Failure::LostCall(cost) => ModelError::new(Kind::Slip, CALL_AGAIN).costing(cost),
            Failure::Refused(rejection) => self.explain_rejection(&rejection, sent),
        }
    }

    fn explain_rejection(&self, rejection: &Rejection, sent: Quirks) -> ModelError {
        self.contact.made();
        let (meaning, learnt) = self.understand(rejection, sent);
        let (kind, fix) = match (meaning, learnt) {
            (_, Some(setting)) => (Kind::Learnt, format!("Asking as if `{setting}` were set")),
            (Meaning::RateLimited, _) => {
                self.gate.limited(rejection.retry_after);
                (Kind::Passing, "If this keeps happening, set `max_concurrent`".into())
            }
            (Meaning::QuotaSpent, _) => (Kind::QuotaSpent, "Add credit or raise the quota, then resume".into()),
            (Meaning::KeyRefused, _) => (Kind::KeyRefused, self.key_fix()),
            (Meaning::Overflow, _) => (Kind::Overflow { context_tokens: rejection.window() }, String::new()),
            (Meaning::BadToolCall, _) => (Kind::Slip, String::new()),
            (Meaning::CapTooHigh, _) => (Kind::Rejected, "Lower `max_output_tokens`".into()),
            (Meaning::Moved, _) => {
                (Kind::Rejected, "Redirects are not followed: set `base_url` to the new place".into())
            }
            (Meaning::NotFound, _) => {
                (Kind::Rejected, format!("{CHECK_URL}, and that the server has a model named `{}`", self.settings.name))
            }
            (Meaning::Passing, _) => (Kind::Passing, String::new()),
            (Meaning::Dislikes(_) | Meaning::Rejected, _) => (Kind::Rejected, String::new()),
        };
        let opening = match (kind, rejection.status) {
            // This one is read by the model.
            (Kind::Slip, _) => CALL_AGAIN.into(),
            (_, Some(status)) => format!("{} answered {status}", self.target.shown),
            (_, None) => format!("{} answered with an error", self.target.shown),
        };
        let mut message = opening;
        for (joint, part) in [(": ", self.quote(&rejection.message)), (". ", fix)] {
            if !part.is_empty() {
                message.extend([joint, &part]);
            }
        }
        // A gateway that gave up waiting has not stopped the model behind it.
        let worked = rejection.after_output || kind == Kind::Slip || matches!(rejection.status, Some(504 | 524));
        let error = ModelError::new(kind, message).costing(if worked { Cost::Unknown } else { Cost::Nothing });
        rejection.retry_after.into_iter().fold(error, ModelError::retry_after)
    }

    /// What a rejection means, and the setting that was learnt from it.
    fn understand(&self, rejection: &Rejection, sent: Quirks) -> (Meaning, Option<&'static str>) {
        let mut found = meanings(rejection, &self.settings.overflow_patterns).peekable();
        let best = found.peek().copied().unwrap_or(Meaning::Rejected);
        let mut disliked = found.map_while(|meaning| match meaning {
            Meaning::Dislikes(quirk) => Some(quirk),
            _ => None,
        });
        (best, disliked.find_map(|quirk| self.learner.learn(quirk, sent)))
    }

    fn key_fix(&self) -> String {
        match &self.target.key_variable {
            Some(name) => format!("Put a key that may use this model in {name}, then resume"),
            None if self.target.key().is_empty() => "No key was sent: name its variable in `api_key_env`".into(),
            None => "Give a key that may use this model, then resume".into(),
        }
    }

    /// A server's words, fit to store and to show in a terminal: one short line, with no secret.
    fn quote(&self, text: &str) -> String {
        // Secrets go first, so that the cut can't leave half of one.
        let text = self.target.hide_secrets(text);
        let start = size::prefix(text.trim(), QUOTE_BYTES);
        let words = start.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let line = words.collect::<Vec<_>>().join(" ");
        if start.len() < text.trim().len() { line + "…" } else { line.trim_end_matches('.').into() }
    }
}

/// Whether a model's server has ever answered.
#[derive(Default)]
pub(super) struct Contact(Mutex<Reached>);

#[derive(Default)]
enum Reached {
    #[default]
    Untried,
    NotSince(Instant),
    Once,
}

impl Contact {
    pub(super) fn made(&self) {
        *self.0.lock() = Reached::Once;
    }

    /// Notes that an attempt could not connect, and says whether it is time to give up.
    pub(super) fn missed(&self, started: Instant, now: Instant) -> bool {
        let mut reached = self.0.lock();
        let first = match *reached {
            Reached::Once => return false,
            Reached::Untried => started,
            Reached::NotSince(first) => first,
        };
        *reached = Reached::NotSince(first);
        now.duration_since(first) >= FIRST_CONTACT_LIMIT
    }
}
