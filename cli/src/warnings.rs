//! The library's warnings and errors, on stderr.

use std::{
    collections::BTreeSet,
    fmt::{Debug, Write},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, SyncSender},
    },
    thread,
    time::SystemTime,
};

use tracing::{Event, Level, Metadata, Subscriber, field::Field};
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, filter_fn},
    layer::Context,
    registry::LookupSpan,
};

use crate::{output, render::text};

/// How many lines of a log may wait for stderr, and how long one may be.
const BACKLOG: usize = 256;
const LINE_CHARS: usize = 2000;

#[derive(Clone)]
pub(crate) enum Warnings {
    /// Faults that come with no error, each once. They are printed last, where live progress can't draw over them.
    Gathered(Arc<Mutex<BTreeSet<String>>>),
    /// All of them, as they happen. A thread writes them, so that a stderr that nobody reads holds no team up.
    Logged { entries: SyncSender<Entry>, dropped: Arc<AtomicU64> },
}

pub(crate) enum Entry {
    Line(String),
    /// Dropped once all that came before it is written.
    Mark(#[expect(dead_code, reason = "only its drop matters")] mpsc::Sender<()>),
}

impl Warnings {
    pub(crate) fn gathered() -> Self {
        Self::Gathered(Arc::default())
    }

    pub(crate) fn logged() -> Self {
        Self::logged_to(output::note)
    }

    fn logged_to(write: impl Fn(String) + Send + 'static) -> Self {
        let ((entries, waiting), dropped) = (mpsc::sync_channel(BACKLOG), Arc::<AtomicU64>::default());
        let unreported = dropped.clone();
        thread::spawn(move || {
            for entry in waiting {
                if let Entry::Line(line) = entry {
                    write(line);
                }
                if let lines @ 1.. = unreported.swap(0, Relaxed) {
                    write(stamped(&format!("warning: stderr was too slow for {}", text::counted(lines, "line"))));
                }
            }
        });
        Self::Logged { entries, dropped }
    }

    pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let targets: &[&str] = match self {
            Self::Gathered(_) => &["troupe::openai", "troupe::telemetry"],
            Self::Logged { .. } => &["troupe"],
        };
        let wanted = move |event: &Metadata<'_>| {
            let is_ours = targets.iter().any(|target| event.target().starts_with(target));
            *event.level() <= Level::WARN && (is_ours || event.name() == "BatchSpanProcessor.SpanDroppingStarted")
        };
        self.clone().with_filter(filter_fn(wanted).with_max_level_hint(LevelFilter::WARN))
    }

    /// Prints what has not been printed yet.
    pub(crate) fn finish(&self) {
        match self {
            Self::Gathered(lines) => lines.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(output::note),
            Self::Logged { entries, .. } => {
                let (mark, written) = mpsc::channel();
                let _ = entries.try_send(Entry::Mark(mark));
                let _ = written.recv_timeout(output::NOTICEABLE);
            }
        }
    }
}

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut model, mut message, mut details) = (String::new(), String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let value = format!("{value:?}");
            let _ = match field.name() {
                "model" => write!(model, "model {}: ", value.trim_matches('"')),
                "message" => write!(message, "{}", value.trim_matches('"')),
                name => write!(details, " {name}={value}"),
            };
        });
        let level = if *event.metadata().level() == Level::ERROR { "error" } else { "warning" };
        let line = format!("{level}: {model}{message}");
        match self {
            Self::Gathered(lines) => _ = lines.lock().unwrap_or_else(PoisonError::into_inner).insert(text::line(&line)),
            Self::Logged { entries, dropped } => {
                if entries.try_send(Entry::Line(stamped(&(line + &details)))).is_err() {
                    dropped.fetch_add(1, Relaxed);
                }
            }
        }
    }
}

fn stamped(line: &str) -> String {
    format!("{} {}", humantime::format_rfc3339_millis(SystemTime::now()), text::excerpt(line, LINE_CHARS))
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::prelude::*;

    use super::*;

    #[test]
    fn a_log_has_one_harmless_line_for_each_warning_and_counts_those_that_a_stuck_stderr_lost() {
        let (stderr, lines) = mpsc::sync_channel(0);
        let warnings = Warnings::logged_to(move |line| stderr.send(line).unwrap());
        // Other tests' threads reach none of these callsites, so a subscriber for this thread is enough.
        tracing::subscriber::with_default(tracing_subscriber::registry().with(warnings.layer()), || {
            tracing::info!(target: "troupe", "not a warning");
            tracing::error!(target: "another", "not ours");
            tracing::error!(target: "troupe_actors::keeper", error = %"a\nb\x1b[2J", "the team stopped");
            (0..1000).for_each(|_| tracing::warn!(target: "troupe", "{}", "long ".repeat(1000)));
        });
        drop(warnings);
        let lines: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect();
        assert_eq!(lines[0], "error: the team stopped error=a b\\u001b[2J");
        let lost = lines[1].strip_prefix("warning: stderr was too slow for ").unwrap().strip_suffix(" lines").unwrap();
        assert_eq!(lines[2..].len() + lost.parse::<usize>().unwrap(), 1000);
        assert!(lines[2..].len() <= BACKLOG && lines[2].chars().count() == LINE_CHARS + 1);
    }
}
