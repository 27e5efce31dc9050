//! Cancelling a subtree, and a run.

use crate::harness::*;

/// A manager whose children are idle, in a model call, in a tool call, and queued, once `probe` has been reached.
fn busy_manager(model: &Gate, probe: &Probe) -> Agent {
    let children = [
        saying("idle", "Done."),
        Agent::new("talking", &script![after(model, end())]),
        Agent::new("working", &script![use_tool("dig")]).tool(probe.tool("dig")),
        stuck("queued"),
    ];
    let steps = script![delegate(&["idle"]), together([start("talking"), start("working"), delegate(&["queued"])])];
    Agent::new("manager", &steps).starts(children)
}

const SUBTREE: [&str; 5] = ["manager-1", "idle-1", "talking-1", "working-1", "queued-1"];

async fn begin_busy(lead: &Scripted) -> (Stage, Gate, Probe) {
    let (model, probe) = (Gate::new(), Probe::held());
    let lead = Agent::new("lead", lead).starts([busy_manager(&model, &probe)]);
    let stage = Stage::begin(Lead::new(lead).limits(Limits::new().max_concurrent(2))).await;
    model.holds(1).await;
    probe.gate.holds(1).await;
    assert_eq!(stage.view().await.statuses(["idle-1", "queued-1"]), [Status::Idle, Status::Queued]);
    (stage, model, probe)
}

#[apply(scenario!)]
async fn a_cancel_ends_a_whole_subtree_in_one_step_and_only_its_root_reports() {
    let lead = script![start("manager"), say("Started."), end()];
    let (stage, model, probe) = begin_busy(&lead).await;
    stage.team.cancel_member("manager-1").await.accepted();
    model.holds(0).await;
    probe.gate.holds(0).await;

    assert_eq!(stage.completes().await.statuses(SUBTREE), [Status::Cancelled; 5]);
    assert_eq!(lead.last().times("<message "), 1);
    assert_has(lead.last().heard(), &[r#"from="manager-1" kind="report" status="cancelled""#]);
    let ends = stage.logged("member_ended").await;
    assert!(ends.iter().map(|end| &end["member"]).eq(SUBTREE) && ends.iter().all(|end| end["opens_step"].is_null()));
}

#[apply(scenario!)]
async fn a_cancel_outlives_a_crash_just_after_it() {
    let gate = Gate::new();
    let (mut stage, model, probe) = begin_busy(&script![delegate(&["manager"]), after(&gate, end())]).await;
    stage.team.cancel_member("manager-1").await.accepted();
    stage.crash_every_way().await;
    gate.open();

    assert_eq!(stage.completes().await.statuses(SUBTREE), [Status::Cancelled; 5]);
    assert_eq!((model.arrivals(), probe.runs()), (1, 1));
}

#[apply(scenario!)]
async fn a_member_cancels_only_its_own_children_and_only_once() {
    let gate = Gate::new();
    let cancels = ["stuck-1", "lead", "ghost", "manager-1", "manager-1"].map(cancel);
    let lead = script![start("manager"), after(&gate, together(cancels)), send("stuck-1", "Hello?"), end()];
    let manager = Agent::new("manager", &script![delegate(&["stuck"])]).starts([stuck("stuck")]);
    let stage = Stage::begin(Agent::new("lead", &lead).starts([manager])).await;
    stage.until_is("stuck-1", Status::Running).await;
    gate.open();

    stage.completes().await;
    let codes = ["forbidden", "forbidden", "forbidden", "cancel_requested", "member_ended", "member_ended"];
    assert_eq!(lead.last().codes()[1..], codes);
}

#[apply(scenario!)]
async fn a_cancel_needs_no_room_in_a_mailbox_and_spares_the_siblings() {
    let (gate, deaf) = (Gate::new(), script![Line::hang()]);
    let agents = [Agent::new("deaf", &deaf), Agent::new("sibling", &script![after(&gate, end())])];
    let lead = Agent::new("lead", &script![delegate(&["deaf", "sibling"]), end()]).starts(agents);
    let stage = Stage::begin(Lead::new(lead).limits(Limits::new().mailbox(1))).await;
    stage.until_is("deaf-1", Status::Running).await;
    stage.team.send("deaf-1", "UNREAD").await.accepted();
    assert_eq!(stage.team.send("deaf-1", "More.").await.refused(), Code::MailboxFull);
    stage.team.cancel_member("deaf-1").await.accepted();
    gate.open();

    assert_eq!(stage.completes().await.statuses(["deaf-1", "sibling-1"]), [Status::Cancelled, Status::Idle]);
    assert!(deaf.requests().iter().all(|request| request.times("UNREAD") == 0));
    assert_eq!(stage.logged("mail_withdrawn").await[0]["reason"], "undeliverable");
}

#[apply(scenario!)]
async fn cancelling_the_run_leaves_the_lead_ready_for_a_new_prompt() {
    let lead = script![delegate(&["manager"]), end()];
    let (stage, model, _) = begin_busy(&lead).await;
    stage.team.cancel().await.accepted();
    let view = stage.outcome().await;
    assert_eq!((view.status, view.statuses(["lead"])), (RunStatus::Cancelled, [Status::Idle]));
    assert_eq!(view.statuses(SUBTREE), [Status::Cancelled; 5]);
    model.holds(0).await;

    assert_eq!(stage.team.run("Again.").await.unwrap().text(), "End.");
    assert_eq!(lead.last().codes(), ["started", "cancelled"]);
}

#[apply(scenario!)]
async fn each_call_of_a_cancelled_reply_gets_a_result() {
    let probe = Probe::held();
    let lead = script![together(vec![use_tool("dig"); 3]), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).tool(probe.tool("dig"))).await;
    probe.gate.admit(1);
    probe.gate.reached(2).await;
    stage.team.cancel().await.accepted();
    probe.gate.open();

    stage.team.run("Again.").await.unwrap();
    assert_eq!(
        (lead.last().codes(), probe.runs()),
        (["dig ran", "interrupted", "cancelled"].map(String::from).into(), 2)
    );
}

#[apply(scenario!)]
async fn a_cancel_or_a_shutdown_drops_a_guardrail_that_is_judging_a_call_or_its_result() {
    struct Slow([Gate; 2]);
    impl Guardrail for Slow {
        async fn before_tool(&self, _: &Context, _: &str, _: &Value) -> Verdict<Value> {
            self.0[0].pass().await;
            Verdict::Allow
        }

        async fn after_tool(&self, _: &Context, _: &str, _: &str) -> Verdict<String> {
            self.0[1].pass().await;
            Verdict::Allow
        }
    }
    for (held, shutdown) in [(0, false), (0, true), (1, false), (1, true)] {
        let gates = [Gate::new(), Gate::new()];
        gates[1 - held].open();
        let lead = Agent::new("lead", &script![use_tool("dig")]).tool(Probe::new().tool("dig"));
        let stage = Stage::begin(lead.guardrail(Slow(gates.clone()))).await;
        gates[held].holds(1).await;
        if shutdown {
            stage.runtime.shutdown_within(Duration::ZERO).await;
        } else {
            stage.team.cancel().await.accepted();
        }
        gates[held].holds(0).await;
    }
}
