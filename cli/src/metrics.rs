//! `/metrics`. It spans all tenants, so it has a listener of its own.

use std::net::SocketAddr;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use tokio::net::TcpListener;
use troupe::{Runtime, telemetry::METRICS_CONTENT_TYPE};

use crate::{exit::Fault, output};

/// Serves until the process ends, so that a drain can be watched.
pub(crate) async fn serve(address: SocketAddr, runtime: Runtime) -> Result<(), Fault> {
    let socket = TcpListener::bind(address).await.and_then(|socket| Ok((socket.local_addr()?, socket)));
    let (address, socket) = socket.map_err(|error| {
        Fault::failed("listen_failed", format!("can't listen on {address}: {error}; choose another with --metrics"))
    })?;
    let scrape = async move || ([(CONTENT_TYPE, METRICS_CONTENT_TYPE)], runtime.metrics().unwrap_or_default());
    tokio::spawn(axum::serve(socket, Router::new().route("/metrics", get(scrape))).into_future());
    output::note(format!("Metrics:   http://{address}/metrics"));
    Ok(())
}
