//! Tools: their arguments, their context, and the ways that they end.

use serde::Deserialize;

use crate::harness::*;

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "troupe::schemars")]
struct Sum {
    terms: Vec<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "troupe::schemars")]
struct Nothing {}

/// The results that one reply gets from an agent with these tools.
async fn results_of(reply: Reply, tools: impl IntoIterator<Item = Tool>) -> Vec<Value> {
    let model = script![reply, end()];
    completes(Agent::new("lead", &model).tools(tools)).await;
    model.last().results()
}

/// A tool that waits for its cancellation token between two gates, which only count.
fn watchful(begun: &Gate, cleaned_up: &Gate) -> Tool {
    let gates = [begun, cleaned_up].map(Gate::clone);
    gates.iter().for_each(Gate::open);
    Tool::new("watch", "Watches.", move |context, Nothing {}| {
        let ([begun, cleaned_up], token) = (gates.clone(), context.cancellation());
        async move {
            begun.pass().await;
            token.cancelled().await;
            cleaned_up.pass().await;
            Ok("LATE-SUCCESS")
        }
    })
}

#[apply(scenario!)]
async fn a_bad_call_is_an_error_result_and_runs_nothing() {
    let add = Tool::new("add", "Adds.", async |_, Sum { terms }| Ok(json!({ "sum": terms.iter().sum::<u32>() })));
    let mut reply =
        together([call("add", json!({ "terms": [1, 2] })), call("add", json!({ "terms": "two" })), use_tool("add")]);
    reply.calls.extend([
        ToolCall::new("add", "{\"terms\":[1"),
        ToolCall::new("add", "[1]"),
        ToolCall::new("sub", "{}"),
    ]);
    let results = results_of(reply, [add]).await;

    assert_eq!(results[0], json!({ "sum": 3 }));
    let hints = ["terms", "terms", "not valid JSON", "not a JSON object", "your tools are add"];
    assert_eq!(results.len(), 1 + hints.len());
    results[1..].iter().zip(hints).for_each(|(result, hint)| assert_has(result, &[r#""status":"error""#, hint]));
}

#[apply(scenario!)]
async fn an_error_or_a_panic_in_a_tool_is_an_error_result() {
    let tools = [
        Tool::new("fail", "", async |_, Nothing {}| Err::<(), _>("DISK-FULL".into())),
        Tool::new("panic", "", async |_, Nothing {}| -> Result<(), ToolError> { panic!("IN-THE-FUTURE") }),
        Tool::new("early", "", |_, Nothing {}| -> std::future::Ready<Result<(), ToolError>> { panic!("BEFORE-IT") }),
    ];
    let results = results_of(together(["fail", "panic", "early"].map(use_tool)), tools).await;

    for (n, cause) in ["DISK-FULL", "IN-THE-FUTURE", "BEFORE-IT"].into_iter().enumerate() {
        assert_has(&results[n], &[r#""status":"error""#, cause]);
    }
}

#[apply(scenario!)]
async fn the_calls_of_one_reply_run_one_after_another() {
    let probe = Probe::held();
    let lead = script![together([1, 2, 3].map(|n| call("dig", json!({ "n": n })))), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).tool(probe.tool("dig"))).await;
    for n in 1..=3 {
        probe.gate.reached(n).await;
        assert_eq!(stage.logged("tool_started").await.len(), n);
        probe.gate.admit(1);
    }

    stage.completes().await;
    assert_eq!(probe.arguments(), [r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#]);
}

#[apply(scenario!)]
async fn a_tool_knows_who_calls_and_for_whom_and_no_model_sees_the_runs_data() {
    struct Pool(&'static str);
    let probe = Probe::new();
    let forged = call("look", json!({ "tenant": "other", "member": "lead" }));
    let (lead, worker) = (script![delegate(&["worker"]), end()], script![together([forged.clone(), forged]), end()]);
    let agent = Agent::new("lead", &lead).starts([Agent::new("worker", &worker).tool(probe.tool("look"))]);
    let runtime = Runtime::builder().lead(agent).state(Pool("POOL")).in_memory().unwrap();
    for name in ["first", "second"] {
        let team = runtime.tenant("acme").principal("billing").team("lead", name).await.unwrap();
        team.run(Prompt::new("Go.").data(json!(["ORDER-7"]))).await.unwrap();
    }

    let contexts = probe.contexts();
    let it = &contexts[0];
    assert_eq!([it.tenant(), it.team(), it.principal(), it.member()], ["acme", "first", "billing", "worker-1"]);
    assert_eq!((it.state::<Pool>().unwrap().0, it.data::<[String; 1]>().unwrap()), ("POOL", ["ORDER-7".into()]));
    assert!(it.state::<u8>().is_err() && it.data::<u8>().is_err());
    assert_eq!(contexts.iter().map(Context::idempotency_key).collect::<std::collections::HashSet<_>>().len(), 4);
    assert_eq!([lead, worker].map(|model| model.last().times("ORDER-7")), [0, 0]);
}

#[apply(scenario!)]
async fn a_tool_that_takes_too_long_is_dropped_and_the_member_goes_on() {
    let probe = Probe::held();
    for (tool, limit) in [(probe.tool("dig"), MINUTE), (probe.tool("dig").timeout(SECOND), SECOND)] {
        let lead = script![use_tool("dig"), end()];
        let stage = Stage::begin(Agent::new("lead", &lead).tool(tool)).await;
        probe.gate.holds(1).await;
        stage.advance(limit);

        stage.completes().await;
        probe.gate.holds(0).await;
        assert_has(lead.last().result(), &[r#""status":"error""#, &format!("timed out after {limit:?}")]);
    }
}

#[apply(scenario!)]
async fn the_token_fires_on_a_timeout_a_cancel_and_a_shutdown_and_a_late_success_counts_for_nothing() {
    for cause in ["timeout", "cancel", "shutdown"] {
        let (begun, cleaned_up) = (Gate::new(), Gate::new());
        let lead = Agent::new("lead", &script![use_tool("watch"), end()]).tool(watchful(&begun, &cleaned_up));
        let mut stage = Stage::begin(lead).await;
        begun.reached(1).await;
        match cause {
            "timeout" => stage.advance(MINUTE),
            "cancel" => stage.team.cancel().await.accepted(),
            _ => stage.runtime.shutdown_within(Duration::ZERO).await,
        }
        cleaned_up.reached(1).await;

        stage.restart().await;
        stage.outcome().await;
        let results = stage.logged("tool_ended").await;
        assert!(results.len() == 1 && results[0]["ending"] != "returned", "{cause}: {results:?}");
    }
}
