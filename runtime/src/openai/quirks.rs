//! The ways of asking that servers disagree on, which are set or else learnt from one refusal.

use parking_lot::Mutex;

use super::{Api, CapField, Settings, target::Target};

/// One thing that a server may refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quirk {
    /// The output cap under this name.
    Cap(CapField),
    /// A user message directly after a tool result.
    RoleOrder,
    StreamOptions,
    Reasoning,
}

/// How one request is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Quirks {
    pub(super) cap_field: CapField,
    pub(super) strict_roles: bool,
    pub(super) stream_usage: bool,
    pub(super) send_reasoning: bool,
}

impl Quirks {
    /// Stops doing what `quirk` names, and says what is done instead. It gives nothing if that was not being done.
    fn avoid(&mut self, quirk: Quirk) -> Option<&'static str> {
        let before = *self;
        let setting = match quirk {
            Quirk::Cap(CapField::MaxTokens) => {
                self.cap_field = CapField::MaxCompletionTokens;
                "cap_field = \"max_completion_tokens\""
            }
            Quirk::Cap(CapField::MaxCompletionTokens) => {
                self.cap_field = CapField::MaxTokens;
                "cap_field = \"max_tokens\""
            }
            Quirk::RoleOrder => {
                self.strict_roles = true;
                "strict_roles = true"
            }
            Quirk::StreamOptions => {
                self.stream_usage = false;
                "stream_usage = false"
            }
            Quirk::Reasoning => {
                self.send_reasoning = false;
                "send_reasoning = false"
            }
        };
        (*self != before).then_some(setting)
    }
}

/// What a model has learnt. Each quirk changes at most once, so learning can't loop.
pub(super) struct Learner {
    /// The quirks that the settings leave open.
    open: Vec<Quirk>,
    quirks: Mutex<Quirks>,
}

impl Learner {
    pub(super) fn new(settings: &Settings, target: &Target) -> Self {
        let chat = settings.api.unwrap_or_default() == Api::Chat;
        let streamed_chat = chat && settings.stream.unwrap_or(true);
        // Other servers may ignore the newer name without a word, which would leave the output with no cap.
        let usual_cap = if target.is_openai() { CapField::MaxCompletionTokens } else { CapField::MaxTokens };
        let open = [
            (Quirk::Cap(usual_cap), chat && settings.cap_field.is_none()),
            (Quirk::RoleOrder, settings.strict_roles.is_none()),
            (Quirk::StreamOptions, settings.stream_usage.is_none()),
            (Quirk::Reasoning, settings.send_reasoning.is_none()),
        ];
        Self {
            open: open.into_iter().filter_map(|(quirk, open)| open.then_some(quirk)).collect(),
            quirks: Mutex::new(Quirks {
                cap_field: settings.cap_field.unwrap_or(usual_cap),
                strict_roles: settings.strict_roles.unwrap_or(false),
                stream_usage: streamed_chat && settings.stream_usage.unwrap_or(true),
                send_reasoning: settings.send_reasoning.unwrap_or(true),
            }),
        }
    }

    pub(super) fn quirks(&self) -> Quirks {
        *self.quirks.lock()
    }

    /// Learns from the refusal of a request that was written with `sent`, and gives the setting that says the same.
    ///
    /// It goes by `sent` so that requests which were already on their way, and are refused too, also get another try.
    pub(super) fn learn(&self, quirk: Quirk, mut sent: Quirks) -> Option<&'static str> {
        let setting = sent.avoid(quirk).filter(|_| self.open.contains(&quirk))?;
        self.quirks.lock().avoid(quirk);
        Some(setting)
    }
}
