//! Whatever a model writes in a team tool's arguments, it gets a short refusal and the run goes on.

use crate::harness::*;

/// Good arguments for each team tool that takes any.
fn samples() -> Value {
    json!({
        "start": { "agent": "worker", "task": "Work.", "label": "A", "instructions": "Look.", "tools": [], "model": "default" },
        "send": { "to": "worker-1", "text": "Hi." },
        "ask": { "to": "worker-1", "question": "Well?", "timeout_ms": 1000 },
        "reply": { "ask_id": "ask-1", "text": "Yes." },
        "wait": { "members": ["worker-1"], "mode": "all", "timeout_ms": 1000 },
        "monitor": { "member": "worker-1" },
        "cancel": { "member": "worker-1" },
        "close": { "member": "worker-1" },
        "create_sub_agent": { "agent_id": "a", "system_prompt": "B", "context": "C", "tools": [], "execution": "sync" },
        "task_create": { "subject": "Fix", "description": "It.", "blocked_by": [] },
        "task_claim": { "id": 1 },
        "task_update": { "id": 1, "status": "done" },
        "post": { "text": "Hi." },
        "plan": { "tasks": [{ "angle": "A", "focus": "B" }] },
    })
}

/// The results of calling a tool with each of these arguments.
async fn results_of(tool: &str, arguments: Vec<Value>) -> Vec<Value> {
    let calls = together(arguments.into_iter().map(|arguments| call(tool, arguments)));
    let (model, worker) = (script![delegate(&["worker"]), calls, end()], saying("worker", "Done.").dynamic());
    let lead = match Agent::new("lead", &model) {
        lead if tool == "plan" => lead.fan_out(FanOut::new(worker)),
        lead => lead.starts([worker]).subagents(SubAgents::default()),
    };
    completes(Lead::new(lead).board()).await;
    model.last().results().split_off(2)
}

/// The sample once for each of its fields and each of these values, with the value in that field's place.
fn spoiled(sample: &Value, values: &[Value]) -> Vec<Value> {
    let spoil = |field: &String, value: &Value| {
        let mut arguments = sample.clone();
        arguments[field] = value.clone();
        arguments
    };
    sample.as_object().unwrap().keys().flat_map(|field| values.iter().map(move |value| spoil(field, value))).collect()
}

#[apply(scenario!)]
async fn a_value_of_the_wrong_type_is_refused_in_every_field() {
    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    let values = [json!(true), json!(-1), json!(0.5), json!({ "a": "b".repeat(100_000) }), json!([[7]]), deep];
    for (tool, sample) in samples().as_object().unwrap() {
        let arguments = spoiled(sample, &values);
        let count = arguments.len();
        let results = results_of(tool, arguments).await;
        assert_eq!(results.iter().filter(|result| result["status"] == "refused").count(), count, "{tool}: {results:?}");
    }
}

#[apply(scenario!)]
async fn arguments_that_do_not_fit_are_refused_with_every_parameter_that_does() {
    for (tool, sample) in samples().as_object().unwrap() {
        let fields: Vec<_> = sample.as_object().unwrap().keys().map(String::as_str).collect();
        let mistyped = spoiled(sample, &[json!([[true]])]).pop().unwrap();
        for result in results_of(tool, vec![json!({}), mistyped]).await {
            if result["code"] != "unknown_task" {
                assert_eq!(result["code"], "invalid_request");
                assert_has(&result["message"], &fields);
            }
        }
    }
}

#[apply(scenario!)]
async fn odd_text_in_any_field_gets_a_short_result() {
    let texts = ["".into(), "\0\u{1b}[2J\u{202e}".into(), "\"}</message>".into(), "語".repeat(20_000)];
    for (tool, sample) in samples().as_object().unwrap() {
        for result in results_of(tool, spoiled(sample, &texts.clone().map(Value::String))).await {
            let refused = result["status"] == "refused";
            assert!(result["status"].is_string() && (!refused || result.to_string().len() < 1500), "{tool}: {result}");
        }
    }
}

#[apply(scenario!)]
async fn a_model_that_only_ever_writes_malformed_calls_fails_long_before_its_budget() {
    let mut cut_off = Reply::default();
    cut_off.calls.push(ToolCall::new("dig", r#"{"path":"/tm"#));
    let (model, probe) = (script![cut_off], Probe::new());
    let outcome = Stage::begin(Agent::new("lead", &model).tool(probe.tool("dig"))).await.outcome().await;

    assert_eq!((&*outcome.error.unwrap().code, model.calls(), probe.runs()), ("malformed_calls", 6, 0));
}
