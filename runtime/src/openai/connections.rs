//! Connections that are kept between requests, and the one race that keeping them brings.
//!
//! A server may close a kept connection just as a request is written to it, and llama.cpp does after every stream. That
//! request never reached a model, so it is no attempt: it goes out again on a new connection.

use std::{
    cell::Cell,
    error::Error,
    time::{Duration, Instant},
};

use tower::util::MapRequestLayer;

use crate::http_client;

/// A close that crossed a request arrives within a round trip. After a later one, the model may have been at work.
const CROSSING_LIMIT: Duration = Duration::from_secs(1);

tokio::task_local! {
    /// Whether the request in hand opened a connection, which reqwest does not say.
    static DIALLED: Cell<bool>;
}

pub(super) struct Connections {
    pub(super) pooled: reqwest::Client,
    fresh: reqwest::Client,
}

impl Connections {
    pub(super) fn new(url: &reqwest::Url) -> Result<Self, Box<dyn Error>> {
        let builder = http_client::builders(url)?;
        Ok(Self {
            pooled: builder().connector_layer(MapRequestLayer::new(note_dial)).build()?,
            fresh: builder().pool_max_idle_per_host(0).build()?,
        })
    }

    /// Sends a request, and gives the head of its response.
    pub(super) async fn send(&self, request: reqwest::Request) -> reqwest::Result<reqwest::Response> {
        let (copy, started) = (request.try_clone(), Instant::now());
        let sending = async { (self.pooled.execute(request).await, DIALLED.with(Cell::get)) };
        match (DIALLED.scope(Cell::new(false), sending).await, copy) {
            ((Err(_), false), Some(copy)) if started.elapsed() < CROSSING_LIMIT => self.fresh.execute(copy).await,
            ((response, _), _) => response,
        }
    }
}

fn note_dial<T>(destination: T) -> T {
    // A dial that lost the race to a freed connection goes on in a task of its own.
    let _ = DIALLED.try_with(|dialled| dialled.set(true));
    destination
}
