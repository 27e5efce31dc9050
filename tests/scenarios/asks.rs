//! Questions between members, and their answers.

use crate::harness::*;

/// Replies to the last question, once with each of these texts.
fn replying(texts: &'static [&'static str]) -> Line {
    Line::with(move |request| together(texts.iter().map(|text| reply(&request.ask_ids().pop().unwrap(), text))))
}

fn with_expert(lead: &Scripted, expert: &Scripted) -> Agent {
    Agent::new("lead", lead).starts([Agent::new("expert", expert)])
}

#[apply(scenario!)]
async fn a_question_is_answered_once_and_makes_no_report_whatever_crashes() {
    for (answer, codes) in [(replying(&["42", "Again."]), vec!["sent", "already_replied"]), (say("42").into(), vec![])]
    {
        let gate = Gate::new();
        let lead = script![delegate(&["expert"]), ask("expert-1", "HOW-MANY"), end()];
        let expert = script![say("Ready."), after(&gate, answer), say("ASIDE")];
        let mut stage = Stage::begin(with_expert(&lead, &expert)).await;
        gate.reached(1).await;
        stage.crash_every_way().await;
        gate.open();

        stage.completes().await;
        let answered = json!({ "status": "answered", "ask_id": "ask-1", "text": "42", "member": "expert-1" });
        assert_eq!((lead.last().result(), lead.calls(), lead.last().times("<message")), (answered, 3, 0));
        assert_eq!(expert.last().times(r#"<message from="lead" kind="ask" ask_id="ask-1">HOW-MANY</message>"#), 1);
        assert_eq!(expert.last().codes(), codes);
    }
}

#[apply(scenario!)]
async fn the_questions_of_one_reply_are_open_together_and_answers_match_by_id() {
    let lead = script![delegate(&["expert"]), together([ask("expert-1", "First?"), ask("expert-1", "Second?")]), end()];
    let backwards = together([reply("ask-2", "TWO"), reply("ask-1", "ONE")]);
    completes(with_expert(&lead, &script![say("Ready."), backwards, end()])).await;

    assert!(lead.last().results()[2..].iter().map(|answer| &answer["text"]).eq(["ONE", "TWO"]));
}

#[apply(scenario!)]
async fn only_the_member_that_was_asked_can_reply() {
    let gate = Gate::new();
    let lead = script![delegate(&["expert"]), together([start("meddler"), ask("expert-1", "How many?")]), end()];
    let meddler = script![together([reply("ask-1", "FORGED"), reply("ask-2", "No."), reply("7", "No.")]), end()];
    let lead_agent = with_expert(&lead, &script![say("Ready."), after(&gate, say("42"))]);
    let stage = Stage::begin(lead_agent.starts([Agent::new("meddler", &meddler)])).await;
    stage.until_is("meddler-1", Status::Idle).await;
    gate.open();

    stage.completes().await;
    assert_eq!(meddler.last().codes(), ["unknown_ask"; 3]);
    assert_eq!(lead.last().result()["text"], "42");
}

#[apply(scenario!)]
async fn a_question_times_out_through_every_crash_and_then_takes_no_reply() {
    let timed = call("ask", json!({ "to": "expert-1", "question": "Well?", "timeout_ms": 1000 }));
    for (question, limits, timeout) in [
        (ask("expert-1", "Well?"), Limits::new(), 2 * MINUTE),
        (ask("expert-1", "Well?"), Limits::new().ask_timeout(MINUTE), MINUTE),
        (timed, Limits::new(), SECOND),
    ] {
        let gate = Gate::new();
        let lead = script![delegate(&["expert"]), question, end()];
        let expert = script![say("Ready."), after(&gate, replying(&["Late."])), end()];
        let mut stage = Stage::begin(Lead::new(with_expert(&lead, &expert)).limits(limits)).await;
        gate.reached(1).await;
        stage.advance(timeout / 2);
        stage.crash_every_way().await;
        assert_eq!(lead.calls(), 2);
        stage.advance(timeout / 2);
        stage.until_logged(1, "ask_closed").await;
        gate.open();

        stage.completes().await;
        assert_eq!((&*lead.last().codes()[2], &*expert.last().codes()[0]), ("timed_out", "ask_closed"));
    }
}

#[apply(scenario!)]
async fn a_question_closes_when_either_side_ends() {
    let lead = script![delegate(&["expert"]), ask("expert-1", "Well?"), end()];
    completes(with_expert(&lead, &script![say("Ready."), rejected("No.")])).await;
    assert_eq!(lead.last().result()["status"], "member_ended");

    let gate = Gate::new();
    let lead = script![delegate(&["expert"]), after(&gate, reply("ask-1", "Late.")), end()];
    let stage = Stage::begin(with_expert(&lead, &script![ask("lead", "Well?")])).await;
    gate.reached(1).await;
    stage.team.cancel_member("expert-1").await.accepted();
    gate.open();
    stage.completes().await;
    assert_eq!(lead.last().result()["code"], "ask_closed");
    assert_eq!(stage.logged("ask_closed").await[0]["ending"], "cancelled");
}

#[apply(scenario!)]
async fn a_waiting_parent_gives_way_to_its_childs_question() {
    let lead = script![delegate(&["expert"]), say("BLUE"), end()];
    let expert = script![ask("lead", "WHICH-COLOUR"), say("PAINTED")];
    completes(with_expert(&lead, &expert)).await;

    let woken = lead.requests().remove(1);
    assert_eq!((woken.result()["pending"].take(), woken.times("WHICH-COLOUR")), (json!(["expert-1"]), 1));
    assert_eq!((expert.last().result()["text"].take(), lead.last().times("PAINTED")), (json!("BLUE"), 1));
}

#[apply(scenario!)]
async fn a_question_during_the_last_turn_replaces_the_result_only_if_it_leads_to_more_work() {
    type Define = fn(Agent) -> Agent;
    let cases: [(Define, Reply, Line, Value); 4] = [
        (|it| it, say("RESULT"), say("Yes.").into(), json!("RESULT")),
        (|it| it, say("RESULT"), replying(&["Yes."]), json!("RESULT")),
        (Agent::output::<u32>, call("finish", json!({ "value": 7 })), say("Yes.").into(), json!(7)),
        (|it| it, say("RESULT"), wait(&["nobody"]).into(), json!("REVISED")),
    ];
    for (define, result, answer, reported) in cases {
        let gate = Gate::new();
        let expert = script![after(&gate, result), answer, say("REVISED")];
        let lead = Agent::new("lead", &script![delegate(&["expert"]), end()]);
        let mut stage = Stage::begin(lead.starts([define(Agent::new("expert", &expert))])).await;
        gate.reached(1).await;
        stage.team.submit_ask("expert-1", "Nearly done?", None).await.accepted();
        gate.open();
        stage.completes().await;
        stage.restart().await;

        let waited = stage.team.wait(["expert-1"], WaitMode::All, None).await.accepted();
        assert_eq!(json!(waited.finished[0].output), reported);
    }
}
