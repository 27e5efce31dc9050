//! Closing a member, and a team.

use crate::harness::*;

#[apply(scenario!)]
async fn closing_an_idle_member_ends_its_subtree_with_no_second_report() {
    let then = together([close("worker-1"), close("manager-1"), close("manager-1"), send("worker-1", "More.")]);
    let lead = script![delegate(&["manager"]), then, end()];
    let manager =
        Agent::new("manager", &script![delegate(&["worker"]), say("FOUND")]).starts([saying("worker", "Done.")]);
    let view = completes(Agent::new("lead", &lead).starts([manager])).await;

    assert_eq!(view.statuses(["manager-1", "worker-1"]), [Status::Closed; 2]);
    assert_eq!(lead.last().codes()[2..], ["forbidden", "closed", "member_ended", "member_ended"]);
    assert_eq!((lead.calls(), lead.last().times("FOUND")), (3, 1));
}

#[apply(scenario!)]
async fn a_busy_member_that_is_closed_takes_no_mail_but_finishes_and_reports() {
    let gate = Gate::new();
    let lead = script![together([start("manager"), close("manager-1"), send("manager-1", "More.")]), end()];
    let worker = Agent::new("worker", &script![after(&gate, end())]);
    let manager = Agent::new("manager", &script![start("worker"), say("Started."), say("FOUND")]).starts([worker]);
    let mut stage = Stage::begin(Agent::new("lead", &lead).starts([manager])).await;
    stage.until_is("manager-1", Status::Waiting).await;
    stage.crash_every_way().await;
    assert_eq!(stage.team.send("manager-1", "More.").await.refused(), Code::MemberEnded);
    gate.open();

    assert_eq!(stage.completes().await.statuses(["manager-1", "worker-1"]), [Status::Closed; 2]);
    assert_eq!(lead.last().codes(), ["started", "closed", "member_ended"]);
    assert_eq!(["<message ", r#"status="completed">FOUND"#].map(|text| lead.last().times(text)), [1, 1]);
}

#[apply(scenario!)]
async fn a_closed_team_finishes_the_work_in_hand_and_then_refuses_everything() {
    let gate = Gate::new();
    let lead = script![delegate(&["worker"]), start("worker"), end()];
    let worker = Agent::new("worker", &script![after(&gate, end())]);
    let mut stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
    gate.reached(1).await;
    stage.team.close().await.accepted();
    stage.crash_every_way().await;
    assert_eq!(stage.team.submit("More.").await.refused(), Code::TeamClosed);
    gate.open();

    let view = stage.completes().await;
    assert_eq!((view.closed, view.statuses(["lead", "worker-1"])), (true, [Status::Closed; 2]));
    assert_eq!(lead.last().result()["code"], "team_closed");
    let (team, feed) = (&stage.team, stage.feed().await);
    let codes = [
        team.submit("More.").await.refused(),
        team.start(Start::new("worker", "More.")).await.refused(),
        team.send("worker-1", "More.").await.refused(),
        team.ask("worker-1", "More?", None).await.refused(),
    ];
    team.close().await.accepted();
    assert_eq!((codes, stage.feed().await), ([Code::TeamClosed; 4], feed));
}
