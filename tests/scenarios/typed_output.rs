//! Work that ends with a value passed to `finish`.

use serde::Deserialize;

use crate::harness::*;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(crate = "troupe::schemars")]
struct Tally {
    count: u32,
    parts: Vec<Tally>,
}

fn finish(value: Value) -> Reply {
    call("finish", value)
}

fn three() -> Value {
    json!({ "count": 3, "parts": [] })
}

#[apply(scenario!)]
async fn a_leads_output_is_checked_corrected_and_typed() {
    let lead =
        script![say("Three."), finish(json!({ "count": "three", "parts": [] })), use_tool("finish"), finish(three())];
    let view = Stage::begin(Agent::new("lead", &lead).output::<Tally>()).await.outcome().await;

    assert_eq!((view.parse::<Tally>().unwrap(), lead.calls()), (Tally { count: 3, parts: vec![] }, 4));
    assert_has(lead.requests()[1].heard(), &["Call `finish`"]);
    assert_has(&lead.last().results()[0], &[r#""status":"error""#, "count"]);
    assert_eq!(lead.last().tools()[0].parameters.to_value()["required"], json!(["count", "parts"]));
}

#[apply(scenario!)]
async fn an_output_that_is_not_an_object_is_passed_as_the_one_argument() {
    type Define = fn(Agent) -> Agent;
    let cases: [(Define, Value, Value); 3] = [
        (Agent::output::<u32>, json!(-1), json!(7)),
        (
            Agent::output::<Vec<Tally>>,
            json!([{ "count": 1, "parts": [2] }]),
            json!([{ "count": 1, "parts": [three()] }]),
        ),
        (|it| it.output_schema(json!({ "enum": ["yes", "no"] })), json!("maybe"), json!("yes")),
    ];
    for (define, bad, good) in cases {
        let lead = script![finish(json!({ "value": bad })), finish(json!({ "value": good }))];
        let view = Stage::begin(define(Agent::new("lead", &lead))).await.outcome().await;
        assert_eq!((view.parse::<Value>().unwrap(), lead.last().codes()), (good, vec!["error".into()]));
    }
}

#[apply(scenario!)]
async fn a_member_gets_three_corrections_whatever_crashes() {
    let gate = Gate::new();
    let worker =
        script![say("Three."), use_tool("finish"), after(&gate, say("Three!")), use_tool("finish"), finish(three())];
    let lead = Agent::new("lead", &script![delegate(&["worker"]), end()]);
    let mut stage = Stage::begin(lead.starts([Agent::new("worker", &worker).output::<Tally>()])).await;
    gate.reached(1).await;
    stage.crash_every_way().await;
    gate.open();

    assert_eq!((stage.completes().await.failure("worker-1"), worker.last().replies()), ("invalid_output", 3));
}

#[apply(scenario!)]
async fn a_members_value_reaches_its_parent_and_the_operator_as_a_value() {
    let lead = script![together([start("worker"), start("worker"), wait(&["worker-1"])]), end()];
    let worker = Agent::new("worker", &script![finish(three())]).output::<Tally>();
    let mut stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
    stage.completes().await;
    stage.restart().await;

    assert_eq!(lead.last().result()["finished"][0]["output"], three());
    assert_eq!(lead.last().times(&format!(r#"status="completed">{}</message>"#, three())), 1);
    let waited = stage.team.wait(["worker-2"], WaitMode::All, None).await.accepted();
    assert_eq!(waited.finished[0].output.as_ref().unwrap().parse::<Tally>().unwrap().count, 3);
}

#[apply(scenario!)]
async fn a_typed_member_answers_a_question_in_plain_text_and_keeps_its_report() {
    let lead = script![delegate(&["worker"]), together([ask("worker-1", "Sure?"), wait(&["worker-1"])]), end()];
    let worker = Agent::new("worker", &script![finish(three()), say("Yes.")]).output::<Tally>();
    completes(Agent::new("lead", &lead).starts([worker])).await;

    let results = lead.last().results();
    assert_eq!((&results[2]["text"], &results[3]["finished"][0]["output"]), (&json!("Yes."), &three()));
}

#[apply(scenario!)]
async fn a_value_given_while_children_are_out_is_asked_for_again_once_they_report() {
    let gate = Gate::new();
    let lead = script![start("worker"), finish(json!({ "value": 1 })), finish(json!({ "value": 2 }))];
    let worker = Agent::new("worker", &script![after(&gate, end())]);
    let stage = Stage::begin(Agent::new("lead", &lead).output::<u32>().starts([worker])).await;
    stage.until_is("lead", Status::Waiting).await;
    gate.open();

    assert_eq!(stage.outcome().await.parse::<u32>().unwrap(), 2);
}

#[apply(scenario!)]
async fn a_wrapped_schema_with_an_id_and_a_dialect_keeps_its_references() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$id": "urn:example:pair",
        "type": "array",
        "items": [{ "$ref": "#/definitions/count" }, { "type": "string" }],
        "definitions": { "count": { "type": "integer" } },
    });
    let lead = script![finish(json!({ "value": ["a", "a"] })), finish(json!({ "value": [1, "a"] }))];
    let view = Stage::begin(Agent::new("lead", &lead).output_schema(schema)).await.outcome().await;

    assert_eq!(view.parse::<Value>().unwrap(), json!([1, "a"]));
}

#[apply(scenario!)]
async fn a_reply_uses_one_correction_however_many_bad_values_it_has() {
    let bad = || together(["a", "b", "c", "d"].map(|value| finish(json!({ "value": value }))));
    let lead = script![bad(), bad(), bad(), finish(json!({ "value": 3 }))];
    let view = Stage::begin(Agent::new("lead", &lead).output::<u32>()).await.outcome().await;

    assert_eq!(view.parse::<u32>().unwrap(), 3);
}

#[apply(scenario!)]
async fn a_typed_member_is_told_only_one_way_to_end_its_work() {
    let (lead, worker) = (script![delegate(&["worker"]), end()], script![finish(three())]);
    completes(Agent::new("lead", &lead).starts([Agent::new("worker", &worker).output::<Tally>()])).await;

    let told = |model: &Scripted| {
        ["without calling a tool", "calling `finish`"].map(|way| model.last().instructions().contains(way))
    };
    assert_eq!((told(&lead), told(&worker)), ([true, false], [false, true]));
}
