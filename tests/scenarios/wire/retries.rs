//! The one retry layer, counted at the server.

use std::collections::BTreeSet;

use super::*;

fn limited(milliseconds: &str) -> Answer {
    refuse(429, "rate_limit_exceeded", "Slow down").header("retry-after-ms", milliseconds)
}

#[apply(scenario!)]
async fn each_passing_fault_is_retried_a_bounded_number_of_times_and_runs_no_tool() {
    let faults = [
        ("a 503", Answer::status(503, "<html><title>Down</title></html>")),
        ("a 408", refuse(408, "timeout", "Late")),
        ("a 429", limited("1")),
        ("a dropped connection", Answer::hang_up()),
        ("a stream with no end", Answer::ok(work(0, "a", "{}")).bytewise(true)),
        ("an error after a call", stream(&[work(0, "a", "{}"), event(json!({ "error": { "code": 502 } }))])),
        ("an empty reply", stream(&[finish("stop")])),
        ("a blank reply", stream(&[chunks::say("\n"), finish("stop")])),
        ("a call that never came", stream(&[finish("tool_calls")])),
        ("a call that the server refused", refuse(400, "tool_use_failed", "Bad call")),
    ];
    for (what, fault) in faults {
        let (server, probe) = (Server::start([fault]).await, Probe::new());
        let stage = Stage::begin(worker(&server.builder().retries(2).build().unwrap(), &probe)).await;
        assert_eq!(&*hurried(&stage).await.error.unwrap().code, "model_error", "{what}");
        let logged = stage.logged("attempt_failed").await.len();
        assert_eq!((server.requests().len(), logged, probe.runs()), (3, 3, 0), "{what}");
        assert!(messages(&server.last(), "assistant").is_empty(), "{what}");
        assert_eq!(server.last().text.contains("Make it again"), what.starts_with("a call"), "{what}");
    }
}

#[apply(scenario!)]
async fn the_fallback_takes_over_once_the_retries_are_spent() {
    let (down, spare) = (Server::start([refuse(500, "server_error", "Down")]).await, Server::start([hello()]).await);
    let model = down.builder().retries(1).fallback(spare.model()).build().unwrap();
    assert_eq!(hurried(&Stage::begin(Agent::new("lead", &model)).await).await.text(), "Hello");
    assert_eq!((down.requests().len(), spare.requests().len()), (2, 1));
}

#[apply(scenario!)]
async fn what_waiting_will_not_fix_stops_the_run_after_one_attempt_and_can_be_resumed() {
    let stops = [
        ("rate_limited", limited("300001")),
        ("rate_limited", refuse(503, "overloaded", "Later").header("retry-after", "86400")),
        ("quota_spent", refuse(429, "insufficient_quota", "Pay")),
        ("key_refused", refuse(401, "invalid_api_key", "No")),
    ];
    for (code, answer) in stops {
        let server = Server::start([answer, hello()]).await;
        let stage = Stage::begin(Agent::new("lead", &server.model())).await;
        let view = stage.outcome().await;
        assert_eq!((view.status, &*view.error.unwrap().code, server.requests().len()), (RunStatus::Failed, code, 1));
        assert_eq!(stage.team.resume().await.unwrap().text(), "Hello");
    }
}

#[apply(scenario!)]
async fn a_long_cool_down_holds_no_slot_uses_no_retry_and_is_cancelled_at_no_cost() {
    let (cooling, calm) = (Server::start([limited("240000")]).await, Server::start([hello()]).await);
    let agents =
        [Agent::new("worker", &cooling.builder().retries(1).build().unwrap()), Agent::new("other", &calm.model())];
    let starts = together(["worker", "worker", "worker", "other"].map(start));
    let lead = Agent::new("lead", &script![starts, end()]).starts(agents);
    let stage = Stage::begin(Lead::new(lead).limits(Limits::new().max_concurrent(1))).await;
    stage.until_is("other-1", Status::Idle).await;
    for round in 1..=3 {
        stage.until_logged(3 * round, "attempt_failed").await;
        // The endpoint goes by the real clock, so it is still cooling after this.
        stage.advance(5 * MINUTE);
    }
    stage.until_logged(12, "attempt_failed").await;
    stage.team.cancel().await.accepted();
    let view = stage.outcome().await;
    assert_eq!(view.statuses(["worker-1", "worker-2", "worker-3"]), [Status::Cancelled; 3]);
    assert_eq!((view.member("worker-3").unwrap().usage, cooling.requests().len()), (Usage::default(), 1));
}

#[apply(scenario!)]
async fn a_storm_of_429s_is_waited_out_together_and_spares_other_endpoints() {
    const HINT: Duration = Duration::from_millis(500);
    let (together_now, mut refused) = (std::sync::Arc::new(tokio::sync::Semaphore::new(0)), 0);
    let gate = together_now.clone();
    let stormy = Server::with(move |request| match messages(request, "tool").len() {
        0 => stream(&[work(0, "a", "{}")]),
        _ if refused < 16 => (refused += 1, limited(&HINT.as_millis().to_string()).behind(&gate)).1,
        _ => hello(),
    });
    let (stormy, calm, probe) = (stormy.await, Server::start([hello()]).await, Probe::new());
    let agents = [Agent::new("worker", &stormy.model()).tool(probe.tool("work")), Agent::new("other", &calm.model())];
    let lead = Agent::new("lead", &script![together((0..16).map(|_| start("worker"))), end()]).starts(agents);
    let stage = Stage::begin(Lead::new(lead).limits(Limits::new().max_instances(20).max_concurrent(20))).await;
    stormy.until(|ledger| ledger.requests.len() == 32).await;
    let began = std::time::Instant::now();
    together_now.add_permits(16);
    stage.until_logged(16, "attempt_failed").await;
    let retries = BTreeSet::from_iter(stage.logged("attempt_failed").await.iter().map(|it| it["retry_at"].as_u64()));
    assert!(retries.len() > 1 && !retries.contains(&Some(500)), "the retries are in lockstep: {retries:?}");

    stage.team.cancel_member("worker-16").await.accepted();
    stage.team.start(Start::new("other", "Work.")).await.accepted();
    stage.until_is("other-1", Status::Idle).await;
    stage.advance(SECOND);
    stage.completes().await;
    let requests = stormy.requests();
    assert_eq!((requests.len(), probe.runs()), (32 + 15, 16));
    assert!(requests[32..].iter().all(|request| request.at >= began + HINT));
}
