//! Where requests go, and the secrets that go with them.

use async_openai::config::{Config, OPENAI_API_BASE};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use super::{Api, Settings, SettingsError};
use crate::secrets::{Secrets, names_a_variable};

const DEFAULT_KEY: &str = "OPENAI_API_KEY";
const DEFAULT_URL: &str = "OPENAI_BASE_URL";

/// Looks up a variable. Tests bring their own, since the process's can't be changed safely.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A variable of the process. One that is blank counts as not set.
pub(super) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// A checked URL with its headers. It replaces async-openai's own config, which sends `OPENAI_*` values anywhere.
pub(super) struct Target {
    pub(super) url: Url,
    /// The base URL, without its query.
    pub(super) base: String,
    /// The URL for messages, without its query.
    pub(super) shown: String,
    /// The variable that the key came from, or would have if it were set.
    pub(super) key_variable: Option<String>,
    key: SecretString,
    headers: HeaderMap,
    secrets: Secrets<4>,
}

impl Target {
    pub(super) fn new(settings: &Settings, key: Option<&str>, env: Environment<'_>) -> Result<Self, SettingsError> {
        let default_url = parse_url(DEFAULT_URL, &env(DEFAULT_URL).unwrap_or_else(|| OPENAI_API_BASE.into()));
        let mut url = match &settings.base_url {
            Some(text) => parse_url("`base_url`", text)?,
            None => default_url.clone()?,
        };
        let base = without_query(&url);
        let takes_default_key = base == OPENAI_API_BASE || default_url.is_ok_and(|url| without_query(&url) == base);
        let path = match settings.api.unwrap_or_default() {
            Api::Chat => "chat/completions",
            Api::Responses => "responses",
        };
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));

        let mut secrets = Secrets::default();
        url.query_pairs().filter(|(name, _)| name != "api-version").for_each(|(_, value)| secrets.add(&value));
        let mut target = Self {
            secrets,
            shown: without_query(&url),
            url,
            base,
            key_variable: None,
            key: SecretString::default(),
            headers: HeaderMap::new(),
        };
        target
            .headers
            .insert(header::USER_AGENT, HeaderValue::from_static(concat!("troupe/", env!("CARGO_PKG_VERSION"))));
        for (name, value) in &settings.headers {
            target.add_header("headers", name, value.trim())?;
        }
        let key = match key {
            Some(key) => Some(key.to_owned()),
            None => target.find_key(settings, takes_default_key, env)?,
        };
        if let Some(key) = key {
            target.add_key(key.trim(), settings.api_key_header.as_deref())?;
        }
        Ok(target)
    }

    fn find_key(
        &mut self,
        settings: &Settings,
        takes_default: bool,
        env: Environment<'_>,
    ) -> Result<Option<String>, SettingsError> {
        let fail = |message: String| Err(SettingsError::new("api_key_env", message));
        let name = match settings.api_key_env.as_deref() {
            Some(name) => name,
            None if takes_default && !self.headers.contains_key(header::AUTHORIZATION) => DEFAULT_KEY,
            None => return Ok(None),
        };
        if let Some(key) = env(name) {
            self.key_variable = Some(name.into());
            return Ok(Some(key));
        }
        // A key that was pasted here by mistake must not be shown.
        if !names_a_variable(name) {
            return fail(
                "`api_key_env` names no variable that is set: give a name like MY_API_KEY, not the key".into(),
            );
        }
        if settings.api_key_env.is_some() {
            return fail(format!("{name} is not set: set it to the key for {}, or change `api_key_env`", self.base));
        }
        if self.is_openai() {
            return fail(format!(
                "{name} is not set: set it to your OpenAI key, or set {DEFAULT_URL} to another server"
            ));
        }
        self.key_variable = Some(name.into());
        Ok(None)
    }

    fn add_key(&mut self, key: &str, header: Option<&str>) -> Result<(), SettingsError> {
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            let place = self.key_variable.as_ref().map_or("the key".into(), |name| format!("the key in {name}"));
            let problem = "is empty, or has a line break or another character that no key has: copy it again";
            return Err(SettingsError::new("api_key_env", format!("{place} {problem}")));
        }
        self.key = key.into();
        match header {
            Some(name) => self.add_header("api_key_header", name, key),
            None => self.add_header("api_key_env", "authorization", &format!("Bearer {key}")),
        }
    }

    fn add_header(&mut self, setting: &'static str, name: &str, value: &str) -> Result<(), SettingsError> {
        let fail = |problem: &str| SettingsError::new(setting, format!("`{setting}` {problem}"));
        let name = HeaderName::try_from(name)
            .map_err(|_| fail("has a name that no header can have: use only letters, digits and `-`"))?;
        if [header::CONTENT_LENGTH, header::CONTENT_TYPE, header::TRANSFER_ENCODING].contains(&name) {
            return Err(fail(&format!("has `{name}`, which Troupe sets itself: remove it")));
        }
        let mut checked = HeaderValue::try_from(value)
            .map_err(|_| fail(&format!("has a line break or control character in `{name}`: remove it")))?;
        checked.set_sensitive(true);
        self.headers.insert(name, checked);
        self.secrets.add(value);
        Ok(())
    }

    pub(super) fn is_openai(&self) -> bool {
        self.base == OPENAI_API_BASE
    }

    /// The key, which is empty if there is none.
    pub(super) fn key(&self) -> &str {
        self.key.expose_secret()
    }

    /// `text` without the key and the values of headers, which servers quote in their errors.
    pub(super) fn hide_secrets(&self, text: &str) -> String {
        self.secrets.hide(text.to_owned())
    }
}

impl Config for Target {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, _path: &str) -> String {
        self.url.to_string()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        &self.base
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

fn parse_url(source: &str, text: &str) -> Result<Url, SettingsError> {
    let fail = |problem: &str| SettingsError::new("base_url", format!("{source} {problem}"));
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        // What has a password or a query in it may hold a key.
        let quoted = if text.contains(['@', '?']) { String::new() } else { format!("({text:?}) ") };
        fail(&format!("{quoted}is not an http or https URL: write it like http://127.0.0.1:8080/v1"))
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(fail("has a user name or password in it: remove that, and use `api_key_env` or `headers`"));
    }
    match ["/chat/completions", "/responses"].iter().find(|end| url.path().trim_end_matches('/').ends_with(**end)) {
        Some(end) => Err(fail(&format!("ends in {end}, which Troupe adds itself: remove that part"))),
        None => Ok(url),
    }
}

fn without_query(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}
