//! Every answer that is not a success: its status, and a body that names the cause.

use axum::{
    Json,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Code, Error, Refusal, StoreError, size};

/// Why a call was not carried out.
#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Problem {
    #[serde(skip)]
    http: StatusCode,
    /// `refused` if the team declined the call, and otherwise `error`.
    #[schemars(extend("enum" = ["refused", "error"]))]
    status: &'static str,
    /// Why, for programs.
    code: String,
    /// Why, and what to do.
    message: String,
}

impl Problem {
    pub(super) fn new(http: StatusCode, code: &str, message: impl ToString) -> Self {
        // Messages quote what callers sent, which can be of any size.
        Self { http, status: "error", code: code.into(), message: size::prefix(&message.to_string(), 2000).into() }
    }

    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { code, message, .. }: Refusal) -> Self {
        let passing = matches!(code, Code::Busy | Code::OutcomeUnknown);
        let http = if passing { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::CONFLICT };
        Self { http, status: "refused", code: code.to_string(), message }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (http, code, message) = match error {
            Error::Refused(refusal) => return refusal.into(),
            Error::Invalid(_) => return Self::invalid(error),
            Error::UnknownTeam(_) => return Self::new(StatusCode::NOT_FOUND, "unknown_team", error),
            Error::UnknownLead(lead) => {
                return Self::new(StatusCode::CONFLICT, "unknown_lead", format!("this server has no lead `{lead}`"));
            }
            Error::Store(StoreError::Replaced(_)) => {
                return Self::new(StatusCode::CONFLICT, "replaced", "the team was deleted or replaced meanwhile");
            }
            Error::ShutDown => {
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, "shutting_down", "the server is shutting down");
            }
            Error::Store(StoreError::Damaged { .. }) => {
                (StatusCode::INTERNAL_SERVER_ERROR, "store_damaged", "the team's log is damaged")
            }
            Error::Store(_) => (StatusCode::SERVICE_UNAVAILABLE, "store_failed", "the store can't be used now"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "failed", "the team stopped on a fault of the server's"),
        };
        // The cause can name the server's paths and hosts, so only its operator is told.
        tracing::error!(%error, "a request failed");
        Self::new(http, code, format!("{message}; the server's log has the cause"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.http, Json(&self)).into_response();
        let (name, value) = match self.http {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

pub(super) async fn no_route() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "unknown_route", "there is no such route; openapi.json lists them")
}

pub(super) async fn wrong_method(method: Method) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", format!("this route does not take {method}"))
}
