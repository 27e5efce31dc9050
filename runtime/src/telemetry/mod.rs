//! Traces and metrics.
//!
//! A runtime always makes `tracing` spans, with the target `troupe` and the fields of OpenTelemetry's GenAI conventions.
//! The feature `otlp` adds a layer that exports them, and the feature `metrics` adds Prometheus metrics.

#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "otlp")]
mod otlp;

#[cfg(feature = "metrics")]
pub use self::metrics::METRICS_CONTENT_TYPE;
#[cfg(feature = "otlp")]
pub use self::otlp::{Otlp, OtlpError};
use crate::Builder;

impl Builder {
    /// Puts prompts, replies, arguments, results and errors' messages in spans. By default they hold none of these.
    pub fn trace_content(mut self, traces: bool) -> Self {
        self.options.traces_content = traces;
        self
    }
}
