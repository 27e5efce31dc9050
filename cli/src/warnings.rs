//! Faults of a model server that come with no error. They are printed last, where live progress can't draw over them.

use std::{
    collections::BTreeSet,
    fmt::Debug,
    sync::{Arc, Mutex, PoisonError},
};

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

use crate::{output, render::text};

/// Each different warning, once.
#[derive(Clone, Default)]
pub(crate) struct Warnings(Arc<Mutex<BTreeSet<String>>>);

impl Warnings {
    /// Gathers the process's warnings from now on.
    pub(crate) fn gather() -> Self {
        let (warnings, wanted) = (Self::default(), Targets::new().with_target("troupe::openai", Level::WARN));
        tracing_subscriber::registry().with(warnings.clone()).with(wanted).init();
        warnings
    }

    pub(crate) fn print(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|line| output::note(text::line(line)));
    }
}

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut model, mut message) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "model" => model = format!("{value:?}"),
            "message" => message = format!("{value:?}"),
            _ => {}
        });
        let line = format!("warning: model {}: {message}", model.trim_matches('"'));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(line);
    }
}
