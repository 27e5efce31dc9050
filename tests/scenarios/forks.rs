//! Forks: copies of a team up to a cursor.

use futures_util::TryStreamExt;

use crate::harness::*;

async fn feed_of(team: &Team) -> Vec<Item> {
    team.events(None).try_collect().await.unwrap()
}

#[apply(scenario!)]
async fn a_fork_at_any_cursor_of_a_run_starts_stopped_and_can_finish_alone() {
    let worker = Agent::new("worker", &script![use_tool("look"), say("FOUND")]).tool(Probe::new().tool("look"));
    let lead = script![delegate(&["worker"]), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
    stage.completes().await;
    let feed = stage.feed().await;

    let begun = feed.iter().position(|item| matches!(item.event, Event::RunStarted { .. })).unwrap();
    for (place, item) in feed.iter().enumerate().skip(begun) {
        let calls = lead.calls();
        let fork = stage.team.fork(&format!("fork-{place}"), Some(item.cursor)).await.unwrap();
        assert_ne!(fork.view().await.unwrap().status, RunStatus::Running);
        assert_eq!((&feed_of(&fork).await[..=place], lead.calls()), (&feed[..=place], calls));

        let view = fork.resume().await.unwrap();
        assert_eq!((view.text(), view.names(), view.usage.turns), ("End.", vec!["lead", "worker-1"], 4));
    }
    assert_eq!(stage.feed().await, feed);
}

#[apply(scenario!)]
async fn a_fork_goes_on_with_edited_definitions() {
    let model = script![say("First."), end()];
    let mut stage = Stage::begin(Agent::new("lead", &model).instructions("OLD")).await;
    stage.outcome().await;
    stage.team.fork("fork", None).await.unwrap();
    stage.reopen(Agent::new("lead", &model).instructions("NEW")).await;

    assert_eq!(stage.runtime.existing("fork").run("Again.").await.unwrap().text(), "End.");
    assert_has(model.last().instructions(), &["NEW"]);
    assert_eq!(stage.view().await.text(), "First.");
}

#[apply(scenario!)]
async fn a_fork_asks_again_for_an_approval_that_was_pending_or_unused() {
    // With one slot, which the other member holds, an approved call has to wait.
    let (probe, gate) = (Probe::new(), Gate::new());
    let worker = Agent::new("worker", &script![use_tool("deploy"), say("Done.")]).tool(probe.tool("deploy"));
    let other = Agent::new("other", &script![after(&gate, say("Done."))]);
    let lead = Agent::new("lead", &script![delegate(&["worker", "other"]), end()]).starts([worker, other]);
    let stage = Stage::begin(Lead::new(lead).approve(["deploy"]).limits(Limits::new().max_concurrent(1))).await;
    gate.holds(1).await;
    let original = stage.view().await.pending.remove(0).id;
    let pending = stage.team.fork("pending", None).await.unwrap();
    stage.team.approve(&original).await.accepted();
    let unused = stage.team.fork("unused", None).await.unwrap();
    gate.open();
    stage.completes().await;

    for (runs, fork) in (1..).zip([pending, unused]) {
        let view = fork.resume().await.unwrap();
        assert_eq!((view.status, probe.runs()), (RunStatus::Parked, runs));
        assert!(fork.approve(&original).await.unwrap().is_err());
        fork.approve(&view.pending[0].id).await.accepted();
        assert_eq!((fork.outcome(None).await.unwrap().text(), probe.runs()), ("End.", runs + 1));
    }
}

#[apply(scenario!)]
async fn a_running_tool_is_interrupted_in_a_fork_and_later_calls_have_new_keys() {
    let (probe, model) = (Probe::held(), script![use_tool("fetch"), use_tool("fetch"), end()]);
    let stage = Stage::begin(Agent::new("lead", &model).tool(probe.tool("fetch").repeatable())).await;
    probe.gate.holds(1).await;
    let fork = stage.team.fork("fork", None).await.unwrap();
    probe.gate.open();
    stage.completes().await;

    assert_eq!(fork.resume().await.unwrap().text(), "End.");
    assert_eq!(model.last().codes(), ["interrupted", "fetch ran"]);
    let keys: std::collections::BTreeSet<_> = probe.contexts().iter().map(Context::idempotency_key).collect();
    assert_eq!(keys.len(), 3);
}

#[apply(scenario!)]
async fn a_fork_onto_a_taken_name_or_at_a_bad_cursor_changes_nothing() {
    let stage = Stage::begin(saying("lead", "End.")).await;
    stage.completes().await;
    let feed = stage.feed().await;
    assert_has(stage.team.fork("team", None).await.unwrap_err(), &["conflict", "exists"]);
    for cursor in ["1:0", "1:999", "2:1"] {
        assert_has(stage.team.fork("fork", cursor.parse().ok()).await.unwrap_err(), &["not in the feed"]);
    }
    assert_eq!((stage.runtime.list(None, 9).await.unwrap().len(), stage.feed().await), (1, feed));
}
