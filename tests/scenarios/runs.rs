//! One run after another on the same team.

use crate::harness::*;

#[apply(scenario!)]
async fn each_request_starts_with_the_one_before_across_runs_and_crashes() {
    let gate = Gate::new();
    let lead = script![delegate(&["worker"]), end(), together([use_tool("look"), send("worker-1", "More.")]), end()];
    let worker = script![say("One."), after(&gate, say("Two."))];
    let agent = Agent::new("lead", &lead).tool(Probe::new().tool("look")).starts([Agent::new("worker", &worker)]);
    let mut stage = Stage::begin(agent).await;
    stage.completes().await;
    stage.team.submit("SECOND").await.accepted();
    stage.until(|view| view.statuses(["lead", "worker-1"]) == [Status::Waiting, Status::Running]).await;
    stage.crash_every_way().await;
    gate.open();

    assert_eq!(stage.completes().await.run, RunId(2));
    assert_eq!(["Go.", "SECOND", "Two."].map(|text| lead.last().times(text)), [1, 1, 1]);
    for requests in [lead.requests(), worker.requests()] {
        for [earlier, later] in requests.array_windows() {
            assert_eq!(later.messages()[..earlier.messages().len()], *earlier.messages());
            assert_eq!((later.instructions(), later.tools()), (earlier.instructions(), earlier.tools()));
        }
    }
}

#[apply(scenario!)]
async fn prompts_queue_behind_an_unfinished_run_and_each_has_its_own_outcome() {
    let gate = Gate::new();
    let lead = script![after(&gate, say("One.")), say("Two."), say("Three.")];
    let mut stage = Stage::begin(Lead::new(Agent::new("lead", &lead)).limits(Limits::new().mailbox(2))).await;
    assert_eq!(stage.team.submit("SECOND").await.accepted(), RunId(2));
    assert_eq!(stage.team.submit("THIRD").await.accepted(), RunId(3));
    assert_eq!(stage.team.submit("FOURTH").await.refused(), Code::MailboxFull);
    stage.crash_every_way().await;
    gate.open();

    for (run, text) in [(3, "Three."), (1, "One."), (2, "Two.")] {
        assert_eq!(stage.team.outcome(RunId(run)).await.unwrap().text(), text);
    }
    let said: Vec<_> = lead.last().messages().iter().map(|message| message.text().to_owned()).collect();
    assert_eq!(said, ["Go.", "One.", "SECOND", "Two.", "THIRD"]);
}

#[apply(scenario!)]
async fn dropping_the_future_of_a_run_cancels_nothing() {
    let gate = Gate::new();
    let stage = Stage::new(Agent::new("lead", &script![after(&gate, end())])).await;
    tokio::select! {
        view = stage.team.run("Go.") => panic!("{view:?}"),
        () = gate.reached(1) => gate.open(),
    }

    stage.completes().await;
    assert_eq!(gate.arrivals(), 1);
}

#[apply(scenario!)]
async fn resuming_a_finished_run_only_gives_its_outcome() {
    let mut stage = Stage::begin(saying("lead", "End.")).await;
    let (view, feed) = (stage.completes().await, stage.feed().await);
    stage.restart().await;

    assert_eq!((stage.team.resume().await.unwrap(), stage.feed().await), (view, feed));
}

#[apply(scenario!)]
async fn a_bad_prompt_is_refused_and_makes_no_team() {
    let stage = Stage::new(saying("lead", "End.")).await;
    for (prompt, code) in [
        (Prompt::new(" \n"), Code::InvalidRequest),
        (Prompt::new("x".repeat(size::TEXT_BYTES + 1)), Code::TooLarge),
        (Prompt::new("Go.").budget(Budget::new().turns(0)), Code::InvalidRequest),
    ] {
        assert_eq!(stage.team.submit(prompt).await.refused(), code);
    }
    assert!(matches!(stage.team.view().await, Err(Error::UnknownTeam(_))));
}
