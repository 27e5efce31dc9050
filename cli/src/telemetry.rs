//! The process's one `tracing` subscriber: warnings for stderr, and spans for a collector if the environment names one.

use std::time::Duration;

use tracing::Subscriber;
use tracing_subscriber::prelude::*;
use troupe::{Builder, Runtime, telemetry::Otlp};

use crate::{args::Command, output, render::text, warnings::Warnings};

/// How long the tasks that are left have to be dropped at exit, and then the collector to take the last spans.
const DROPPING: Duration = Duration::from_millis(500);
const FLUSHING: Duration = Duration::from_secs(2);

pub(crate) struct Telemetry {
    warnings: Warnings,
    otlp: Option<Otlp>,
}

impl Telemetry {
    pub(crate) fn install(command: &Command) -> Self {
        let warnings = if matches!(command, Command::Serve(_)) { Warnings::logged() } else { Warnings::gathered() };
        let runs_members =
            matches!(command, Command::Run(_) | Command::Resume(_) | Command::Serve(_) | Command::Demo(_));
        // Other programs read these variables too, so values that suit only them are no reason to stop.
        let otlp = if runs_members { Otlp::from_env("troupe") } else { Ok(None) }.unwrap_or_else(|error| {
            output::note(text::line(&format!("warning: no traces are exported: {error}")));
            None
        });
        let telemetry = Self { warnings, otlp };
        telemetry.subscriber().init();
        telemetry
    }

    fn subscriber(&self) -> impl Subscriber + use<> {
        tracing_subscriber::registry().with(self.warnings.layer()).with(self.otlp.as_ref().map(Otlp::layer))
    }

    /// Sends the last spans and prints the last warnings. It waits for no blocking task, such as a search that was given up.
    pub(crate) fn finish(self, tokio: tokio::runtime::Runtime) {
        match self.otlp {
            Some(otlp) => {
                // A cancelled call holds its span open, and with it the run's, until its task is dropped.
                tokio.shutdown_timeout(DROPPING);
                otlp.finish(FLUSHING);
            }
            None => std::mem::forget(tokio),
        }
        self.warnings.finish();
    }
}

/// A builder for a runtime that runs members.
pub(crate) fn builder() -> Builder {
    let capture = std::env::var("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").unwrap_or_default();
    Runtime::builder().trace_content(matches!(&*capture.to_lowercase(), "true" | "span_only" | "span_and_event"))
}

#[cfg(test)]
mod tests {
    use tracing::level_filters::LevelFilter;

    use super::*;

    #[test]
    fn with_no_export_spans_are_off_at_their_first_check() {
        let telemetry = Telemetry { warnings: Warnings::gathered(), otlp: None };
        assert_eq!(telemetry.subscriber().max_level_hint(), Some(LevelFilter::WARN));
    }
}
