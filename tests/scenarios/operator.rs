//! Driving a team from code.

use crate::harness::*;

/// A lead that only hears reports, over workers that take these steps.
fn over(worker: &Scripted) -> Agent {
    saying("lead", "End.").starts([Agent::new("worker", worker)])
}

fn work() -> Start {
    Start::new("worker", "Work.")
}

#[apply(scenario!)]
async fn a_start_a_send_and_an_ask_each_open_a_run_and_outlive_every_crash() {
    let gates = [Gate::new(), Gate::new(), Gate::new()];
    let worker = Scripted::new(gates.iter().zip(["One.", "Two.", "42"]).map(|(gate, text)| after(gate, say(text))));
    let mut stage = Stage::new(over(&worker)).await;
    let crash_and_finish = async |stage: &mut Stage, gate: &Gate| {
        stage.crash_every_way().await;
        gate.open();
        stage.outcome().await
    };

    assert_eq!(&*stage.team.start(work()).await.accepted().name, "worker-1");
    assert_eq!(crash_and_finish(&mut stage, &gates[0]).await.run, RunId(1));
    stage.team.send("worker-1", "More.").await.accepted();
    assert_eq!(crash_and_finish(&mut stage, &gates[1]).await.run, RunId(2));
    let ask = stage.team.submit_ask("worker-1", "How many?", None).await.accepted();
    assert_eq!(stage.team.ask_status(ask).await.accepted().status, None);
    let view = crash_and_finish(&mut stage, &gates[2]).await;

    let answer = stage.team.ask_status(ask).await.accepted();
    assert_eq!((answer.status, answer.text.as_deref()), (Some(AskEnding::Answered), Some("42")));
    assert_eq!((view.run, view.output, view.members[0].usage.turns), (RunId(3), None, 2));
    assert_eq!(worker.last().times("from=\"operator\""), 2);
}

#[apply(scenario!)]
async fn a_wait_gives_typed_reports_that_the_parent_still_gets() {
    let (gate, lead) = (Gate::new(), script![end()]);
    let agents = [saying("quick", "FOUND"), Agent::new("slow", &script![after(&gate, rejected("No."))])];
    let stage = Stage::new(Agent::new("lead", &lead).starts(agents)).await;
    for agent in ["slow", "quick"] {
        stage.team.start(Start::new(agent, "Work.")).await.accepted();
    }
    let wait = async |mode, timeout| stage.team.wait(["quick-1", "slow-1"], mode, timeout).await.accepted();

    let any = wait(WaitMode::Any, None).await;
    assert_eq!(
        (any.finished[0].output.as_ref().unwrap().as_str(), any.pending, any.timed_out),
        ("FOUND", vec!["slow-1".into()], false)
    );
    let (late, ()) = tokio::join!(biased; wait(WaitMode::All, Some(SECOND)), async { stage.advance(SECOND) });
    assert_eq!((late.finished.len(), late.timed_out), (1, true));
    gate.open();
    assert_eq!(wait(WaitMode::Count(2), None).await.finished[1].status, ReportStatus::Failed);
    stage.completes().await;
    assert_eq!(lead.last().times("kind=\"report\""), 2);
}

#[apply(scenario!)]
async fn a_question_ends_by_a_timeout_the_end_of_its_member_or_a_cancel() {
    for ending in [AskEnding::TimedOut, AskEnding::MemberEnded, AskEnding::Cancelled] {
        let stage = Stage::new(over(&script![Line::hang()])).await;
        stage.team.start(work()).await.accepted();
        let end_it = async {
            stage.until_logged(1, "ask_opened").await;
            match ending {
                AskEnding::TimedOut => stage.advance(SECOND),
                AskEnding::MemberEnded => stage.team.cancel_member("worker-1").await.accepted(),
                _ => stage.team.cancel().await.accepted(),
            }
        };
        let (answer, ()) = tokio::join!(stage.team.ask("worker-1", "Well?", Some(SECOND)), end_it);
        assert_eq!(answer.accepted().status, Some(ending));
    }
}

#[apply(scenario!)]
async fn a_refusal_is_a_value_and_records_nothing() {
    let stage = Stage::new(Lead::new(over(&script![Line::hang()])).limits(Limits::new().max_instances(3))).await;
    let team = &stage.team;
    for _ in 0..2 {
        team.start(work()).await.accepted();
    }
    team.close_member("worker-2").await.accepted();
    team.cancel_member("worker-2").await.accepted();
    stage.until_is("lead", Status::Waiting).await;
    let (feed, zero) = (stage.feed().await, Some(Duration::ZERO));

    let cases = [
        (team.start(Start::new("lead", "Work.")).await.refused(), Code::UnknownAgent),
        (team.start(work()).await.refused(), Code::InstanceLimit),
        (team.start(work().model("huge")).await.refused(), Code::InvalidDefinition),
        (team.start(work().label("x".repeat(257))).await.refused(), Code::TooLarge),
        (team.send("ghost", "Hi.").await.refused(), Code::UnknownMember),
        (team.send("worker-2", "Hi.").await.refused(), Code::MemberEnded),
        (team.ask("lead", "Well?", None).await.refused(), Code::Lead),
        (team.ask("worker-1", "Well?", zero).await.refused(), Code::InvalidRequest),
        (team.ask_status(AskId(1)).await.refused(), Code::UnknownAsk),
        (team.wait(["ghost"], WaitMode::All, None).await.refused(), Code::UnknownMember),
        (team.wait([""; 0], WaitMode::All, None).await.refused(), Code::InvalidRequest),
        (team.wait(["worker-1"], WaitMode::Count(2), None).await.refused(), Code::InvalidRequest),
        (team.wait(["worker-1"], WaitMode::All, zero).await.refused(), Code::InvalidRequest),
        (team.cancel_member("ghost").await.refused(), Code::UnknownMember),
        (team.cancel_member("worker-2").await.refused(), Code::MemberEnded),
        (team.close_member("worker-2").await.refused(), Code::MemberEnded),
        (team.with_key("k".repeat(257)).cancel().await.refused(), Code::TooLarge),
    ];
    assert_eq!(cases.map(|(got, _)| got), cases.map(|(_, expected)| expected));
    assert_eq!(stage.feed().await, feed);
}

#[apply(scenario!)]
async fn a_key_returns_the_first_outcome_to_its_own_principal_after_a_restart_too() {
    let mut stage = Stage::new(over(&script![say("42")])).await;
    let as_principal =
        async |stage: &Stage, principal| stage.runtime.principal(principal).team("lead", "team").await.unwrap();
    let calls = async |team: Team| {
        let started = team.with_key("start").start(work()).await.accepted();
        let sent = team.with_key("send").send("worker-1", "More.").await.accepted();
        let answer = team.with_key("ask").ask("worker-1", "How many?", None).await.accepted();
        let run = team.with_key("run").run("Go.").await.unwrap().run;
        team.with_key("close").close_member("worker-1").await.accepted();
        (started, sent, answer, run)
    };
    let first = calls(as_principal(&stage, "billing").await).await;
    let feed = stage.feed().await;
    stage.restart().await;

    let (billing, support) = (as_principal(&stage, "billing").await, as_principal(&stage, "support").await);
    assert_eq!(billing.with_key("start").start(work().label("Other.")).await.refused(), Code::IdempotencyKeyReused);
    assert_eq!(billing.with_key("start").cancel().await.refused(), Code::IdempotencyKeyReused);
    assert_eq!((calls(billing).await, stage.feed().await), (first, feed));
    assert_eq!(&*support.with_key("start").start(work()).await.accepted().name, "worker-2");
    let logged = stage.logged("operator_called").await;
    assert!(
        logged
            .iter()
            .map(|call| &call["principal"])
            .eq(["billing", "billing", "billing", "billing", "billing", "support"])
    );
}

#[apply(scenario!)]
async fn calls_with_the_same_key_join_one_run() {
    let gate = Gate::new();
    let stage = Stage::new(Agent::new("lead", &script![after(&gate, end())])).await;
    let team = stage.team.with_key("once");
    let second = async {
        gate.reached(1).await;
        tokio::join!(biased; team.run("Go."), async { gate.open() }).0
    };
    let (first, second) = tokio::join!(team.run("Go."), second);

    assert_eq!((first.unwrap(), gate.arrivals()), (second.unwrap(), 1));
}

#[apply(scenario!)]
async fn a_new_team_begins_from_earlier_messages_once() {
    let (gate, looked) = (Gate::new(), Message::Assistant(use_tool("look").into()));
    let result = Message::Tool { call: CallId::default(), result: "Seen.".into() };
    let history = [Message::user("Hello."), looked.clone(), result.clone(), Message::assistant("Hi.")];
    let lead = script![after(&gate, end())];
    let mut stage = Stage::new(Agent::new("lead", &lead)).await;
    stage.team.with_history(history.clone()).unwrap().submit("Go.").await.accepted();
    stage.crash_every_way().await;
    gate.open();
    stage.team.with_history(history).unwrap().run("Again.").await.unwrap();

    let last = lead.last();
    assert!(last.messages().iter().map(Message::text).eq(["Hello.", "", "Seen.", "Hi.", "Go.", "End.", "Again."]));
    for broken in [vec![result], vec![looked.clone()], vec![looked, Message::user("Hi.")], vec![Message::user(" ")]] {
        assert!(matches!(stage.team.with_history(broken), Err(Error::Invalid(_))));
    }
}

#[apply(scenario!)]
async fn a_call_that_is_waiting_outlives_the_teams_actors() {
    let gate = Gate::new();
    let mut stage = Stage::new(over(&script![after(&gate, say("42"))])).await;
    let team = stage.team.clone();
    team.start(work()).await.accepted();
    let crash = async {
        stage.until_logged(1, "ask_opened").await;
        stage.crash(Crash::Members).await;
        stage.crash(Crash::Team).await;
        gate.open();
    };
    let (answer, waited, ()) =
        tokio::join!(team.ask("worker-1", "Well?", None), team.wait(["worker-1"], WaitMode::All, None), crash);

    assert_eq!((answer.accepted().text.as_deref(), waited.accepted().finished.len()), (Some("42"), 1));
}
