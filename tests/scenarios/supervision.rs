//! Killed actors: what is repeated, what is not, and when a supervisor gives up.

use crate::harness::*;

const LEVELS: [&str; 4] = ["lead", "a-1", "b-1", "c-1"];

/// A chain three deep below the lead. Each level but the last starts the next, and then each takes `step`.
fn chain(step: &Line, probe: &Probe) -> (Agent, Scripted) {
    let step = step.clone();
    let model = Scripted::with(move |request| {
        let below = ["a", "b", "c"].get(LEVELS.iter().position(|name| *name == request.member()).unwrap());
        match (request.replies(), below) {
            (0, Some(agent)) => start(agent).into(),
            (0, None) => use_tool("note").into(),
            (1, _) => step.clone(),
            _ => end().into(),
        }
    });
    let agent = |name| Agent::new(name, &model).tools([probe.tool("dig"), Probe::new().tool("note")]);
    (agent("lead").starts([agent("a").starts([agent("b").starts([agent("c")])])]), model)
}

/// Kills the actor at this depth or, with none, the team's.
async fn kill_at(stage: &mut Stage, depth: Option<usize>) {
    match depth {
        Some(depth) => stage.kill(LEVELS[depth]).await,
        None => stage.crash(Crash::Team).await,
    }
}

const VICTIMS: [Option<usize>; 5] = [None, Some(0), Some(1), Some(2), Some(3)];

/// How often each level was sent its first request, and its second.
fn attempts(model: &Scripted) -> [[usize; 2]; 4] {
    LEVELS.map(|name| [0, 1].map(|n| model.requests_of(name).iter().filter(|request| request.replies() == n).count()))
}

#[apply(scenario!)]
async fn a_kill_repeats_only_the_model_calls_in_flight_in_its_subtree() {
    for victim in VICTIMS {
        let gate = Gate::new();
        let (lead, model) = chain(&after(&gate, end()), &Probe::new());
        let mut stage = Stage::begin(lead).await;
        gate.holds(4).await;
        kill_at(&mut stage, victim).await;
        let top = victim.unwrap_or(0);
        gate.reached(8 - top).await;
        gate.holds(4).await;
        gate.open();

        let view = stage.completes().await;
        assert_eq!(view.names(), LEVELS);
        assert_eq!(attempts(&model), [0, 1, 2, 3].map(|depth| [1, 1 + usize::from(depth >= top)]), "{victim:?}");
        assert!(view.members.iter().enumerate().all(|(depth, it)| it.restarts == u32::from(victim == Some(depth))));
        assert_eq!(LEVELS.map(|name| model.last_of(name).times("kind=\"report\"")), [1, 1, 1, 0]);
    }
}

#[apply(scenario!)]
async fn a_tool_that_runs_during_a_kill_finishes_and_is_recorded() {
    for victim in VICTIMS {
        let probe = Probe::held();
        let (lead, model) = chain(&use_tool("dig").into(), &probe);
        let mut stage = Stage::begin(lead).await;
        probe.gate.holds(4).await;
        kill_at(&mut stage, victim).await;
        probe.gate.open();

        stage.completes().await;
        assert_eq!((probe.runs(), attempts(&model)), (4, [[1, 1]; 4]), "{victim:?}");
        assert_eq!(LEVELS.map(|name| model.last_of(name).result()), ["dig ran"; 4]);
    }
}

fn over(worker: &Scripted) -> Agent {
    Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([Agent::new("worker", worker)])
}

#[apply(scenario!)]
async fn a_model_that_always_panics_ends_its_member_with_crash_loop() {
    for (limits, attempts) in [(Limits::new(), 4), (Limits::new().max_crashes(1), 2)] {
        let worker = Scripted::with(|_| -> Reply { panic!("a bug in the model") });
        let view = completes(Lead::new(over(&worker)).limits(limits)).await;
        assert_eq!((view.failure("worker-1"), worker.calls()), ("crash_loop", attempts));
    }
}

#[apply(scenario!)]
async fn a_members_own_crashes_are_counted_durably_and_no_others() {
    let mut stage = Stage::begin(over(&script![Line::hang()])).await;
    stage.until_is("worker-1", Status::Running).await;
    for _ in 0..3 {
        stage.kill("worker-1").await;
        stage.crash_every_way().await;
    }
    assert_eq!(stage.view().await.statuses(["worker-1"]), [Status::Running]);
    stage.kill("worker-1").await;

    assert_eq!(stage.completes().await.failure("worker-1"), "crash_loop");
}

#[apply(scenario!)]
async fn progress_clears_the_count_of_crashes() {
    let gate = Gate::new();
    let stage = Stage::begin(over(&script![after(&gate, send("lead", "Progress.")), after(&gate, end())])).await;
    for arrived in 1..=8 {
        gate.reached(arrived).await;
        gate.holds(1).await;
        if arrived % 4 == 0 { gate.admit(1) } else { stage.kill("worker-1").await }
    }

    let view = stage.completes().await;
    assert_eq!((view.members[1].status, view.members[1].restarts), (Status::Idle, 6));
}

#[apply(scenario!)]
async fn a_lead_in_a_crash_loop_stops_the_run_and_can_be_resumed() {
    let gate = Gate::new();
    let stage = Stage::begin(Agent::new("lead", &script![after(&gate, end())])).await;
    for _ in 0..4 {
        stage.kill("lead").await;
    }
    assert_eq!(&*stage.outcome().await.error.unwrap().code, "crash_loop");
    gate.open();

    assert_eq!(stage.team.resume().await.unwrap().text(), "End.");
}
