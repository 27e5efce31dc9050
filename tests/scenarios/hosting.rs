//! The runtime around its teams: unloading, shutdown, taking runs up again, tenants and caps.

use futures_util::future::join_all;

use crate::harness::*;

async fn submit(runtime: &Runtime, lead: &str, name: &str) -> Team {
    let team = runtime.team(lead, name).await.unwrap();
    team.submit(name).await.accepted();
    team
}

async fn all_complete(teams: &[Team]) {
    for view in join_all(teams.iter().map(|team| team.outcome(None))).await {
        assert_eq!(view.unwrap().text(), "End.");
    }
}

#[apply(scenario!)]
async fn a_member_has_an_actor_only_while_it_or_a_descendant_has_work() {
    let gate = Gate::new();
    let worker = Agent::new("worker", &script![end(), after(&gate, end())]);
    let manager = Agent::new("manager", &script![delegate(&["worker"]), end()]).starts([worker]);
    let lead = Agent::new("lead", &script![delegate(&["manager", "other"]), end()])
        .starts([manager, saying("other", "Done.")]);
    let stage = Stage::begin(lead).await;
    stage.completes().await;
    quiet(&stage.runtime).await;
    assert_eq!(stage.runtime.load(), Load::default());
    assert!(!kill_team(&stage.team).await && !kill_member(&stage.team, "lead").await);

    stage.team.send("worker-1", "More.").await.accepted();
    gate.holds(1).await;
    assert_eq!((stage.runtime.load().loaded_teams, stage.runtime.load().model_calls), (1, 1));
    assert!(!kill_member(&stage.team, "other-1").await);
    stage.kill("manager-1").await;
    gate.reached(2).await;
    gate.open();
    stage.completes().await;
}

#[apply(scenario!)]
async fn a_parked_team_holds_nothing_and_reading_it_loads_nothing() {
    let lead =
        Agent::new("lead", &script![use_tool("deploy"), end()]).tool(Probe::new().tool("deploy")).approve(["deploy"]);
    let stage = Stage::begin(lead).await;
    assert_eq!(stage.outcome().await.status, RunStatus::Parked);
    quiet(&stage.runtime).await;
    let view = stage.view().await;
    assert_eq!(stage.runtime.load(), Load::default());

    stage.team.approve(&view.pending[0].id).await.accepted();
    stage.completes().await;
}

#[apply(scenario!)]
async fn shutdown_records_the_calls_in_flight_and_begins_nothing_new() {
    let (probe, talking) = (Probe::held(), Gate::new());
    let (digger, talker) = (script![use_tool("dig"), end()], script![after(&talking, use_tool("dig")), end()]);
    let agents =
        [("digger", &digger), ("talker", &talker)].map(|(name, model)| Agent::new(name, model).tool(probe.tool("dig")));
    let mut stage =
        Stage::begin(Agent::new("lead", &script![delegate(&["digger", "talker"]), end()]).starts(agents)).await;
    tokio::join!(probe.gate.holds(1), talking.holds(1));
    let meanwhile = async {
        assert!(matches!(stage.team.send("lead", "Late.").await, Err(Error::ShutDown)));
        probe.gate.open();
        talking.open();
    };
    tokio::join!(biased; stage.runtime.shutdown(), meanwhile);
    assert_eq!((digger.calls(), talker.calls(), probe.runs()), (1, 1, 1));

    stage.restart().await;
    stage.completes().await;
    assert_eq!((digger.last().codes(), talker.calls(), probe.runs()), (vec!["dig ran".into()], 2, 2));
}

#[apply(scenario!)]
async fn shutdown_gives_up_after_ten_seconds_and_tells_whoever_waits() {
    let gate = Gate::new();
    let mut stage = Stage::new(Agent::new("lead", &script![after(&gate, end())])).await;
    let stop = async {
        gate.holds(1).await;
        tokio::join!(biased; stage.runtime.shutdown(), async { stage.advance(10 * SECOND) });
    };
    assert!(matches!(tokio::join!(stage.team.run("Go."), stop).0, Err(Error::ShutDown)));
    gate.holds(0).await;

    gate.open();
    stage.restart().await;
    stage.completes().await;
}

#[apply(scenario!)]
async fn resume_all_takes_up_only_the_running_teams_of_registered_leads() {
    let (store, gate) = (Store::memory(), Gate::new());
    let model = Scripted::with({
        let gate = gate.clone();
        move |request| match request.task() {
            "done" => end().into(),
            "failed" => rejected("No.").into(),
            _ => after(&gate, end()),
        }
    });
    let builder = || Runtime::builder().lead(Agent::new("lead", &model));
    let first = builder().lead(stuck("retired")).on(store.clone()).unwrap();
    for name in ["done", "failed"] {
        submit(&first, "lead", name).await.outcome(None).await.unwrap();
    }
    for n in 0..40 {
        submit(&first.tenant(["acme", "initech"][n % 2]), "lead", &format!("running-{n}")).await;
    }
    submit(&first, "retired", "orphan").await;
    kill_process(&first).await;

    let second = builder().on(store).unwrap();
    let orphan = second.existing("orphan").log("retired").await.unwrap();
    let resumed = second.resume_all().await.unwrap();
    assert!(resumed.len() == 40 && resumed.iter().all(|team| team.name().starts_with("running")));
    gate.holds(40).await;
    gate.open();
    quiet(&second).await;
    all_complete(&resumed).await;
    assert_eq!(second.existing("failed").view().await.unwrap().status, RunStatus::Failed);
    assert_eq!(second.existing("orphan").log("retired").await.unwrap(), orphan);
    assert!(matches!(second.existing("orphan").resume().await, Err(Error::UnknownLead(_))));
}

#[apply(scenario!)]
async fn another_tenants_team_does_not_exist() {
    let echo = Scripted::with(|request| say(request.heard()));
    let runtime = Runtime::builder().lead(Agent::new("lead", &echo)).in_memory().unwrap();
    let (acme, acme2) = (runtime.tenant("acme"), runtime.tenant("acme2"));
    acme2.team("lead", "report").await.unwrap().run("SECRET").await.unwrap();

    let team = acme.existing("report");
    let errors = [
        team.view().await.err(),
        team.log("lead").await.err(),
        team.send("lead", "Hi.").await.err(),
        team.cancel().await.err(),
    ];
    assert!(errors.iter().all(|error| matches!(error, Some(Error::UnknownTeam(_)))), "{errors:?}");
    assert_eq!((acme.list(None, 10).await.unwrap().len(), acme2.list(None, 10).await.unwrap().len()), (0, 1));
    assert_eq!(acme.team("lead", "report").await.unwrap().run("Mine.").await.unwrap().text(), "Mine.");
}

#[apply(scenario!)]
async fn each_of_the_runtimes_caps_holds_across_teams() {
    let all = Capacity::default();
    for (capacity, in_tool) in [(all.model_calls(2), false), (all.tool_calls(2), true), (all.loaded_teams(2), false)] {
        let probe = Probe::held();
        let model = if in_tool { script![use_tool("dig"), end()] } else { script![after(&probe.gate, end())] };
        let lead = Agent::new("lead", &model).tool(probe.tool("dig"));
        let runtime = Runtime::builder().lead(lead).capacity(capacity).in_memory().unwrap();
        let teams = join_all(["a", "b", "c", "d", "e", "f"].map(|name| submit(&runtime, "lead", name))).await;
        for arrived in 2..=6 {
            probe.gate.reached(arrived).await;
            probe.gate.admit(1);
        }
        probe.gate.open();

        all_complete(&teams).await;
        assert_eq!(probe.gate.most_at_once(), 2, "{capacity:?}");
    }
}

#[apply(scenario!)]
async fn a_tenant_with_a_backlog_does_not_starve_another() {
    let gate = Gate::new();
    let model = script![after(&gate, end())];
    let capacity = Capacity::new().loaded_teams(1);
    let runtime = Runtime::builder().lead(Agent::new("lead", &model)).capacity(capacity).in_memory().unwrap();
    let mut teams = Vec::new();
    for n in 0..8 {
        teams.push(submit(&runtime.tenant("greedy"), "lead", &format!("backlog-{n}")).await);
    }
    teams.push(submit(&runtime.tenant("modest"), "lead", "only").await);
    gate.open();

    all_complete(&teams).await;
    assert!(model.requests()[..3].iter().any(|request| request.task() == "only"));
}

#[apply(scenario!)]
async fn two_runtimes_in_one_process_share_nothing() {
    let gate = Gate::new();
    let worker = Agent::new("worker", &script![after(&gate, end())]);
    let lead = Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker]);
    let (doomed, spared) = (Stage::begin(lead.clone()).await, Stage::begin(lead).await);
    gate.holds(2).await;
    kill_process(&doomed.runtime).await;
    gate.holds(1).await;
    gate.open();

    assert_eq!((spared.completes().await.usage.estimated, gate.arrivals()), (false, 2));
}
