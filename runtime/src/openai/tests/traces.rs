//! Captures what the adapter and its dependencies trace.

use std::{fmt::Debug, sync::Arc};

use parking_lot::Mutex;
use tracing::{Dispatch, Event, Metadata, Subscriber, field::Field, span, subscriber::DefaultGuard};

/// Everything that is traced on this thread while it lasts.
pub(super) struct Traces {
    text: Arc<Mutex<String>>,
    _guards: (DefaultGuard, Dispatch),
}

struct Recorder(Arc<Mutex<String>>);

impl Traces {
    pub(super) fn start() -> Self {
        let text = Arc::<Mutex<String>>::default();
        // With a lone subscriber, tracing lets another thread's test decide that a call site is of no interest.
        let second = Dispatch::new(Recorder(Arc::default()));
        Self { _guards: (tracing::subscriber::set_default(Recorder(text.clone())), second), text }
    }

    pub(super) fn text(&self) -> String {
        self.text.lock().clone()
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, value: &dyn Debug| self.0.lock().push_str(&format!("{value:?}\n")));
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
