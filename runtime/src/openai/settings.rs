//! A model's settings, listed once for the team file and the builder.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::{Map, Value};
use troupe_rules::Price;

use super::{Builder, target::variable};

/// Makes each entry an optional key of [`Settings`] and a method of [`Builder`].
macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $(#[serde($serde:meta)])? $name:ident: $stored:ty $(= $given:ty)?,)+) => {
        /// One `[models.NAME]` table of a team file. Convert it to a [`Builder`] to make the model.
        #[derive(Clone, Default, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct Settings {
            /// The model's name on its server.
            pub(crate) name: String,
            /// The entry to use once the retries are spent. Whoever reads the file gives it to [`Builder::fallback`].
            pub(crate) fallback: Option<String>,
            /// Extra request headers. Their values are kept as secret as the key.
            #[serde(default)]
            pub(crate) headers: BTreeMap<String, String>,
            /// Extra fields of the request body.
            #[serde(default)]
            pub(crate) body: Map<String, Value>,
            /// Further phrases, in any case, that mark an error as a full context window.
            #[serde(default)]
            pub(crate) overflow_patterns: Vec<String>,
            $($(#[doc = $doc])+ #[serde(default)] $(#[serde($serde)])? pub(crate) $name: Option<$stored>,)+
        }

        impl Builder {
            $($(#[doc = $doc])+
            pub fn $name(mut self, $name: settings!(@given $stored $(, $given)?)) -> Self {
                self.settings.$name = Some($name.into());
                self
            })+
        }
    };
    (@given $stored:ty) => { $stored };
    (@given $stored:ty, $given:ty) => { $given };
}

settings! {
    /// The URL that `/chat/completions` or `/responses` is added to. Default: `OPENAI_BASE_URL`, or else OpenAI's.
    base_url: String = impl Into<String>,
    /// Which API to speak. Default: chat completions.
    api: Api,
    /// The variable that holds the key. Default: `OPENAI_API_KEY` for OpenAI and `OPENAI_BASE_URL`, elsewhere no key.
    api_key_env: String = impl Into<String>,
    /// The header that carries the bare key. Default: `Authorization`, as a bearer token.
    api_key_header: String = impl Into<String>,
    /// The context window. Default: the bundled table's, or else 128,000.
    context_tokens: u64,
    /// The output cap of each request. Default: 8,192, or a quarter of the window if that is less.
    max_output_tokens: u64,
    /// What tokens cost. Default: the bundled table's price, or else none.
    #[serde(deserialize_with = "price")]
    price: Price,
    /// Further attempts after a passing fault. Default: 6.
    retries: u32,
    /// The longest wait with no bytes from the server. Default: 5 minutes.
    #[serde(deserialize_with = "duration")]
    idle_timeout: Duration,
    /// The longest wait for the first output, which keep-alives don't extend. Default: 15 minutes, or `idle_timeout`.
    #[serde(deserialize_with = "duration")]
    first_output_timeout: Duration,
    /// The longest that one request may take. Default: an hour, or the longer of the other two limits.
    #[serde(deserialize_with = "duration")]
    timeout: Duration,
    /// The most requests open at once to this base URL, from all models with the same [`Builder::endpoints`].
    max_concurrent: u32,
    /// The sampling temperature. Default: the server's.
    temperature: f64,
    /// How hard a reasoning model thinks, such as `low` or `high`. Default: the server's.
    reasoning_effort: String = impl Into<String>,
    /// Whether replies are streamed. Default: true.
    stream: bool,
    /// Whether to put `cache_control` on the instructions and the last message of a chat request. Default: false.
    cache_hints: bool,
    /// Whether a stream that closes with neither a finish reason nor `[DONE]` counts as cut off. Default: true.
    require_finish: bool,
    /// The name of the output cap in a chat request. Default: learnt.
    cap_field: CapField,
    /// Whether the server needs an assistant message between a tool result and a user message. Default: learnt.
    strict_roles: bool,
    /// Whether to ask for a stream's usage with `stream_options`. Default: yes, until the server refuses.
    stream_usage: bool,
    /// Whether the model is sent its own reasoning and signatures back. Default: yes, until the server refuses.
    send_reasoning: bool,
}

/// The APIs that a model can be asked through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// `/chat/completions`, which nearly every server has.
    #[default]
    Chat,
    /// `/responses`, with nothing stored on the server.
    Responses,
}

/// The two names of a chat request's output cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CapField {
    /// `max_tokens`, which most servers take.
    MaxTokens,
    /// `max_completion_tokens`, which OpenAI's reasoning models need.
    MaxCompletionTokens,
}

/// A setting that can't work. The message names the cause and the fix, and holds no key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SettingsError {
    setting: &'static str,
    message: String,
}

impl SettingsError {
    pub(super) fn new(setting: &'static str, message: impl Into<String>) -> Self {
        Self { setting, message: message.into() }
    }

    /// The key of the model's table that is wrong or missing, so that its line can be shown.
    pub fn setting(&self) -> &'static str {
        self.setting
    }
}

/// The fields of a request that budgets and the conversation depend on.
const OWN_FIELDS: &[&str] = &[
    "model",
    "messages",
    "input",
    "tools",
    "n",
    "stream",
    "stream_options",
    "include",
    "previous_response_id",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
];

impl Settings {
    /// The defaults for the model that its server knows as `name`.
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The defaults for the model named by `TROUPE_MODEL`.
    pub(crate) fn from_env() -> Result<Self, SettingsError> {
        let fix = "no model is chosen: set TROUPE_MODEL to a model's name, and OPENAI_BASE_URL unless it is OpenAI's";
        variable("TROUPE_MODEL").map(Self::new).ok_or_else(|| SettingsError::new("name", fix))
    }

    pub(super) fn idle_limit(&self) -> Duration {
        self.idle_timeout.unwrap_or(Duration::from_mins(5))
    }

    pub(super) fn first_output_limit(&self) -> Duration {
        self.first_output_timeout.unwrap_or(self.idle_limit().max(Duration::from_mins(15)))
    }

    pub(super) fn total_limit(&self) -> Duration {
        self.timeout.unwrap_or(self.idle_limit().max(self.first_output_limit()).max(Duration::from_hours(1)))
    }

    /// Checks all but the URL, the key and the headers.
    pub(super) fn check(&self) -> Result<(), SettingsError> {
        let fail = |setting, problem: &str| Err(SettingsError::new(setting, format!("`{setting}` {problem}")));
        let zeros = [
            ("context_tokens", self.context_tokens == Some(0)),
            ("max_output_tokens", self.max_output_tokens == Some(0)),
            ("max_concurrent", self.max_concurrent == Some(0)),
            ("idle_timeout", self.idle_limit().is_zero()),
            ("first_output_timeout", self.first_output_limit().is_zero()),
            ("timeout", self.total_limit().is_zero()),
        ];
        if let Some((setting, _)) = zeros.into_iter().find(|(_, zero)| *zero) {
            return fail(setting, "is zero: raise it, or leave it out for the default");
        }
        if self.name.trim().is_empty() || self.name.contains(char::is_control) {
            return fail("name", "is blank or has a control character: give the model's name as its server lists it");
        }
        if self.max_output_tokens.zip(self.context_tokens).is_some_and(|(output, window)| output >= window) {
            return fail("max_output_tokens", "leaves no room for input: set it well below `context_tokens`");
        }
        if self.temperature.is_some_and(|value| !value.is_finite() || value < 0.0) {
            return fail("temperature", "is negative or not a number: most servers take 0 to 2");
        }
        if self.overflow_patterns.iter().any(|pattern| pattern.trim().is_empty()) {
            return fail("overflow_patterns", "has a blank phrase, which would match every error: remove it");
        }
        if self.cache_hints == Some(true) && self.api == Some(Api::Responses) {
            return fail("cache_hints", "works only with `api = \"chat\"`: remove one of the two");
        }
        match OWN_FIELDS.iter().find(|field| self.body.contains_key(**field)) {
            Some(field) => fail("body", &format!("has `{field}`, which Troupe sets itself: remove it")),
            None => Ok(()),
        }
    }
}

/// Shows only the name, since the URL, headers and body may hold secrets.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Reads a duration such as `"30s"`, wherever a team file has one.
pub(crate) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let parsed = Value::deserialize(deserializer)?.as_str().and_then(|text| humantime::parse_duration(text).ok());
    parsed.map(Some).ok_or_else(|| D::Error::custom("write a duration with its unit, like \"30s\" or \"5m\""))
}

fn price<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Price>, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "dollars for a million tokens, like { input = 0.25, output = 2.0 }")]
    struct PerMillion {
        input: f64,
        cached_input: Option<f64>,
        output: f64,
    }

    let PerMillion { input, cached_input, output } = PerMillion::deserialize(deserializer)?;
    let cached_input = cached_input.unwrap_or(input);
    if [input, cached_input, output].iter().any(|dollars| !dollars.is_finite() || *dollars < 0.0) {
        return Err(D::Error::custom("a price is in dollars for a million tokens, and is zero or more"));
    }
    Ok(Some(Price::per_million(input, output).cached_input(cached_input)))
}
