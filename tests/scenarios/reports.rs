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

#[apply(scenario!)]
async fn a_report_that_a_wait_returned_is_not_also_mail() {
    let starts = together([start_on("worker", "A"), start_on("worker", "B"), wait(&["worker-1", "worker-2"])]);
    let lead = script![starts, end()];
    let worker = Scripted::with(|request| say(format!("FOUND-{}", request.task())));
    completes(Agent::new("lead", &lead).starts([Agent::new("worker", &worker)])).await;

    let report = |name, output| json!({ "name": name, "status": "completed", "output": output });
    let finished = [report("worker-1", "FOUND-A"), report("worker-2", "FOUND-B")];
    let waited = json!({ "status": "waited", "finished": finished, "parked": [], "pending": [], "timed_out": false });
    assert_eq!(lead.last().result(), waited);
    assert_eq!((lead.calls(), lead.last().times("FOUND-")), (2, 2));
}

#[apply(scenario!)]
async fn a_wait_for_a_finished_member_returns_at_once_and_takes_its_unread_report() {
    let gate = Gate::new();
    let lead = script![start("worker"), after(&gate, wait(&["worker-1"])), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).starts([saying("worker", "FOUND")])).await;
    stage.until_is("worker-1", Status::Idle).await;
    gate.open();

    stage.completes().await;
    assert_eq!(lead.last().result()["finished"][0]["output"], "FOUND");
    assert_eq!((lead.calls(), lead.last().times("FOUND")), (3, 1));
}

#[apply(scenario!)]
async fn a_slow_member_costs_its_parent_no_turns() {
    for (first, turns) in [(delegate(&["worker"]), 1), (start("worker"), 2)] {
        let gate = Gate::new();
        let lead = script![first, end()];
        let worker = Agent::new("worker", &script![after(&gate, say("FOUND"))]);
        let stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
        stage.until_is("lead", Status::Waiting).await;
        stage.advance(30 * MINUTE);
        gate.open();

        stage.completes().await;
        assert_eq!((lead.calls(), lead.last().times("FOUND")), (turns + 1, 1));
    }
}

#[apply(scenario!)]
async fn reports_that_wait_together_are_read_in_one_turn() {
    let gate = Gate::new();
    let lead = script![together(vec![start("worker"); 3]), after(&gate, say("Busy.")), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).starts([saying("worker", "FOUND")])).await;
    stage.until_logged(3, "member_finished").await;
    gate.open();

    stage.completes().await;
    assert_eq!((lead.calls(), lead.last().times("FOUND")), (3, 3));
}

#[apply(scenario!)]
async fn a_member_reports_only_once_its_children_have() {
    let gate = Gate::new();
    let lead = script![delegate(&["manager"]), end()];
    let worker = Agent::new("worker", &script![after(&gate, say("Found."))]);
    let manager = Agent::new("manager", &script![start("worker"), say("EARLY"), say("LATE")]).starts([worker]);
    let stage = Stage::begin(Agent::new("lead", &lead).starts([manager])).await;
    stage.until_is("manager-1", Status::Waiting).await;
    gate.open();

    stage.completes().await;
    assert_eq!(["EARLY", "LATE", "Found."].map(|text| lead.last().times(text)), [0, 1, 0]);
}

#[apply(scenario!)]
async fn a_member_has_nothing_of_its_parent_but_its_task() {
    let (lead, worker) = (script![delegate(&["worker"]), end()], script![say("Done.")]);
    let agent = Agent::new("worker", &worker).instructions("OWN-RULES").description("FINDS-THINGS");
    completes(Agent::new("lead", &lead).instructions("LEAD-RULES").tool(Probe::new().tool("deploy")).starts([agent]))
        .await;

    let request = worker.last();
    assert_eq!(request.messages(), [Message::user("Work.")]);
    assert_has(request.instructions(), &["OWN-RULES", "worker-1", "Only the operator and your parent direct"]);
    assert!(!request.instructions().contains("LEAD-RULES") && !request.tool_names().contains(&"deploy"));
    assert_has(lead.last().instructions(), &["LEAD-RULES", "worker: FINDS-THINGS"]);
}

#[apply(scenario!)]
async fn usage_is_shown_for_each_member_its_subtree_and_the_team() {
    let costing = |reply: Reply, tokens| reply.using(Tokens::new(tokens, 0));
    let delegating = |name, child: Agent, tokens| {
        Agent::new(name, &script![costing(delegate(&[child.name()]), tokens), costing(end(), tokens)]).starts([child])
    };
    let worker = Agent::new("worker", &script![costing(end(), 1000)]);
    let view = completes(delegating("lead", delegating("manager", worker, 100), 10)).await;

    let used: Vec<_> = view.members.iter().map(|member| (member.usage.tokens(), member.total.tokens())).collect();
    assert_eq!((used, view.usage.tokens()), (vec![(20, 1220), (200, 1200), (1000, 1000)], 1220));
}
