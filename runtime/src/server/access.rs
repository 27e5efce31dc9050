//! Who a request comes from.

use axum::http::{
    HeaderMap, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN},
    request::Parts,
};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use troupe_actors::TeamKey;

use super::problem::Problem;
use crate::{Error, Text, size};

/// A shorter token could be guessed.
const TOKEN_CHARS: usize = 16;

/// A principal of a tenant.
///
/// To use your own authentication, insert one into a request's extensions before it reaches the router.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub(super) tenant: Text,
    pub(super) principal: Text,
    pub(super) raises_budgets: bool,
}

impl Caller {
    /// Someone who sees the teams of `tenant`, and whose calls are logged under `principal`.
    pub fn new(tenant: &str, principal: &str) -> Result<Self, Error> {
        TeamKey::new(tenant, "any")?;
        if principal.trim().is_empty() || principal.len() > size::KEY_BYTES {
            return Err(Error::Invalid(format!("a principal's name takes 1 to {} bytes", size::KEY_BYTES)));
        }
        Ok(Self { tenant: tenant.into(), principal: principal.into(), raises_budgets: false })
    }

    /// Sets whether they may give a run a larger budget than its lead has. By default they can only lower it.
    #[must_use]
    pub fn raise_budget(self, raises_budgets: bool) -> Self {
        Self { raises_budgets, ..self }
    }

    /// Whose teams they see.
    pub fn tenant(&self) -> &str {
        &self.tenant
    }

    /// Who their calls are logged under.
    pub fn principal(&self) -> &str {
        &self.principal
    }
}

/// Bearer tokens, and whose each is.
#[derive(Debug, Default)]
pub struct Access(Vec<(SecretString, Caller)>);

impl Access {
    /// No tokens.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a request with `Authorization: Bearer SECRET` to come from `caller`.
    ///
    /// The secret must be at least 16 visible ASCII characters, and belong to no other caller.
    pub fn add(&mut self, secret: &str, caller: Caller) -> Result<(), Error> {
        // A token that was read from a file often ends with its line.
        let secret = secret.trim();
        if secret.len() < TOKEN_CHARS || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Invalid(format!(
                "a token must be at least {TOKEN_CHARS} visible ASCII characters; `openssl rand -hex 24` makes one"
            )));
        }
        if let Some(Caller { tenant, principal, .. }) = self.find(secret) {
            return Err(Error::Invalid(format!("{principal} of {tenant} has the same token; give each its own")));
        }
        self.0.push((secret.into(), caller));
        Ok(())
    }

    fn find(&self, given: &str) -> Option<&Caller> {
        let is_given = |secret: &SecretString| secret.expose_secret().as_bytes().ct_eq(given.as_bytes()).into();
        self.0.iter().find(|(secret, _)| is_given(secret)).map(|(_, caller)| caller)
    }

    pub(super) fn caller(&self, request: &Parts) -> Result<Caller, Problem> {
        if let Some(caller) = request.extensions.get::<Caller>() {
            return if may_be_forged(request) {
                Err(Problem::new(StatusCode::FORBIDDEN, "cross_site", "a page of another origin can't make this call"))
            } else {
                Ok(caller.clone())
            };
        }
        let unauthorized = |message| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message);
        let given = bearer(&request.headers).ok_or_else(|| unauthorized("send `Authorization: Bearer TOKEN`"))?;
        self.find(given).cloned().ok_or_else(|| unauthorized("the token is not one of this server's"))
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// The application may go by a cookie, which a browser also sends with a form on another origin's page.
fn may_be_forged(request: &Parts) -> bool {
    let text = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let from_elsewhere = match text("sec-fetch-site") {
        Some(site) => !matches!(site, "same-origin" | "none"),
        // Over plain HTTP, a browser sends that header only to loopback.
        None => text(ORIGIN.as_str())
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(HOST.as_str()))),
    };
    // A browser sends neither of these to another origin unless the application's CORS policy lets it.
    let is_allowed = bearer(&request.headers).is_some()
        || text(CONTENT_TYPE.as_str()).is_some_and(|kind| kind.starts_with("application/json"));
    from_elsewhere && !request.method.is_safe() && !is_allowed
}
