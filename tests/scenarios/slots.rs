//! `max_concurrent`: who holds a slot, and who gets the next.

use crate::harness::*;

fn with_slots(slots: u32, lead: Agent) -> Lead {
    Lead::new(lead).limits(Limits::new().max_concurrent(slots))
}

#[apply(scenario!)]
async fn model_and_tool_calls_queue_for_the_same_slots() {
    let probe = Probe::held();
    let worker = Agent::new("worker", &script![after(&probe.gate, use_tool("look")), end()]).tool(probe.tool("look"));
    let lead = Agent::new("lead", &script![together(vec![start("worker"); 9]), end()]).starts([worker]);
    let stage = Stage::begin(with_slots(3, lead)).await;
    probe.gate.holds(3).await;
    let view = stage.view().await;
    assert_eq!(view.members[1..].iter().filter(|member| member.status == Status::Queued).count(), 6);

    // Each call that is let through makes room for exactly one more.
    for arrived in 4..=12 {
        probe.gate.admit(1);
        probe.gate.reached(arrived).await;
    }
    probe.gate.open();
    stage.completes().await;
    assert_eq!((probe.runs(), probe.gate.most_at_once()), (9, 3));
}

#[apply(scenario!)]
async fn a_member_that_has_had_a_turn_goes_to_the_back_of_the_queue() {
    let worker = script![use_tool("look"), use_tool("look"), end()];
    let agents = ["a", "b", "c"].map(|name| Agent::new(name, &worker).tool(Probe::new().tool("look")));
    completes(with_slots(1, Agent::new("lead", &script![delegate(&["a", "b", "c"]), end()]).starts(agents))).await;

    assert_eq!(worker.requests().iter().map(Request::agent).collect::<String>(), "abcabcabc");
}

#[apply(scenario!)]
async fn parents_that_wait_or_ask_hold_no_slot() {
    let two_waits = together([start("leaf"), start("leaf"), wait(&["leaf-1"]), wait(&["leaf-2"])]);
    let bottom =
        Agent::new("bottom", &script![two_waits, ask("leaf-1", "Sure?"), end()]).starts([saying("leaf", "Yes.")]);
    let middle = Agent::new("middle", &script![start("bottom"), end()]).starts([bottom]);
    let stage =
        Stage::begin(with_slots(1, Agent::new("lead", &script![delegate(&["middle"]), end()]).starts([middle]))).await;
    assert_eq!(stage.completes().await.members.len(), 5);

    let in_flight = stage.feed().await.into_iter().scan(0, |calls, item| {
        *calls +=
            matches!(item.event, Event::TurnStarted { .. }) as i32 - matches!(item.event, Event::Replied { .. }) as i32;
        Some(*calls)
    });
    assert_eq!(in_flight.max(), Some(1));
}

#[apply(scenario!)]
async fn members_that_are_parked_or_backing_off_hold_no_slot() {
    let parked =
        Agent::new("parked", &script![use_tool("deploy")]).tool(Probe::new().tool("deploy")).approve(["deploy"]);
    let agents = [parked, Agent::new("retrying", &script![passing("Overloaded.")]), saying("quick", "Done.")];
    let lead = Agent::new("lead", &script![delegate(&["parked", "retrying", "quick"])]).starts(agents);
    let view = Stage::begin(with_slots(1, lead)).await.until_is("quick-1", Status::Idle).await;

    assert_eq!(view.statuses(["parked-1", "retrying-1"]), [Status::Parked, Status::Queued]);
}
