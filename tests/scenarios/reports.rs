//! Starting members, and how their reports reach their parents.

use crate::harness::*;

#[apply(scenario!)]
async fn a_report_wakes_a_lead_that_has_answered() {
    let gate = Gate::new();
    let lead = script![start("worker"), say("Started."), end()];
    let worker = Agent::new("worker", &script![after(&gate, say("FOUND"))]);
    let stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
    assert_eq!(stage.until_is("lead", Status::Waiting).await.status, RunStatus::Running);
    gate.open();

    assert_eq!(stage.completes().await.usage.turns, 4);
    assert_eq!(
        lead.last().result(),
        json!({ "status": "started", "member": { "name": "worker-1", "agent": "worker" } })
    );
    assert_eq!(lead.last().times(r#"<message from="worker-1" kind="report" status="completed">FOUND</message>"#), 1);
}

#[apply(scenario!)]
async fn a_report_arrives_once_through_every_crash() {
    let gate = Gate::new();
    let lead = script![delegate(&["worker"]), end()];
    let worker = Agent::new("worker", &script![after(&gate, say("FOUND"))]);
    let mut stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
    gate.reached(1).await;
    stage.crash_every_way().await;
    gate.open();

    assert_eq!(stage.completes().await.names(), ["lead", "worker-1"]);
    assert_eq!((lead.calls(), lead.last().times("FOUND")), (2, 1));
}
