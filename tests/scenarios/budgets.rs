//! Budgets as ceilings: each part, for the run and for agents, with reservations and notices.

use crate::harness::*;

/// A turn's output. It is so large that the input is lost in the half turn that each budget here has to spare.
const TURN: u64 = 100_000;

/// A model whose every turn costs about [`TURN`] tokens and one dollar.
fn costly(replies: impl IntoIterator<Item = Reply>) -> Scripted {
    let replies = replies.into_iter().map(|reply| reply.using(Tokens::new(10, TURN)));
    Scripted::new(replies).max_output_tokens(TURN).price(Price::per_million(1.0, 10.0))
}

/// A model whose turns cost next to nothing.
fn cheap(steps: impl IntoIterator<Item = impl Into<Line>>) -> Scripted {
    Scripted::new(steps).max_output_tokens(10).price(Price::per_million(0.0, 0.0))
}

/// Budgets in turns, in tokens and in money that each cover this many costly turns.
fn covering(turns: u64) -> [Budget; 3] {
    [Budget::new().turns(turns), Budget::new().tokens(turns * TURN + TURN / 2), Budget::new().usd(turns as f64 + 0.5)]
}

fn looking(times: usize) -> impl Iterator<Item = Reply> {
    vec![use_tool("look"); times].into_iter().chain([end()])
}

fn looker(name: &str, model: &Scripted) -> Agent {
    Agent::new(name, model).tool(Probe::new().tool("look"))
}

#[apply(scenario!)]
async fn a_spent_run_ends_nobody_and_a_raise_after_a_restart_repeats_nothing() {
    for (budget, raised) in covering(3).into_iter().zip(covering(7)) {
        let (probe, lead, worker) = (Probe::new(), costly([delegate(&["worker"]), end()]), costly(looking(4)));
        let agent = Agent::new("lead", &lead).starts([Agent::new("worker", &worker).tool(probe.tool("look"))]);
        let mut stage = Stage::begin(Lead::new(agent).budget(budget)).await;

        let view = stage.outcome().await;
        assert_eq!((view.status, lead.calls(), worker.calls()), (RunStatus::BudgetExhausted, 1, 2), "{budget:?}");
        assert_eq!(view.statuses(["lead", "worker-1"]), [Status::Waiting, Status::Queued]);
        assert_has(view.error.unwrap(), &["budget_exhausted", "the run's budget", "the next turn needs"]);

        stage.restart().await;
        let view = stage.team.resume_with(raised).await.unwrap();
        assert_eq!((view.text(), lead.calls(), worker.calls(), probe.runs()), ("End.", 2, 5, 4));
    }
}

#[apply(scenario!)]
async fn a_member_whose_budget_a_descendant_spends_ends_once_with_its_subtree() {
    for budget in covering(3) {
        let worker = costly(looking(9));
        let manager = Agent::new("manager", &costly([delegate(&["worker"])])).starts([looker("worker", &worker)]);
        let sibling = looker("sibling", &costly(looking(5)));
        let lead = cheap([delegate(&["manager", "sibling"]), end()]);
        let stage = Stage::begin(Agent::new("lead", &lead).starts([manager.budget(budget), sibling])).await;

        let statuses = stage.completes().await.statuses(["manager-1", "worker-1", "sibling-1"]);
        assert_eq!((statuses, worker.calls()), ([Status::BudgetExhausted, Status::Cancelled, Status::Idle], 2));
        assert_eq!((lead.last().times("the budget of manager-1"), lead.last().times("worker-1")), (1, 0));
        assert_eq!(stage.logged("member_ended").await.len(), 2);
    }
}

#[apply(scenario!)]
async fn a_members_budget_spans_runs_and_each_run_has_its_own() {
    let worker = Agent::new("worker", &script![say("Done.")]).budget(Budget::new().turns(2));
    let lead = Agent::new("lead", &script![end()]).starts([worker]);
    let stage = Stage::new(Lead::new(lead).budget(Budget::new().turns(2))).await;
    stage.team.start(Start::new("worker", "Work.")).await.accepted();
    stage.completes().await;

    for (status, turns) in [(Status::Idle, 2), (Status::BudgetExhausted, 1)] {
        stage.team.send("worker-1", "More.").await.accepted();
        let view = stage.completes().await;
        assert_eq!((view.statuses(["worker-1"]), view.run_usage.turns), ([status], turns));
    }
}

#[apply(scenario!)]
async fn a_prompts_budget_holds_for_its_run_alone() {
    let stage = Stage::new(Lead::new(looker("lead", &costly(looking(2)))).budget(Budget::new().turns(9))).await;
    let view = stage.team.run(Prompt::new("Go.").budget(Budget::new().usd(1.5))).await.unwrap();
    assert_eq!((view.status, view.budget), (RunStatus::BudgetExhausted, Budget::new().turns(9).usd(1.5)));

    stage.team.cancel().await.accepted();
    let view = stage.team.run("Again.").await.unwrap();
    assert_eq!((view.text(), view.budget), ("End.", Budget::new().turns(9)));
}

#[apply(scenario!)]
async fn the_leads_own_budget_stops_the_run_until_its_definition_is_raised() {
    let model = costly(looking(2));
    let lead = |turns| looker("lead", &model).budget(Budget::new().turns(turns));
    let mut stage = Stage::begin(lead(2)).await;
    assert_has(stage.outcome().await.error.unwrap(), &["the budget of lead"]);
    assert_eq!(stage.team.resume_with(Budget::new().turns(50)).await.unwrap().status, RunStatus::BudgetExhausted);

    stage.reopen(lead(3)).await;
    assert_eq!((stage.team.resume().await.unwrap().text(), model.calls()), ("End.", 3));
}

#[apply(scenario!)]
async fn time_leaves_out_parking_and_downtime_for_the_run_and_for_a_member() {
    let (open, time) = (Budget::new(), Budget::new().time(10 * MINUTE));
    for (run, own, status) in [(time, open, RunStatus::BudgetExhausted), (open, time, RunStatus::Completed)] {
        let (first, second) = (Gate::new(), Gate::new());
        let model = script![after(&first, use_tool("deploy")), after(&second, say("Done."))];
        let worker = Agent::new("worker", &model).tool(Probe::new().tool("deploy").needs_approval()).budget(own);
        let lead = Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker]);
        let mut stage = Stage::begin(Lead::new(lead).budget(run)).await;
        first.holds(1).await;
        stage.advance(6 * MINUTE);
        first.open();

        let parked = stage.outcome().await;
        stage.advance(60 * MINUTE);
        stage.team.approve(&parked.pending[0].id).await.accepted();
        second.holds(1).await;
        kill_process(&stage.runtime).await;
        stage.advance(60 * MINUTE);
        stage.restart().await;
        second.reached(2).await;

        // The team deals with what is due before it takes a call, so this one shows that nothing was.
        stage.advance(4 * MINUTE - SECOND);
        stage.team.send("worker-1", "Still there?").await.accepted();
        assert_eq!(stage.view().await.statuses(["worker-1"]), [Status::Running]);
        stage.advance(SECOND);
        let view = stage.outcome().await;
        assert_eq!(view.status, status);
        assert_has(view.error.or(view.members[1].error.clone()).unwrap(), &["600s of time"]);

        second.holds(0).await;
        second.open();
        assert_eq!(stage.team.resume_with(Budget::new().time(20 * MINUTE)).await.unwrap().text(), "End.");
    }
}

#[apply(scenario!)]
async fn members_held_only_by_reservations_wait_their_turn_however_those_are_settled() {
    let gate = Gate::new();
    let model = script![after(&gate, say("Done.").using(Tokens::new(10, 1000)))].max_output_tokens(TURN);
    let lead = cheap([together(vec![start("worker"); 5]), end()]);
    let lead = Lead::new(Agent::new("lead", &lead).starts([Agent::new("worker", &model)]));
    let budget = Budget::new().tokens(TURN * 5 / 2);
    let stage = Stage::begin(lead.budget(budget).limits(Limits::new().max_concurrent(8))).await;
    let workers = ["worker-1", "worker-2", "worker-3", "worker-4", "worker-5"];
    gate.holds(2).await;
    assert_eq!(stage.view().await.statuses(workers)[2..], [Status::Queued; 3]);

    // A reply frees what it did not use. A cancelled attempt frees nothing, since it may have been billed in full.
    gate.admit(1);
    gate.reached(3).await;
    stage.team.cancel_member("worker-3").await.accepted();
    assert_eq!(stage.view().await.statuses(workers)[3..], [Status::Queued; 2]);
    gate.open();

    let view = stage.completes().await;
    assert_eq!(view.statuses(workers), [Status::Idle, Status::Idle, Status::Cancelled, Status::Idle, Status::Idle]);
    assert_eq!((gate.most_at_once(), budget.covers(view.usage)), (2, true));
    let late: Vec<_> = model.requests()[2..].iter().map(|request| request.member().to_owned()).collect();
    assert_eq!(late, workers[2..]);
}

#[apply(scenario!)]
async fn each_member_under_a_budget_is_told_once_when_it_is_four_fifths_spent() {
    let (lead, manager) = (script![delegate(&["manager"]), end()], script![delegate(&["worker"]), end()]);
    let worker = Scripted::new(looking(17));
    let agent = Agent::new("manager", &manager).starts([looker("worker", &worker)]).budget(Budget::new().turns(20));
    completes(Agent::new("lead", &lead).starts([agent])).await;

    // The manager's first turn and fifteen of the worker's make sixteen of twenty.
    let told: Vec<_> = worker.requests().iter().map(|request| request.times("nearly spent")).collect();
    assert_eq!(told, [vec![0; 15], vec![1; 3]].concat());
    assert_has(worker.last().heard(), &["kind=\"notice\"", "manager-1", "16 turns of 20 turns"]);
    assert_eq!((manager.last().times("nearly spent"), lead.last().times("nearly spent")), (1, 0));
}

#[apply(scenario!)]
async fn a_member_that_was_told_to_wrap_up_is_told_when_a_raise_or_a_new_run_makes_room() {
    let model = Scripted::new(looking(9));
    let stage = Stage::begin(Lead::new(looker("lead", &model)).budget(Budget::new().turns(5))).await;
    let told = || (model.last().times("Wrap up now"), model.last().times("has room again"));
    assert_eq!((stage.outcome().await.status, told()), (RunStatus::BudgetExhausted, (1, 0)));
    // The room lasts until nine turns of the eleven are spent.
    let raised = stage.team.resume_with(Budget::new().turns(11)).await.unwrap();
    assert_eq!((raised.status, told()), (RunStatus::Completed, (2, 1)));
    stage.team.run("Again.").await.unwrap();
    assert_eq!(told(), (2, 2));
}

#[apply(scenario!)]
async fn work_that_a_budget_can_not_cover_is_refused_and_the_run_goes_on() {
    let model = costly([say("Done.")]);
    let lead = cheap([delegate(&["worker"]), together([start("worker"), ask("worker-1", "Sure?")]), end()]);
    let agent = Agent::new("lead", &lead).starts([Agent::new("worker", &model)]).budget(Budget::new().usd(1.5));
    let stage = Stage::begin(agent).await;

    assert_eq!(stage.completes().await.names(), ["lead", "worker-1"]);
    assert_eq!(lead.last().codes()[2..], ["budget_exceeded"; 2]);
    assert_has(lead.last().result(), &["$1.5000", "$1.0000 spent"]);
    assert_eq!(stage.team.start(Start::new("worker", "Work.")).await.refused(), Code::BudgetExceeded);
    assert_eq!(stage.team.ask("worker-1", "Sure?", None).await.refused(), Code::BudgetExceeded);
    assert_eq!(model.calls(), 1);
}

#[apply(scenario!)]
async fn a_spent_run_does_not_refuse_the_operators_work_in_the_next() {
    let lead = Agent::new("lead", &cheap([delegate(&["worker"]), end()])).starts([saying("worker", "Done.")]);
    let stage = Stage::begin(Lead::new(lead).budget(Budget::new().turns(3))).await;
    assert_eq!(stage.completes().await.run_usage.turns, 3);
    assert_eq!(stage.team.ask("worker-1", "Sure?", None).await.accepted().text.as_deref(), Some("Done."));
}

#[apply(scenario!)]
async fn a_money_budget_needs_a_price_for_every_model_under_it() {
    let lead = || Agent::new("lead", &cheap([end()])).starts([saying("unpriced", "Done.")]);
    let dollar = Budget::new().usd(1.0);
    for lead in [Lead::new(lead()).budget(dollar), Lead::new(lead().budget(dollar))] {
        assert_has(lead.check().unwrap_err(), &["price", "scripted"]);
    }
    let stage = Stage::new(lead()).await;
    for budget in [dollar, Budget::new().turns(0)] {
        assert_eq!(stage.team.submit(Prompt::new("Go.").budget(budget)).await.refused(), Code::InvalidRequest);
    }
}
