//! What turns are charged, and how that adds up.

use crate::harness::*;

#[apply(scenario!)]
async fn cached_input_has_its_own_price() {
    let tokens = Tokens { input: 1000, cached_input: 800, output: 100 };
    let price = Price::per_million(2.0, 10.0);
    for (price, dollars) in [(price, 0.003), (price.cached_input(0.5), 0.0018)] {
        let usage = completes(Agent::new("lead", &script![end().using(tokens)].price(price))).await.usage;
        assert_eq!((usage.usd, usage.cached_input_tokens), (Usd::from_dollars(dollars), 800));
        assert_eq!((usage.tokens(), usage.estimated), (1100, false));
    }
}

#[apply(scenario!)]
async fn a_reply_with_no_usage_is_charged_at_a_marked_estimate() {
    #[derive(Clone)]
    struct Uncounted;
    impl Model for Uncounted {
        fn info(&self) -> ModelInfo {
            script![end()].price(Price::per_million(1.0, 1.0)).info()
        }

        async fn call(&self, _: Request) -> Result<Reply, ModelError> {
            Ok(say("word ".repeat(200)))
        }
    }
    let lead = Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([Agent::new("worker", &Uncounted)]);
    let view = completes(lead).await;

    let [lead, worker] = [&view.members[0], &view.members[1]];
    assert_eq!([lead.usage, lead.total, worker.usage].map(|usage| usage.estimated), [false, true, true]);
    assert!((200..1000).contains(&worker.usage.output_tokens), "{worker:?}");
    assert!(worker.usage.input_tokens > 0 && worker.usage.usd > Usd::default());
}

#[apply(scenario!)]
async fn an_attempt_lost_to_any_crash_is_charged_its_reservation_and_is_not_a_turn() {
    for crash in Crash::ALL {
        let gate = Gate::new();
        let model = script![after(&gate, end().using(Tokens::new(5, 7)))].max_output_tokens(1000);
        let mut stage = Stage::begin(Agent::new("lead", &model)).await;
        gate.holds(1).await;
        stage.crash(crash).await;
        gate.reached(2).await;
        gate.open();

        let usage = stage.completes().await.usage;
        let reserved = stage.logged("turn_started").await[0]["reserved"]["input_tokens"].as_u64().unwrap();
        assert_eq!((usage.input_tokens, usage.output_tokens), (reserved + 5, 1007), "{crash:?}");
        assert_eq!((usage.turns, usage.estimated), (1, true));
    }
}

#[apply(scenario!)]
async fn a_failed_attempt_costs_what_the_provider_may_have_billed() {
    let costs = [(Cost::Nothing, 0, false), (Cost::Counted(Tokens::new(5, 7)), 7, false), (Cost::Unknown, 1000, true)];
    for (cost, output, estimated) in costs {
        let model = script![rejected("no").costing(cost)].max_output_tokens(1000);
        let usage = Stage::begin(Agent::new("lead", &model)).await.outcome().await.usage;
        assert_eq!((usage.output_tokens, usage.estimated, usage.tokens() > 0), (output, estimated, output > 0));
    }
}

#[apply(scenario!)]
async fn usage_is_added_at_each_request_and_keeps_failed_members_and_summaries_through_restarts() {
    let costing = |reply: Reply, tokens| reply.using(Tokens::new(tokens, 0));
    let worker = script![costing(use_tool("deploy"), 1000), rejected("no")];
    let worker = Agent::new("worker", &worker).tool(Probe::new().tool("deploy").needs_approval());
    let manager = Agent::new("manager", &script![costing(delegate(&["worker"]), 100), costing(end(), 0)]);
    // The lead's second request overflows, and so its conversation is summarised.
    let lead = Scripted::with(move |request| match request.purpose() {
        Purpose::Summary => Line::from(costing(say("GIST"), 5)),
        Purpose::Work if request.times("GIST") > 0 => costing(end(), 0).into(),
        Purpose::Work if request.replies() == 0 => costing(delegate(&["manager"]), 10).into(),
        Purpose::Work => ModelError::new(ModelErrorKind::Overflow { context_tokens: None }, "too long").into(),
    });
    let lead = lead.described(ModelInfo::new("small"));
    let mut stage = Stage::begin(Agent::new("lead", &lead).starts([manager.starts([worker])])).await;
    let used = |view: &TeamView| Vec::from_iter(view.members.iter().map(|it| (it.usage.tokens(), it.total.tokens())));

    let parked = stage.outcome().await;
    assert_eq!(used(&parked), [(10, 1110), (100, 1100), (1000, 1000)]);
    stage.restart().await;
    stage.team.approve(&parked.pending[0].id).await.accepted();
    assert_eq!(stage.completes().await.statuses(["worker-1"]), [Status::Failed]);
    for _ in 0..2 {
        stage.restart().await;
        let view = stage.team.resume().await.unwrap();
        assert_eq!(used(&view), [(15, 1115), (100, 1100), (1000, 1000)]);
        assert_eq!((view.usage.tokens(), view.run_usage.tokens()), (1115, 1115));
    }
}
