//! One HTTP request through async-openai, under a service of our own that never retries and sees the whole response.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_openai::{Client, config::Config, error::OpenAIError, middleware::HttpRequestFactory};

use parking_lot::Mutex;
use serde::{Serialize, de::IgnoredAny};
use tokio::time::timeout;

use super::{connections::Connections, failure::Failure, frames::Frames, rejection::Rejection, target::Target};
use crate::http_client::root_cause;

/// How a model's requests travel.
pub(super) struct Transport {
    target: Arc<Target>,
    idle_limit: Duration,
    /// Made on first use, because it reads the system's certificates.
    http: OnceLock<Result<Arc<Connections>, String>>,
}

impl Transport {
    pub(super) fn new(target: Arc<Target>, idle_limit: Duration) -> Self {
        Self { target, idle_limit, http: OnceLock::new() }
    }

    /// Sends `body`, and gives the reply's.
    pub(super) async fn post(&self, body: impl Serialize, max_output_tokens: u64) -> Result<Frames, Failure> {
        let http = self
            .http
            .get_or_init(|| Connections::new(&self.target.url).map(Arc::new).map_err(|error| root_cause(&*error)));
        let attempt = Attempt {
            http: http.clone().map_err(Failure::NoClient)?,

            idle_limit: self.idle_limit,
            max_output_tokens,
            reply: Arc::default(),
        };
        let reply = attempt.reply.clone();
        let client = Client::build(attempt.http.pooled.clone(), self.target.clone() as Arc<dyn Config>)
            .with_http_service(tower::service_fn(move |request| attempt.clone().send(request)));
        // The target gives the URL, so this one call serves both APIs.
        let IgnoredAny = client.chat().create_byot(body).await?;
        reply.lock().take().ok_or_else(|| Failure::Broken("the request was never sent".into()))
    }
}

#[derive(Clone)]
struct Attempt {
    http: Arc<Connections>,
    idle_limit: Duration,
    max_output_tokens: u64,
    /// The body is left here, and async-openai is given an empty one.
    reply: Arc<Mutex<Option<Frames>>>,
}

impl Attempt {
    async fn send(self, request: HttpRequestFactory) -> Result<reqwest::Response, OpenAIError> {
        let sent = timeout(self.idle_limit, self.http.send(request.build().await?)).await;
        let response = sent.map_err(|_| Failure::idle(self.idle_limit))?.map_err(Failure::from)?;
        let refused = (!response.status().is_success()).then(|| (response.status(), response.headers().clone()));
        let frames = Frames::new(response, self.idle_limit, self.max_output_tokens);
        match refused {
            Some((status, headers)) => {
                Err(Failure::from(Rejection::of_response(status, &headers, &frames.into_excerpt().await)).into())
            }
            None => {
                *self.reply.lock() = Some(frames);
                Ok(http::Response::new("{}").into())
            }
        }
    }
}

impl From<Failure> for OpenAIError {
    fn from(failure: Failure) -> Self {
        Self::Boxed(Box::new(failure))
    }
}

impl From<OpenAIError> for Failure {
    fn from(error: OpenAIError) -> Self {
        match error {
            OpenAIError::Boxed(boxed) => {
                boxed.downcast().map_or_else(|other| Self::Broken(other.to_string()), |own| *own)
            }

            other => Self::Broken(root_cause(&other)),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() { Self::Unreachable } else { Self::Broken };
        kind(root_cause(&error.without_url()))
    }
}
