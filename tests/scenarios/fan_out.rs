//! A plan, its workers and their synthesis, for a lead and for a member.

use crate::harness::*;

fn plan(angles: &[&str]) -> Reply {
    let tasks: Vec<_> =
        angles.iter().map(|angle| json!({ "angle": angle, "focus": format!("FOCUS-{angle}") })).collect();
    call("plan", json!({ "tasks": tasks }))
}

/// Answers with its focus. The angle `bad` fails, and `slow` waits at the gate.
fn worker(gate: &Gate) -> (Agent, Scripted) {
    let gate = gate.clone();
    let model = Scripted::with(move |request| match request.task().split_once("FOCUS-").unwrap().1 {
        "bad" => rejected("Search is down.").into(),
        "slow" => after(&gate, say("found slow")),
        angle => say(format!("found {angle}")).into(),
    });
    (Agent::new("worker", &model), model)
}

/// A team that the planner leads, and one in which it is a member.
fn both_ways(planner: Agent) -> [Agent; 2] {
    [planner.clone(), Agent::new("lead", &script![delegate(&["planner"]), end()]).starts([planner])]
}

/// Each angle of the synthesis, with its status and output.
fn gathered(planner: &Scripted) -> Value {
    let results = planner.last().result()["results"].take();
    results.as_array().unwrap().iter().map(|it| json!([it["angle"], it["status"], it["output"]])).collect()
}

#[apply(scenario!)]
async fn the_synthesis_has_every_angle_and_is_told_which_failed() {
    let (planner, (agent, workers)) = (script![plan(&["price", "bad", "size"]), end()], worker(&Gate::new()));
    for lead in both_ways(Agent::new("planner", &planner).fan_out(FanOut::new(agent))) {
        assert_eq!(completes(Lead::new(lead).board()).await.failure("worker-2"), "model_error");

        let angles = json!([
            ["price", "completed", "found price"],
            ["bad", "failed", null],
            ["size", "completed", "found size"]
        ]);
        assert_eq!((gathered(&planner), planner.last().replies()), (angles, 1));
        assert_eq!(["Search is down.", "<message"].map(|text| planner.last().times(text)), [1, 0]);
        assert_eq!((planner.last().tool_names(), workers.last().tool_names()), (vec!["plan"], vec![]));
    }
}

#[apply(scenario!)]
async fn workers_are_admitted_as_others_finish() {
    let gate = Gate::new();
    let fan_out = FanOut::new(worker(&gate).0).max_parallel(2);
    let stage = Stage::begin(Agent::new("planner", &script![plan(&["slow"; 5]), end()]).fan_out(fan_out)).await;
    for admitted in 2..=5 {
        gate.reached(admitted).await;
        assert_eq!(stage.view().await.members.len(), 1 + admitted);
        gate.admit(1);
    }
    gate.open();

    stage.completes().await;
    let feed = stage.feed().await;
    let planned = feed.iter().position(|item| matches!(&item.event, Event::Planned { tasks, .. } if tasks.len() == 5));
    assert!(planned.unwrap() < feed.iter().position(|item| &*item.member == "worker-1").unwrap());
}

#[apply(scenario!)]
async fn a_fan_out_resumes_from_its_roster_whatever_crashes() {
    for way in 0..2 {
        let gate = Gate::new();
        let (planner, (agent, workers)) = (script![plan(&["first", "slow", "last"]), end()], worker(&gate));
        let leads = both_ways(Agent::new("planner", &planner).fan_out(FanOut::new(agent).max_parallel(1)));
        let mut stage = Stage::begin(leads[way].clone()).await;
        gate.reached(1).await;
        stage.crash_every_way().await;
        gate.open();

        assert_eq!((stage.completes().await.members.len(), planner.calls()), (4 + way, 2));
        assert_eq!(["worker-1", "worker-3"].map(|name| workers.requests_of(name).len()), [1, 1]);
        assert_eq!(planner.last().times("found "), 3);
    }
}

#[apply(scenario!)]
async fn on_failure_fail_cancels_the_rest_and_fails_the_planner() {
    let planner = script![plan(&["slow", "bad", "never"])];
    let fan_out = FanOut::new(worker(&Gate::new()).0).max_parallel(2).on_failure(OnFailure::Fail);
    let [as_lead, as_member] = both_ways(Agent::new("planner", &planner).fan_out(fan_out));
    let (stopped, completed) = (Stage::begin(as_lead).await.outcome().await, completes(as_member).await);

    assert_eq!((stopped.status, &*stopped.error.as_ref().unwrap().code), (RunStatus::Failed, "worker_failed"));
    assert_eq!((completed.failure("planner-1"), planner.calls()), ("worker_failed", 2));
    for view in [stopped, completed] {
        assert_eq!(
            (view.statuses(["worker-1", "worker-2"]), view.member("worker-3")),
            ([Status::Cancelled, Status::Failed], None)
        );
    }
}

#[apply(scenario!)]
async fn a_parked_worker_is_not_a_failure() {
    let worker =
        Agent::new("worker", &script![use_tool("buy"), say("Bought.")]).tool(Probe::new().tool("buy").needs_approval());
    let planner = script![plan(&["price"]), end()];
    let stage =
        Stage::begin(Agent::new("planner", &planner).fan_out(FanOut::new(worker).on_failure(OnFailure::Fail))).await;
    stage.team.approve(&stage.outcome().await.pending[0].id).await.accepted();

    stage.completes().await;
    assert_eq!(gathered(&planner), json!([["price", "completed", "Bought."]]));
}

#[apply(scenario!)]
async fn angles_that_the_budget_can_not_cover_never_run_and_the_synthesis_still_does() {
    let planner = script![plan(&["price", "size"]), end()];
    let agent = Agent::new("planner", &planner).fan_out(FanOut::new(worker(&Gate::new()).0).max_parallel(1));
    completes(Lead::new(agent).budget(Budget::new().turns(3))).await;

    assert_eq!(gathered(&planner), json!([["price", "completed", "found price"], ["size", "never_ran", null]]));
}

#[apply(scenario!)]
async fn a_bad_or_second_plan_is_refused_and_a_new_prompt_may_plan_again() {
    let planner =
        script![plan(&[]), plan(&["many"; 12]), plan(&["price"]), plan(&["size"]), end(), plan(&["size"]), end()];
    let stage = Stage::begin(Agent::new("planner", &planner).fan_out(FanOut::new(worker(&Gate::new()).0))).await;
    stage.team.run("Again.").await.unwrap();

    assert_eq!(planner.last().codes(), ["invalid_request", "instance_limit", "gathered", "conflict", "gathered"]);
    assert_has(&planner.last().results()[1], &["room for 11"]);
}

#[apply(scenario!)]
async fn workers_wait_for_room_under_max_active_unless_there_can_never_be_any() {
    for (most, status) in [(2, "completed"), (1, "never_ran")] {
        let (gate, planner) = (Gate::new(), script![plan(&["price"]), end()]);
        let planning = Agent::new("planner", &planner).fan_out(FanOut::new(worker(&gate).0));
        let lead = script![together([start("planner"), start("other"), wait(&["planner-1"])]), end()];
        let lead = Agent::new("lead", &lead).starts([planning, Agent::new("other", &script![after(&gate, end())])]);
        let stage = Stage::begin(Lead::new(lead).limits(Limits::new().max_active(most))).await;
        stage.until_logged(1, "planned").await;
        gate.open();

        stage.completes().await;
        assert_eq!(gathered(&planner)[0][1], status);
    }
}
