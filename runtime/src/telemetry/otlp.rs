//! Exporting Troupe's spans to an OpenTelemetry collector, as protobuf over HTTP.

use std::{
    fmt::{self, Display},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use opentelemetry::{InstrumentationScope, Key, StringValue, Value, trace::TracerProvider};
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    error::{OTelSdkError, OTelSdkResult},
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use reqwest::Url;
use tracing::{Level, Subscriber};
use tracing_subscriber::{Layer, filter::Targets, registry::LookupSpan};

use crate::http_client;

/// An export of spans, set up by the standard `OTEL_*` variables. It installs nothing by itself.
///
/// ```no_run
/// use tracing_subscriber::prelude::*;
/// use troupe::telemetry::Otlp;
///
/// let otlp = Otlp::from_env("my-service")?;
/// tracing_subscriber::registry().with(otlp.as_ref().map(Otlp::layer)).init();
/// // Run teams, and shut the runtime down.
/// if let Some(otlp) = otlp {
///     otlp.finish(std::time::Duration::from_secs(2));
/// }
/// # Ok::<(), troupe::telemetry::OtlpError>(())
/// ```
pub struct Otlp(SdkTracerProvider);

/// Why the `OTEL_*` variables can't be followed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OtlpError(String);

impl Otlp {
    /// The export that the environment asks for, or none if it names no endpoint.
    ///
    /// `service` is the service's name, unless the environment gives one.
    pub fn from_env(service: &str) -> Result<Option<Self>, OtlpError> {
        let is = |name, off: &str| variable(name).is_some_and(|value| value.eq_ignore_ascii_case(off));
        let is_off = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none");
        let Some((name, endpoint)) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
        // The URL is not quoted, since it may hold a key.
        let url = Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| OtlpError(format!("{name} must be a URL, such as http://localhost:4318")))?;
        if let Some((name, other)) = setting("PROTOCOL").filter(|(_, protocol)| protocol != "http/protobuf") {
            return Err(OtlpError(format!("{name} is `{other}`; use `http/protobuf`, and the collector's HTTP port")));
        }
        if let Some((name, other)) = setting("COMPRESSION").filter(|(_, compression)| compression != "none") {
            return Err(OtlpError(format!("{name} is `{other}`; use `none`, or leave it unset")));
        }
        let timeout = setting("TIMEOUT").map_or(Ok(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT), |(name, millis)| {
            millis.parse().map(Duration::from_millis).map_err(|_| OtlpError(format!("{name} must be milliseconds")))
        })?;

        // A connection would not outlive its batch's tokio runtime.
        let client = http_client::builders(&url)
            .and_then(|builder| Ok(builder().timeout(timeout).pool_max_idle_per_host(0).build()?))
            .map_err(|error| OtlpError(http_client::root_cause(&*error)))?;
        let builder = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
        let inner = builder.with_http_client(client).build().map_err(|error| OtlpError(error.to_string()))?;
        let exporter = Exporter { inner, is_failing: AtomicBool::new(false) };
        Ok(Some(Self(
            SdkTracerProvider::builder().with_resource(resource(service)).with_batch_exporter(exporter).build(),
        )))
    }

    /// A layer that exports Troupe's spans and no others.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let scope = InstrumentationScope::builder("troupe").with_version(env!("CARGO_PKG_VERSION")).build();
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer_with_scope(scope))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(Targets::new().with_target("troupe", Level::INFO))
    }

    /// Sends the spans that have closed, blocking for at most `limit`. If they are lost, that is logged as a warning.
    pub fn finish(self, limit: Duration) {
        if self.0.shutdown_with_timeout(limit).is_err() {
            warn_of_loss(format_args!("the collector did not take them in {limit:?}"));
        }
    }
}

impl fmt::Debug for Otlp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Otlp").finish_non_exhaustive()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// An exporter's setting for traces, or else for all signals, and the variable that gave it.
fn setting(setting: &str) -> Option<(String, String)> {
    let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{setting}"));
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

fn resource(service: &str) -> Resource {
    let found = Resource::builder().build();
    match found.get(&Key::new("service.name")) {
        Some(name) if !name.as_str().starts_with("unknown_service") => found,
        _ => Resource::builder().with_service_name(service.to_owned()).build(),
    }
}

fn warn_of_loss(cause: impl Display) {
    tracing::warn!("spans are being lost: {cause}; check OTEL_EXPORTER_OTLP_ENDPOINT and the collector");
}

/// It runs on the batching thread, so it needs nothing of the application's tokio runtime, which may have gone.
#[derive(Debug)]
struct Exporter {
    inner: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Exporter {
    async fn export(&self, mut batch: Vec<SpanData>) -> OTelSdkResult {
        batch.iter_mut().for_each(restore_arrays);
        let sent = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(tokio) => tokio.block_on(self.inner.export(batch)),
            Err(error) => Err(OTelSdkError::InternalFailure(error.to_string())),
        };
        // An outage is worth one warning, however long it lasts.
        if let (false, Err(error)) = (self.is_failing.swap(sent.is_err(), Relaxed), sent) {
            warn_of_loss(error);
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}

/// The conventions want an array here, which `tracing` can only carry as JSON.
fn restore_arrays(span: &mut SpanData) {
    for attribute in span.attributes.iter_mut().filter(|it| it.key.as_str() == "gen_ai.response.finish_reasons") {
        if let Ok(reasons) = serde_json::from_str::<Vec<String>>(&attribute.value.as_str()) {
            attribute.value = Value::Array(Vec::from_iter(reasons.into_iter().map(StringValue::from)).into());
        }
    }
}
