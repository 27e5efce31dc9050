//! The death of the process, on a store in a real folder.

use tempfile::TempDir;

use crate::harness::*;

async fn begin_on_disk(lead: impl Into<Lead>) -> (TempDir, Stage) {
    let folder = tempfile::tempdir().unwrap();
    let stage = Stage::on(Store::open(folder.path(), OpenOptions::default()).await.unwrap(), lead).await;
    stage.team.submit(Prompt::new("Go.").data(json!("ORDER-7"))).await.accepted();
    (folder, stage)
}

#[apply(scenario!)]
async fn every_member_goes_on_from_where_it_was_and_no_finished_work_is_repeated() {
    let (gate, probe) = (Gate::new(), Probe::new());
    let (done, talking) =
        (script![use_tool("note"), say("FIRST")], script![use_tool("note"), after(&gate, say("SECOND"))]);
    let agents = [("done", &done), ("talking", &talking), ("parked", &script![use_tool("deploy"), say("THIRD")])].map(
        |(name, model)| Agent::new(name, model).tools([probe.tool("note"), probe.tool("deploy").needs_approval()]),
    );
    let lead =
        script![together([start("dropped"), cancel("dropped-1"), delegate(&["done", "talking", "parked"])]), end()];
    let (_folder, mut stage) = begin_on_disk(Agent::new("lead", &lead).starts(agents).starts([stuck("dropped")])).await;
    gate.holds(1).await;
    let before = stage.until(|view| view.statuses(["done-1", "parked-1"]) == [Status::Idle, Status::Parked]).await;
    stage.restart().await;
    gate.open();

    assert_eq!(stage.outcome().await.pending, before.pending);
    stage.team.approve(&before.pending[0].id).await.accepted();
    let view = stage.completes().await;
    assert_eq!((view.names(), view.statuses(["dropped-1"])), (before.names(), [Status::Cancelled]));
    assert_eq!((lead.calls(), done.calls(), talking.calls(), probe.runs()), (2, 2, 3, 3));
    assert_eq!(["FIRST", "SECOND", "THIRD"].map(|text| lead.last().times(text)), [1; 3]);
}

#[apply(scenario!)]
async fn an_interrupted_tool_is_not_run_again_and_its_next_call_needs_approval() {
    let probe = Probe::held();
    let lead = script![use_tool("charge"), use_tool("charge"), use_tool("charge"), end()];
    let (_folder, mut stage) = begin_on_disk(Agent::new("lead", &lead).tool(probe.tool("charge"))).await;
    probe.gate.holds(1).await;
    stage.restart().await;
    probe.gate.open();

    let view = stage.outcome().await;
    assert_eq!((view.status, view.pending[0].after_interruption, probe.runs()), (RunStatus::Parked, true, 1));
    assert_has(lead.last().result(), &["may have happened"]);
    stage.team.approve(&view.pending[0].id).await.accepted();
    stage.completes().await;
    assert_eq!(lead.last().codes(), ["interrupted", "charge ran", "charge ran"]);
}

#[apply(scenario!)]
async fn a_repeatable_tool_runs_again_with_the_same_key_and_data() {
    let probe = Probe::held();
    let lead = script![use_tool("fetch"), use_tool("fetch"), end()];
    let (_folder, mut stage) = begin_on_disk(Agent::new("lead", &lead).tool(probe.tool("fetch").repeatable())).await;
    probe.gate.holds(1).await;
    stage.restart().await;
    probe.gate.open();

    stage.completes().await;
    let [first, again, other] = probe.contexts().try_into().unwrap();
    assert_eq!(first.idempotency_key(), again.idempotency_key());
    assert_ne!(first.idempotency_key(), other.idempotency_key());
    assert_eq!(again.data::<String>().unwrap(), "ORDER-7");
    assert_eq!(lead.last().codes(), ["fetch ran"; 2]);
}
