//! The `tracing` spans that models and tools run in.

use std::{collections::BTreeMap, fmt::Debug, sync::Once};

use parking_lot::Mutex;
use tracing::{field::Field, span};
use tracing_subscriber::{Layer, layer, prelude::*, registry::LookupSpan};

use crate::harness::*;

/// Other scenarios run meanwhile, so only tenants with this prefix are recorded.
const TRACED: &str = "traced-";
static CLOSED: Mutex<Vec<Seen>> = Mutex::new(Vec::new());

#[derive(Clone, Debug, Default)]
struct Seen {
    tenant: String,
    /// Its exported name, after those of the spans around it.
    path: String,
    fields: BTreeMap<&'static str, String>,
    /// The messages of this module's events in it.
    events: Vec<String>,
}

impl Seen {
    fn visitor(&mut self) -> impl tracing::field::Visit {
        struct Visitor<'a>(&'a mut Seen);
        impl tracing::field::Visit for Visitor<'_> {
            fn record_str(&mut self, field: &Field, value: &str) {
                assert_eq!(self.0.fields.insert(field.name(), value.into()), None, "{field} was set twice");
            }

            fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
                self.record_str(field, &format!("{value:?}"));
            }
        }
        Visitor(self)
    }

    fn get(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    fn json(&self, field: &str) -> Value {
        serde_json::from_str(self.get(field)).unwrap()
    }
}

struct Recorder;

impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: layer::Context<'_, S>) {
        let span = context.span(id).unwrap();
        let above = span.parent().map(|parent| parent.extensions().get::<Seen>().cloned());
        if span.metadata().target() != "troupe" || matches!(above, Some(None)) {
            return;
        }
        let mut seen = Seen::default();
        attributes.record(&mut seen.visitor());
        (seen.tenant, seen.path) = match above.flatten() {
            Some(above) => (above.tenant, format!("{}/{}", above.path, seen.get("otel.name"))),
            None => (seen.get("troupe.tenant").into(), seen.get("otel.name").into()),
        };
        if seen.tenant.starts_with(TRACED) {
            span.extensions_mut().insert(seen);
        }
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: layer::Context<'_, S>) {
        if let Some(seen) = context.span(id).unwrap().extensions_mut().get_mut::<Seen>() {
            values.record(&mut seen.visitor());
        }
    }

    fn on_event(&self, event: &tracing::Event<'_>, context: layer::Context<'_, S>) {
        if let Some(span) = context.event_span(event).filter(|_| event.metadata().target() == module_path!())
            && let Some(seen) = span.extensions_mut().get_mut::<Seen>()
        {
            event.record(&mut |_: &Field, message: &dyn Debug| seen.events.push(format!("{message:?}")));
        }
    }

    fn on_close(&self, id: span::Id, context: layer::Context<'_, S>) {
        if let Some(seen) = context.span(&id).unwrap().extensions_mut().remove::<Seen>() {
            CLOSED.lock().push(seen);
        }
    }
}

/// A team whose spans are recorded, under a tenant of its own.
struct Traced {
    team: Team,
    tenant: String,
    clock: Clock,
}

impl Traced {
    async fn begin(name: &str, builder: Builder, lead: impl Into<Lead>) -> Self {
        // Only a global subscriber sees the runtime's threads. It has no filter, so ractor's spans are made too.
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| tracing_subscriber::registry().with(Recorder).init());
        let (tenant, clock) = (format!("{TRACED}{name}"), Clock::manual());
        let runtime = builder.lead(lead).clock(&clock).in_memory().unwrap().tenant(&tenant);
        let team = runtime.team("lead", "t").await.unwrap();
        team.submit("Go SECRET.").await.accepted();
        Self { team, tenant, clock }
    }

    /// The spans that have closed, once `runs` of the runs' have. Each closes after all that are in it.
    async fn spans(&self, runs: usize) -> Vec<Seen> {
        loop {
            let own: Vec<_> = CLOSED.lock().iter().filter(|seen| seen.tenant == self.tenant).cloned().collect();
            if named(&own, "invoke_workflow lead").len() >= runs {
                return own;
            }
            self.clock.advance(SECOND);
            tokio::task::yield_now().await;
        }
    }
}

fn named<'a>(spans: &'a [Seen], name: &str) -> Vec<&'a Seen> {
    spans.iter().filter(|seen| seen.get("otel.name") == name).collect()
}

/// One field of each span with this name, in the order of the log.
fn column<'a>(spans: &'a [Seen], name: &str, field: &str) -> Vec<&'a str> {
    let mut spans = named(spans, name);
    spans.sort_by_key(|seen| {
        (seen.get("troupe.attempt").parse::<u64>().ok(), seen.get("gen_ai.tool.call.id"), seen.get("troupe.member"))
    });
    spans.into_iter().map(|seen| seen.get(field)).collect()
}

fn model(name: &str, model: Scripted) -> Scripted {
    model.described(ModelInfo::new(name))
}

#[apply(scenario!)]
async fn turns_and_tools_run_under_their_member_its_ancestors_and_the_run() {
    let traced = |reply: Reply| {
        Line::with(move |_| {
            tracing::info!("in a model");
            reply.clone()
        })
    };
    let tool = Tool::with_schema("dig", "", json!({ "type": "object" }), async |_, _| {
        tracing::info!("in a tool");
        Ok("Dug.".into())
    });
    let worker = Agent::new("worker", &model("small", script![traced(use_tool("dig")), traced(end())])).tool(tool);
    let lead = model("big", script![traced(delegate(&["worker"])), traced(end())]);
    let spans = Traced::begin("nesting", Runtime::builder(), Agent::new("lead", &lead).starts([worker])).await;

    let spans = spans.spans(1).await;
    let mut seen: Vec<_> = spans.iter().map(|seen| format!("{} {:?}", seen.path, seen.events)).collect();
    seen.sort();
    let expected = [
        " []",
        "/invoke_agent lead []",
        r#"/invoke_agent lead/chat big ["in a model"]"#,
        r#"/invoke_agent lead/chat big ["in a model"]"#,
        "/invoke_agent lead/execute_tool start []",
        "/invoke_agent lead/execute_tool wait []",
        "/invoke_agent lead/invoke_agent worker []",
        r#"/invoke_agent lead/invoke_agent worker/chat small ["in a model"]"#,
        r#"/invoke_agent lead/invoke_agent worker/chat small ["in a model"]"#,
        r#"/invoke_agent lead/invoke_agent worker/execute_tool dig ["in a tool"]"#,
    ];
    assert_eq!(seen, expected.map(|rest| format!("invoke_workflow lead{rest}")));
}

/// A lead that meets a passing fault, a failing tool, one that it made up, a refusal and a member that fails.
fn troubled() -> Agent {
    let failing = Tool::with_schema("dig", "", json!({ "type": "object" }), async |_, _| Err("SECRET rock".into()));
    let dig = call("dig", json!({ "at": "SECRET" }));
    let calls = together([dig, use_tool("SECRET"), send("nobody", "SECRET"), delegate(&["worker"])]);
    let once = Mutex::new(Some(passing("SECRET outage")));
    let first = Line::with(move |_| once.lock().take().map_or_else(|| Line::from(calls.clone()), Line::from));
    let worker = Agent::new("worker", &model("small", script![rejected("SECRET refused")]));
    Agent::new("lead", &model("big", script![first, say("SECRET end")]))
        .instructions("SECRET orders")
        .tool(failing)
        .starts([worker])
}

#[apply(scenario!)]
async fn a_failure_marks_its_own_span_with_its_kind_and_by_default_no_span_holds_what_was_said() {
    let spans = Traced::begin("errors", Runtime::builder(), troubled()).await.spans(1).await;
    for (name, errors) in [
        ("chat big", &["passing", "", ""][..]),
        ("chat small", &["rejected"]),
        ("execute_tool dig", &["error"]),
        ("execute_tool (unknown)", &["error"]),
        ("execute_tool send", &["refused"]),
        ("invoke_agent worker", &["model_error"]),
        ("invoke_agent lead", &[""]),
        ("invoke_workflow lead", &[""]),
    ] {
        assert_eq!(column(&spans, name, "error.type"), errors, "{name}");
    }
    assert!(spans.iter().all(|seen| seen.get("error.type").is_empty() == seen.get("otel.status_code").is_empty()));
    assert!(!format!("{spans:?}").contains("SECRET"), "{spans:#?}");
}

#[apply(scenario!)]
async fn a_runtime_that_traces_content_shows_messages_arguments_results_and_errors() {
    let spans = Traced::begin("content", Runtime::builder().trace_content(true), troubled()).await.spans(1).await;
    assert_eq!(column(&spans, "chat big", "otel.status_description"), ["SECRET outage", "", ""]);
    assert_eq!(column(&spans, "execute_tool dig", "gen_ai.tool.call.arguments"), [r#"{"at":"SECRET"}"#]);
    assert_has(column(&spans, "execute_tool start", "gen_ai.tool.call.result")[0], &["worker-1"]);
    assert_has(column(&spans, "execute_tool wait", "gen_ai.tool.call.arguments")[0], &["worker-1"]);

    let (run, last) = (named(&spans, "invoke_workflow lead")[0], named(&spans, "chat big").pop().unwrap());
    let text = |text: &str| json!([{ "type": "text", "content": text }]);
    let answer = json!([{ "role": "assistant", "parts": text("SECRET end"), "finish_reason": "stop" }]);
    assert_eq!(run.json("gen_ai.input.messages"), json!([{ "role": "user", "parts": text("Go SECRET.") }]));
    assert_eq!([run, last].map(|seen| seen.json("gen_ai.output.messages")), [answer.clone(), answer]);
    assert_has(last.get("gen_ai.system_instructions"), &["SECRET orders"]);
    let (sent, id) = (last.json("gen_ai.input.messages"), column(&spans, "execute_tool dig", "gen_ai.tool.call.id")[0]);
    assert_eq!(
        sent[1]["parts"][0],
        json!({ "type": "tool_call", "id": id, "name": "dig", "arguments": { "at": "SECRET" } })
    );
    assert_eq!((&sent[2]["role"], &sent[2]["parts"][0]["id"]), (&json!("tool"), &json!(id)));
}

#[apply(scenario!)]
async fn a_turn_shows_its_request_as_a_guardrail_left_it() {
    struct Mask;
    impl Guardrail for Mask {
        async fn before_model(&self, _: &Context, _: &Request) -> Verdict<Vec<Message>> {
            Verdict::Rewrite(vec![Message::user("Go ######.")])
        }
    }
    let lead = Agent::new("lead", &model("big", script![end()])).guardrail(Mask);
    let spans = Traced::begin("masked", Runtime::builder().trace_content(true), lead).await.spans(1).await;
    assert_eq!(named(&spans, "chat big")[0].json("gen_ai.input.messages")[0]["parts"][0]["content"], "Go ######.");
}

#[apply(scenario!)]
async fn a_long_conversation_adds_only_its_newest_messages_to_a_span_and_cuts_each() {
    let long = Tool::with_schema("read", "", json!({ "type": "object" }), async |_, _| Ok("é".repeat(6000)));
    let reader = model("big", Scripted::new(vec![use_tool("read"); 10].into_iter().chain([end()])));
    let lead = Agent::new("lead", &reader).tool(long);
    let spans = Traced::begin("long", Runtime::builder().trace_content(true), lead).await.spans(1).await;
    let sent = column(&spans, "chat big", "gen_ai.input.messages");
    assert!(sent.len() == 11 && sent.iter().all(|messages| messages.len() < 25_000));
    assert!(sent[10].ends_with(r#"é[cut: it has 12000 bytes]"}]}]"#));
}

#[apply(scenario!)]
async fn a_member_keeps_its_span_through_a_restart_and_a_cancel_is_no_error_of_its_own() {
    let gate = Gate::new();
    let worker = Agent::new("worker", &model("small", script![after(&gate, end())]));
    let lead = Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker]);
    let traced = Traced::begin("restart", Runtime::builder(), lead).await;
    gate.reached(1).await;
    assert!(kill_member(&traced.team, "worker-1").await);
    gate.reached(2).await;
    traced.team.cancel_member("worker-1").await.accepted();

    let spans = traced.spans(1).await;
    assert_eq!(column(&spans, "chat small", "error.type"), ["lost", "lost"]);
    assert_eq!(column(&spans, "chat small", "troupe.usage.estimated"), ["true", "true"]);
    assert_eq!(column(&spans, "invoke_agent worker", "troupe.status"), ["cancelled"]);
    assert_eq!(column(&spans, "invoke_agent worker", "error.type"), [""]);
}

#[apply(scenario!)]
async fn a_run_that_parks_ends_its_trace_and_goes_on_in_another_and_so_does_the_next_run() {
    let deploy = Probe::new().tool("deploy");
    let lead = Agent::new("lead", &script![use_tool("deploy"), end()]).tool(deploy).approve(["deploy"]);
    let traced = Traced::begin("parking", Runtime::builder(), lead).await;
    assert!(named(&traced.spans(1).await, "execute_tool deploy").is_empty());
    traced.team.approve(&traced.team.view().await.unwrap().pending[0].id).await.accepted();
    traced.spans(2).await;
    traced.team.submit("Again.").await.accepted();

    let spans = traced.spans(3).await;
    assert_eq!(column(&spans, "invoke_workflow lead", "troupe.status"), ["parked", "completed", "completed"]);
    assert_eq!(column(&spans, "invoke_workflow lead", "troupe.run"), ["1", "1", "2"]);
    assert_eq!(named(&spans, "execute_tool deploy").len(), 1);
}
