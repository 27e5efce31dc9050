//! The `tracing` spans that models and tools run in.

use std::sync::Arc;

use parking_lot::Mutex;
use tracing_subscriber::{Layer, layer, prelude::*, registry::LookupSpan};

use crate::harness::*;

/// For each event of this module, the names of the spans around it.
#[derive(Clone, Default)]
struct Scopes(Arc<Mutex<Vec<String>>>);

impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Scopes {
    fn on_event(&self, event: &tracing::Event<'_>, context: layer::Context<'_, S>) {
        if event.metadata().target() == module_path!() {
            let spans = context.event_scope(event).into_iter().flat_map(|scope| scope.from_root());
            self.0.lock().push(spans.map(|span| span.name()).collect::<Vec<_>>().join("/"));
        }
    }
}

#[apply(scenario!)]
async fn turns_and_tools_run_under_their_member_its_ancestors_and_the_run() {
    // Only a global subscriber sees the runtime's threads.
    let scopes = Scopes::default();
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(scopes.clone())).unwrap();
    let traced = |reply: Reply| {
        Step::with(move |_| {
            tracing::info!("in a model");
            reply.clone()
        })
    };
    let tool = Tool::with_schema("dig", "", json!({ "type": "object" }), async |_, _| {
        tracing::info!("in a tool");
        Ok("Dug.".into())
    });
    let worker = Agent::new("worker", &script![traced(use_tool("dig")), end()]).tool(tool);
    completes(Agent::new("lead", &script![traced(delegate(&["worker"])), end()]).starts([worker])).await;

    assert_eq!(*scopes.0.lock(), ["run/member/turn", "run/member/member/turn", "run/member/member/tool"]);
}
