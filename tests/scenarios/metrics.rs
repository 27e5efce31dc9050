//! A runtime's Prometheus metrics.

use crate::harness::*;

fn metered(lead: Agent, capacity: Capacity) -> Runtime {
    Runtime::builder().lead(lead).capacity(capacity).metrics().in_memory().unwrap()
}

#[track_caller]
fn read(runtime: &Runtime, series: &str) -> f64 {
    let (text, start) = (runtime.metrics().unwrap(), format!("troupe_{series} "));
    let value = text.lines().find_map(|line| line.strip_prefix(&start));
    value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
}

/// Waits until a pool has this capacity, this many in use and this many waiting.
async fn until_pool(runtime: &Runtime, pool: &str, wanted: [u32; 3]) {
    let gauge = |name| read(runtime, &format!("slots_{name}{{pool=\"{pool}\"}}"));
    while ["capacity", "in_use", "waiting"].map(gauge) != wanted.map(f64::from) {
        tokio::task::yield_now().await;
    }
}

async fn submit(runtime: &Runtime, name: &str) -> Team {
    let team = runtime.team("lead", name).await.unwrap();
    team.submit("Go.").await.accepted();
    team
}

#[apply(scenario!)]
async fn usage_is_counted_for_each_agent_across_tenants_and_for_its_own_runtime_alone() {
    let tokens = Tokens { input: 100, cached_input: 40, output: 10 };
    let worker = Agent::new("worker", &script![end().using(tokens)].price(Price::per_million(2.0, 10.0)));
    let lead = Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker]);
    let (store, counts) = counted();
    let runtime = Runtime::builder().lead(lead.clone()).metrics().on(store).unwrap();
    let other = metered(lead, Capacity::default());
    for tenant in ["acme", "zenith"] {
        submit(&runtime.tenant(tenant), "report").await.outcome(None).await.unwrap();
    }

    let worker = |name| read(&runtime, &format!("{name}_total{{agent=\"worker\"}}"));
    assert_eq!(["turns", "input_tokens", "cached_input_tokens", "output_tokens"].map(worker), [2.0, 200.0, 80.0, 20.0]);
    assert_eq!(worker("cost_usd"), 0.0006);
    assert_eq!(read(&runtime, r#"turns_total{agent="lead"}"#), 4.0);
    assert_eq!(read(&runtime, r#"runs_total{status="completed"}"#), 2.0);
    let commits = counts.commits.load(std::sync::atomic::Ordering::Relaxed);
    assert_eq!(read(&runtime, "commit_duration_seconds_count"), commits as f64);
    assert!(read(&runtime, "commit_duration_seconds_sum") > 0.0);
    assert!(["acme", "report", "worker-1"].iter().all(|name| !runtime.metrics().unwrap().contains(name)));
    assert_eq!(read(&other, r#"turns_total{agent="lead"}"#), 0.0);
    assert_eq!(Runtime::builder().in_memory().unwrap().metrics(), None);
}

#[apply(scenario!)]
async fn each_cap_shows_what_is_in_use_and_what_waits_but_not_what_gave_up() {
    let (gate, probe) = (Gate::new(), Probe::held());
    let lead = Agent::new("lead", &script![after(&gate, use_tool("dig")), end()]).tool(probe.tool("dig"));
    let runtime = metered(lead, Capacity::new().model_calls(1).tool_calls(2).loaded_teams(4));
    submit(&runtime, "first").await;
    gate.holds(1).await;
    let leaving = submit(&runtime, "leaving").await;
    until_pool(&runtime, "model_calls", [1, 1, 1]).await;
    leaving.cancel().await.accepted();
    until_pool(&runtime, "model_calls", [1, 1, 0]).await;
    until_pool(&runtime, "loaded_teams", [4, 1, 0]).await;

    for name in ["a", "b", "c", "d", "e"] {
        submit(&runtime, name).await;
    }
    until_pool(&runtime, "model_calls", [1, 1, 3]).await;
    until_pool(&runtime, "loaded_teams", [4, 4, 2]).await;
    gate.open();
    until_pool(&runtime, "tool_calls", [2, 2, 2]).await;
    probe.gate.open();
    quiet(&runtime).await;
    for (pool, capacity) in [("model_calls", 1), ("tool_calls", 2), ("loaded_teams", 4)] {
        until_pool(&runtime, pool, [capacity, 0, 0]).await;
    }
    assert_eq!(read(&runtime, "team_restarts_total"), 0.0);
}

#[apply(scenario!)]
async fn restarts_are_counted_and_the_attempts_that_they_lost_are_charged_as_the_log_charges_them() {
    let gate = Gate::new();
    let runtime = metered(Agent::new("lead", &script![after(&gate, rejected("No."))]), Capacity::default());
    let team = submit(&runtime, "t").await;
    gate.reached(1).await;
    assert!(kill_member(&team, "lead").await);
    gate.reached(2).await;
    assert!(kill_team(&team).await);
    gate.reached(3).await;
    gate.open();
    let usage = team.outcome(None).await.unwrap().usage;
    runtime.shutdown().await;

    for (series, value) in [
        (r#"member_restarts_total{agent="lead"}"#, 1),
        ("team_restarts_total", 1),
        ("team_failures_total", 0),
        (r#"failed_attempts_total{kind="lost"}"#, 2),
        (r#"failed_attempts_total{kind="rejected"}"#, 1),
        (r#"runs_total{status="failed"}"#, 1),
        (r#"input_tokens_total{agent="lead"}"#, usage.input_tokens),
    ] {
        assert_eq!(read(&runtime, series), value as f64, "{series}");
    }
    assert!(usage.input_tokens > 0);
}
