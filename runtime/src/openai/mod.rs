//! Models behind an OpenAI-compatible API.
//!
//! ```
//! use troupe::openai::OpenAi;
//!
//! let model = OpenAi::builder("qwen3").base_url("http://127.0.0.1:8080/v1").context_tokens(32_768).build()?;
//! # Ok::<(), troupe::openai::SettingsError>(())
//! ```
//!
//! One call is one HTTP request. Retrying, falling back and compacting are the team's work: a model only says, with a
//! [`ModelErrorKind`], which of them a failure calls for.

mod body;
mod builder;
mod catalog;
mod chat;
mod classify;
mod connections;
mod draft;
mod endpoints;
mod failure;
mod frames;
mod quirks;
mod rejection;
mod responses;
mod settings;
mod target;
#[cfg(test)]
mod tests;
mod transport;

use std::{
    fmt,
    sync::{Arc, Once, OnceLock},
    time::Instant,
};

use serde_json::{Map, Value};
use tokio::time::timeout;
use troupe_actors::{AnyModel, Model, Provider, Request};
use troupe_rules::{ModelError, ModelErrorKind, ModelInfo, Reply, Text};

pub(crate) use self::settings::{Settings, duration};
use self::{
    body::{Body, Style},
    draft::{Draft, Reader},
    endpoints::Gate,
    failure::{Contact, Failure},
    quirks::{Learner, Quirks},
    target::Target,
    transport::Transport,
};
pub use self::{
    builder::Builder,
    endpoints::Endpoints,
    settings::{Api, CapField, SettingsError},
};

/// A model on OpenAI, or on any server that speaks its API.
///
/// Clones are cheap. They share connections, cool-downs and what has been learnt about the server.
#[derive(Clone)]
pub struct OpenAi(Arc<Inner>);

struct Inner {
    settings: Settings,
    target: Arc<Target>,
    /// Marks the reasoning that this model may be sent.
    origin: Text,
    /// The fields that every request starts with.
    fields: Map<String, Value>,
    fallback: Option<AnyModel>,
    transport: Transport,
    gate: Gate,
    learner: Learner,
    contact: Contact,
    info: OnceLock<ModelInfo>,
    cut_prompt_warning: Once,
}

impl OpenAi {
    /// Starts on the settings of the model that its server knows as `name`.
    pub fn builder(name: impl Into<String>) -> Builder {
        Settings::new(name).into()
    }

    /// The model named by `TROUPE_MODEL`, at `OPENAI_BASE_URL` or else OpenAI, with the key in `OPENAI_API_KEY`.
    pub fn from_env() -> Result<Self, SettingsError> {
        Builder::from(Settings::from_env()?).build()
    }
}

impl Model for OpenAi {
    fn info(&self) -> ModelInfo {
        self.0.info.get_or_init(|| catalog::describe(&self.0.settings, &self.0.target)).clone()
    }

    async fn call(&self, request: Request) -> Result<Reply, ModelError> {
        let model = &*self.0;
        // Held until a failure is explained, so that a cool-down starts before the next request gets this place.
        let _place = model.gate.enter(request.team_key()).await.map_err(|left| {
            let message = format!("{} is cooling down after a rate limit", model.target.shown);
            ModelError::new(ModelErrorKind::Cooling, message).retry_after(left)
        })?;
        let (quirks, started, limit) = (model.learner.quirks(), Instant::now(), model.settings.total_limit());
        let outcome = match model.settings.api.unwrap_or_default() {
            Api::Chat => timeout(limit, model.exchange::<chat::Chunks>(&request, quirks)).await,
            Api::Responses => timeout(limit, model.exchange::<responses::Items>(&request, quirks)).await,
        };
        let reply = outcome
            .unwrap_or(Err(Failure::Late { setting: "timeout", limit }))
            .map_err(|failure| model.explain(failure, quirks, started))?;
        model.warn_of_silent_faults(&request, &reply);
        Ok(reply)
    }

    fn fallback(&self) -> Option<AnyModel> {
        self.0.fallback.clone()
    }

    fn provider(&self) -> Provider<'_> {
        let url = &self.0.target.url;
        Provider { name: "openai", server: url.host_str().zip(url.port_or_known_default()) }
    }
}

impl Inner {
    /// Sends the request and reads its reply.
    async fn exchange<R: Reader>(&self, request: &Request, quirks: Quirks) -> Result<Reply, Failure> {
        let body = Body::new(request, &self.fields, Style::new(&self.settings, &self.origin, quirks));
        let (mut reader, mut draft) = (R::default(), Draft::new(request));
        let opening = async {
            let mut events = self.transport.post(body, request.max_output_tokens()).await?;
            self.contact.made();
            self.gate.accepted();
            while draft.is_blank()
                && let Some(event) = events.next().await?
            {
                reader.read(event, &mut draft)?;
            }
            Ok(events)
        };
        let limit = self.settings.first_output_limit();
        let late = Failure::Late { setting: "first_output_timeout", limit };
        let mut events = timeout(limit, opening).await.unwrap_or(Err(late))?;
        while let Some(event) = events.next().await.map_err(Failure::after_output)? {
            reader.read(event, &mut draft).map_err(Failure::after_output)?;
        }
        if !events.finish() && !draft.is_finished() && self.settings.require_finish.unwrap_or(true) {
            return Err(Failure::CutShort);
        }
        let echo = reader.finish(&mut draft)?;
        draft.into_reply(&self.origin, echo)
    }

    /// Some servers answer as if all were well when they have lost a tool call or most of the prompt.
    fn warn_of_silent_faults(&self, request: &Request, reply: &Reply) {
        let model = &self.settings.name;
        if reply.calls.is_empty() && reply.text.trim_start().starts_with("<tool_call>") {
            tracing::warn!(model, "a tool call came as plain text and is not run: turn on the server's tool parser");
        }
        let sent_bytes: usize = request.messages().iter().map(|message| message.text().len()).sum();
        // A token is about four bytes, so even very repetitive text stays under this.
        let least_tokens = sent_bytes as u64 / 16;
        if let Some(tokens) = reply.tokens.filter(|tokens| least_tokens > 1000 && tokens.input < least_tokens) {
            self.cut_prompt_warning.call_once(|| {
                tracing::warn!(
                    model,
                    sent_bytes,
                    input_tokens = tokens.input,
                    "the server seems to cut prompts short: enlarge its window, or set `context_tokens` to match it"
                );
            });
        }
    }
}

impl fmt::Debug for OpenAi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAi")
            .field("name", &self.0.settings.name)
            .field("url", &self.0.target.shown)
            .finish_non_exhaustive()
    }
}
