//! The models that a team file's agents use, each built once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{excerpt::looks_like_api_key, tables::Set};
use crate::{
    AnyModel, Price, Reply, SetupError,
    define::{CHAIN, at, hint},
    openai::{Builder, Endpoints, Settings},
    testing::Scripted,
};

/// The model of an agent that names none. Without a table of this name it comes from the environment.
pub(super) const DEFAULT: &str = "default";

/// Whether the variables that hold API keys must be set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keys {
    Required,
    Optional,
}

pub(super) struct Models<'a> {
    tables: &'a BTreeMap<String, Settings>,
    /// With none, every model is a stand-in.
    keys: Option<Keys>,
    endpoints: Endpoints,
    built: HashMap<&'a str, AnyModel>,
}

impl<'a> Models<'a> {
    /// Checks the fallbacks of every table, used or not.
    pub(super) fn new(tables: &'a BTreeMap<String, Settings>, keys: Option<Keys>) -> Result<Self, SetupError> {
        let models = Self { tables, keys, endpoints: Endpoints::new(), built: HashMap::new() };
        tables.keys().try_for_each(|name| models.check_fallbacks(name))?;
        Ok(models)
    }

    fn check_fallbacks(&self, first: &'a str) -> Result<(), SetupError> {
        let (mut chain, mut last) = (vec![first], first);
        while let Some(next) = self.tables.get(last).and_then(|settings| settings.fallback.as_deref()) {
            let path = ["models", last, "fallback"];
            self.require(&path, next)?;
            if chain.contains(&next) {
                let circle = chain.join(" → ");
                return Err(at(path, format!("the fallbacks go in a circle ({circle} → {next}); remove one")));
            }
            if chain.len() == CHAIN {
                return Err(at(
                    path,
                    format!("`{first}` and its fallbacks are above the limit of {CHAIN}; remove one"),
                ));
            }
            chain.push(next);
            last = next;
        }
        Ok(())
    }

    fn require(&self, path: &[&str], name: &str) -> Result<(), SetupError> {
        if name == DEFAULT || self.tables.contains_key(name) {
            return Ok(());
        }
        let others = self.tables.keys().map(String::as_str).filter(|name| *name != DEFAULT);
        let hint = hint(name, [DEFAULT].into_iter().chain(others));
        Err(at(path.iter().copied().chain([name]), format!("there is no [models.{name}] table; {hint}")))
    }

    /// Every table and fallback, and every model that has been asked for.
    pub(super) fn names(&self) -> BTreeSet<&'a str> {
        let fallbacks = self.tables.values().filter_map(|table| table.fallback.as_deref());
        self.tables.keys().map(String::as_str).chain(fallbacks).chain(self.built.keys().copied()).collect()
    }

    /// The model that the key at `path` names.
    pub(super) fn get(&mut self, path: &[&str], name: &'a str) -> Result<AnyModel, SetupError> {
        self.require(path, name)?;
        if let Some(model) = self.built.get(name) {
            return Ok(model.clone());
        }
        let model = match self.keys {
            Some(keys) => self.build(path, name, keys)?,
            None => stand_in(),
        };
        self.built.insert(name, model.clone());
        Ok(model)
    }

    fn build(&mut self, path: &[&str], name: &str, keys: Keys) -> Result<AnyModel, SetupError> {
        let table = self.tables.get(name);
        let fallback = table.and_then(|table| table.fallback.as_deref());
        let fallback = fallback.map(|next| self.get(&["models", name, "fallback"], next)).transpose()?;
        let built = table.cloned().map_or_else(Settings::from_env, Ok).and_then(|settings| {
            let key = (keys == Keys::Optional && lacks_key(&settings)).then_some("unused");
            let builder = Builder::from(settings).endpoints(&self.endpoints);
            builder.set(key, Builder::api_key).set(fallback, Builder::fallback).build()
        });
        built.map(AnyModel::new).map_err(|error| match table {
            Some(_) => at(["models", name, error.setting()], format!("model `{name}`: {error}")),
            None => at(path.iter().copied(), format!("there is no [models.{DEFAULT}] table, and {error}")),
        })
    }
}

/// Whether the key's variable is merely unset. A key that was pasted in place of its name is a fault of the file.
fn lacks_key(settings: &Settings) -> bool {
    let name = settings.api_key_env.as_deref().unwrap_or("OPENAI_API_KEY");
    names_variable(name) && std::env::var(name).unwrap_or_default().trim().is_empty()
}

/// Whether this is a variable's name, and not the secret that belongs in the variable.
pub(super) fn names_variable(name: &str) -> bool {
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name && !looks_like_api_key(name)
}

/// A model that passes every check and is never called.
pub(super) fn stand_in() -> AnyModel {
    AnyModel::new(Scripted::new([Reply::say("")]).price(Price::default()))
}
