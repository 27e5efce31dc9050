//! Who may start whom, and how large a tree may grow.

use futures_util::future::BoxFuture;

use crate::harness::*;

/// Starts a `specialist` and passes its answer up, or answers with the code that refused it.
fn relay() -> Scripted {
    let wait_or_give_up = |request: &Request| match request.result()["member"]["name"].as_str() {
        Some(name) => wait(&[name]),
        None => say(request.codes().remove(0)),
    };
    let pass_up = |request: &Request| say(request.result()["finished"][0]["output"].as_str().unwrap());
    script![start("specialist"), Line::with(wait_or_give_up), Line::with(pass_up)]
}

#[apply(scenario!)]
async fn recursion_stops_at_the_tightest_depth_limit() {
    // The team's limit, the specialist's own, and how many specialists there then are.
    for (team, own, specialists) in [(None, None, 3), (Some(1), None, 1), (Some(5), Some(1), 2), (Some(2), Some(9), 2)]
    {
        let specialist = Agent::new("specialist", &relay()).starts(["specialist"]);
        let specialist = own.into_iter().fold(specialist, Agent::max_depth);
        let limits = team.into_iter().fold(Limits::new(), Limits::max_depth);
        let lead = Lead::new(Agent::new("lead", &relay()).starts([specialist])).limits(limits);
        let view = Stage::begin(lead).await.outcome().await;

        assert_eq!((view.text(), view.members.len()), ("depth_limit", specialists + 1));
        assert!(view.members.is_sorted_by(|above, below| below.parent.as_ref() == Some(&above.name)));
    }
}

#[apply(scenario!)]
async fn permission_to_start_is_checked_at_the_call() {
    let lead = script![together([start("admin"), start("helper"), start("ghost"), delegate(&["worker"])]), end()];
    let worker = script![together([start("admin"), start("worker"), delegate(&["helper"])]), end()];
    let helper = script![start("admin"), end()];
    let agent = Agent::new("worker", &worker).starts([Agent::new("helper", &helper)]);
    let view = completes(Lead::new(Agent::new("lead", &lead).starts([agent])).agents([stuck("admin")])).await;

    assert_eq!(view.names(), ["lead", "worker-1", "helper-1"]);
    assert_eq!(lead.last().codes()[..3], ["unknown_agent"; 3]);
    assert_eq!(worker.last().codes()[..2], ["unknown_agent"; 2]);
    assert_eq!(helper.last().codes(), ["unknown_agent"]);
    assert_has(&lead.last().results()[0], &["you may start worker"]);
}

#[apply(scenario!)]
async fn a_runaway_stops_at_the_instance_limit_through_every_crash() {
    for (limits, members) in [(Limits::new(), 12), (Limits::new().max_instances(8), 8)] {
        let (gate, three) = (Gate::new(), together(vec![start("copy"); 3]));
        let copy = Agent::new("copy", &script![after(&gate, three.clone()), end()]).starts(["copy"]);
        let lead = Agent::new("lead", &script![three, end()]).starts([copy]);
        let mut stage = Stage::begin(Lead::new(lead).limits(limits)).await;
        gate.admit(1);
        stage.until(|view| view.members.len() == 7).await;
        stage.crash_every_way().await;
        gate.open();

        assert_eq!(stage.completes().await.members.len(), members);
        assert_has(json!(stage.logged("tool_ended").await), &["instance_limit"]);
    }
}

#[apply(scenario!)]
async fn each_run_has_an_instance_count_of_its_own() {
    let twice = |member| together([start("worker"), start("worker"), wait(&[member])]);
    let lead = script![twice("worker-1"), end(), twice("worker-2"), end()];
    let agent = Agent::new("lead", &lead).starts([saying("worker", "Done.")]);
    let stage = Stage::begin(Lead::new(agent).limits(Limits::new().max_instances(2))).await;
    stage.team.run("Again.").await.unwrap();

    assert_eq!(lead.last().codes(), ["started", "instance_limit", "waited"].repeat(2));
}

#[apply(scenario!)]
async fn an_agent_bounds_the_instances_under_each_of_its_members_through_every_crash() {
    let gate = Gate::new();
    let manager = script![start("worker"), after(&gate, together([start("worker"), start("worker")])), end()];
    let agent = Agent::new("manager", &manager).max_instances(3).starts([saying("worker", "Done.")]);
    let lead = script![together([start("manager"), start("manager")]), end()];
    let mut stage = Stage::begin(Agent::new("lead", &lead).starts([agent])).await;
    gate.holds(2).await;
    stage.crash_every_way().await;
    gate.open();

    assert_eq!(stage.completes().await.members.len(), 7);
    for member in ["manager-1", "manager-2"] {
        assert_eq!(manager.last_of(member).codes(), ["started", "started", "instance_limit"]);
    }
}

#[apply(scenario!)]
async fn only_members_with_work_count_against_the_active_cap() {
    let one_by_one = (1..=20).map(|n| together([start_on("worker", &n.to_string()), wait(&[&format!("worker-{n}")])]));
    let revive_then_start = together([send("worker-1", "More."), start("worker"), start("worker")]);
    let lead = Scripted::new(one_by_one.chain([revive_then_start, end()]));
    let worker = Scripted::with(|request| match request.task() {
        "3" | "7" => Line::from(rejected("Broken.")),
        _ => end().into(),
    });
    let agent = Agent::new("lead", &lead).starts([Agent::new("worker", &worker)]);
    completes(Lead::new(agent).limits(Limits::new().max_active(2).max_instances(50))).await;

    let codes = lead.last().codes();
    assert_eq!(codes[..40], ["started", "waited"].repeat(20));
    assert_eq!(codes[40..], ["sent", "started", "concurrency_cap"]);
}

#[apply(scenario!)]
async fn the_turn_budget_stops_a_run_that_a_raise_resumes() {
    let probe = Probe::new();
    let model = Scripted::new(vec![use_tool("look"); 5].into_iter().chain([end()]));
    let lead =
        |turns| Lead::new(Agent::new("lead", &model).tool(probe.tool("look"))).budget(Budget::new().turns(turns));
    let mut stage = Stage::begin(lead(2)).await;
    let spent = |view: TeamView| (view.status, model.calls());
    assert_eq!(spent(stage.outcome().await), (RunStatus::BudgetExhausted, 2));
    assert_eq!(spent(stage.team.resume().await.unwrap()), (RunStatus::BudgetExhausted, 2));

    stage.reopen(lead(4)).await;
    assert_eq!(spent(stage.team.resume().await.unwrap()), (RunStatus::BudgetExhausted, 4));
    assert_eq!(spent(stage.team.resume_with(Budget::new().turns(6)).await.unwrap()), (RunStatus::Completed, 6));
    assert_eq!(probe.runs(), 5);
    assert_eq!(stage.view().await.budget, Budget::new().turns(6), "an ended run shows the budget that it had");
}

#[apply(scenario!)]
async fn a_run_with_no_budget_has_a_hundred_turns_for_its_whole_tree() {
    let endless = script![use_tool("look")];
    let worker = Agent::new("worker", &endless).tool(Probe::new().tool("look"));
    let view = Stage::begin(Agent::new("lead", &script![delegate(&["worker"])]).starts([worker])).await.outcome().await;

    assert_eq!((view.status, view.usage.turns, endless.calls()), (RunStatus::BudgetExhausted, 100, 99));
    assert_eq!(view.statuses(["lead", "worker-1"]), [Status::Waiting, Status::Queued]);
}

#[apply(scenario!)]
async fn a_member_whose_set_up_fails_five_times_ends_and_leaves_the_active_cap() {
    struct Broken;
    impl Equipment for Broken {
        fn set_up(&self, _: Context) -> BoxFuture<'_, Result<Equipped, ToolError>> {
            Box::pin(async { Err("no such server".into()) })
        }
    }
    let lead = script![delegate(&["broken"]), delegate(&["fine"]), end()];
    let agent = Agent::new("lead", &lead).starts([stuck("broken").equipment(Broken), saying("fine", "Fine.")]);
    let stage = Stage::begin(Lead::new(agent).limits(Limits::new().max_active(1))).await;
    for failures in 1..5 {
        stage.until_logged(failures, "set_up_failed").await;
        stage.advance(MINUTE);
    }

    assert_eq!(
        (stage.completes().await.failure("broken-1"), stage.logged("chore_started").await.len()),
        ("setup_failed", 5)
    );
    assert_eq!(lead.last().codes(), ["started", "waited"].repeat(2));
}
