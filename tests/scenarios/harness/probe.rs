//! A tool that remembers its calls.

use std::sync::Arc;

use parking_lot::Mutex;
use troupe::{Context, Text, Tool, json, testing::Gate};

/// Makes tools that note each call, pass a gate, and return `<name> ran`. Clones share the record.
#[derive(Clone, Default)]
pub(crate) struct Probe {
    pub(crate) gate: Gate,
    calls: Arc<Mutex<Vec<(Context, Text)>>>,
}

impl Probe {
    /// A probe whose calls return at once.
    pub(crate) fn new() -> Self {
        let probe = Self::held();
        probe.gate.open();
        probe
    }

    /// A probe whose calls wait at its gate.
    pub(crate) fn held() -> Self {
        Self::default()
    }

    /// A tool that takes any object.
    pub(crate) fn tool(&self, name: &'static str) -> Tool {
        let probe = self.clone();
        Tool::with_schema(name, "Does its work.", json!({ "type": "object" }), move |context, arguments| {
            let probe = probe.clone();
            async move {
                probe.calls.lock().push((context, arguments));
                probe.gate.pass().await;
                Ok(format!("{name} ran"))
            }
        })
    }

    /// How many calls have begun.
    pub(crate) fn runs(&self) -> usize {
        self.calls.lock().len()
    }

    /// The context of each call.
    pub(crate) fn contexts(&self) -> Vec<Context> {
        self.calls.lock().iter().map(|(context, _)| context.clone()).collect()
    }

    /// The arguments of each call, as JSON.
    pub(crate) fn arguments(&self) -> Vec<String> {
        self.calls.lock().iter().map(|(_, arguments)| arguments.to_string()).collect()
    }
}
