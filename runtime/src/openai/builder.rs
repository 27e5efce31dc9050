//! Turns settings into a model.

use std::sync::{Arc, Once, OnceLock};

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use troupe_actors::{AnyModel, Model};

use super::{
    Endpoints, Inner, OpenAi, Settings, SettingsError, body,
    failure::Contact,
    quirks::Learner,
    target::{Environment, Target, variable},
    transport::Transport,
};

/// The settings of an [`OpenAi`] model that is yet to be built.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(super) settings: Settings,
    api_key: Option<SecretString>,
    fallback: Option<AnyModel>,
    endpoints: Endpoints,
}

impl From<Settings> for Builder {
    fn from(settings: Settings) -> Self {
        Self { settings, api_key: None, fallback: None, endpoints: Endpoints::new() }
    }
}

impl Builder {
    /// The key itself, in place of a variable that holds it.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into().into()), ..self }
    }

    /// The model to use once this one's retries are spent.
    pub fn fallback(self, model: impl Model) -> Self {
        Self { fallback: Some(AnyModel::new(model)), ..self }
    }

    /// Shares cool-downs and `max_concurrent` with the other models that are given these `endpoints`.
    pub fn endpoints(self, endpoints: &Endpoints) -> Self {
        Self { endpoints: endpoints.clone(), ..self }
    }

    /// Adds a request header. Its value is kept as secret as the key.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.headers.insert(name.into(), value.into());
        self
    }

    /// Adds a field to the request body.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.body.insert(name.into(), value.into());
        self
    }

    /// Adds a phrase, in any case, that marks an error as a full context window.
    pub fn overflow_pattern(mut self, phrase: impl Into<String>) -> Self {
        self.settings.overflow_patterns.push(phrase.into());
        self
    }

    /// Checks the settings and reads the key. It opens no connection and no file.
    pub fn build(self) -> Result<OpenAi, SettingsError> {
        self.build_in(&variable)
    }

    pub(super) fn build_in(self, environment: Environment<'_>) -> Result<OpenAi, SettingsError> {
        let Self { settings, api_key, fallback, endpoints } = self;
        settings.check()?;
        let target = Arc::new(Target::new(&settings, api_key.as_ref().map(ExposeSecret::expose_secret), environment)?);
        Ok(OpenAi(Arc::new(Inner {
            origin: format!("{} at {}", settings.name, target.shown).into(),
            fields: body::fixed_fields(&settings),
            transport: Transport::new(target.clone(), settings.idle_limit()),
            gate: endpoints.gate(&target, &settings)?,
            learner: Learner::new(&settings, &target),
            contact: Contact::default(),
            info: OnceLock::new(),
            cut_prompt_warning: Once::new(),
            settings,
            target,
            fallback,
        })))
    }
}
