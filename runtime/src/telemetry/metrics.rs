//! One runtime's Prometheus metrics.

use std::{collections::HashMap, sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};
use troupe_actors::{Lead, Meter, error_name};
use troupe_rules::{Event, Record, State, Text, Usage};

use crate::{Builder, Runtime};

/// The `Content-Type` to serve [`Runtime::metrics`] with.
pub const METRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// From a commit in memory to a disk in trouble.
const COMMIT_SECONDS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0];
/// The label of agents that a log names and no registered lead does. No agent can have this name.
const UNREGISTERED: &str = "(unregistered)";

impl Builder {
    /// Keeps metrics, for [`Runtime::metrics`].
    pub fn metrics(mut self) -> Self {
        self.options.meter = Some(|leads| Box::new(Metrics::new(leads)));
        self
    }
}

impl Runtime {
    /// The metrics of all tenants, as text for Prometheus. There are none without [`Builder::metrics`].
    pub fn metrics(&self) -> Option<String> {
        let host = self.host()?;
        let metrics = host.meter::<Metrics>()?;
        for (pool, slots) in host.slots() {
            let gauges = [&metrics.capacity, &metrics.in_use, &metrics.waiting];
            for (gauge, value) in gauges.into_iter().zip([slots.capacity, slots.in_use, slots.waiting]) {
                gauge.get_or_create(&[("pool", pool)]).set(value.try_into().unwrap_or(i64::MAX));
            }
        }
        let mut exposition = String::new();
        text::encode(&mut exposition, &metrics.registry).ok().map(|()| exposition)
    }
}

/// Metrics that differ in one label, whose values are a fixed few.
type By<M> = Family<[(&'static str, &'static str); 1], M>;
type ByText<M> = Family<[(&'static str, String); 1], M>;

struct Metrics {
    registry: Registry,
    capacity: By<Gauge>,
    in_use: By<Gauge>,
    waiting: By<Gauge>,
    commits: Histogram,
    runs: ByText<Counter>,
    failed_attempts: By<Counter>,
    team_restarts: Counter,
    team_failures: Counter,
    /// Made once, so that nothing in a log can add a series, and counting a turn takes no lock.
    agents: HashMap<Text, Agent>,
}

/// The counters of all members of the agents with one name.
struct Agent {
    turns: Counter,
    input_tokens: Counter,
    cached_input_tokens: Counter,
    output_tokens: Counter,
    usd: Counter<f64, AtomicU64>,
    restarts: Counter,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new(leads: &[Lead]) -> Self {
        let mut registry = Registry::with_prefix("troupe");
        let commits = Histogram::new(COMMIT_SECONDS);
        registry.register("commit_duration_seconds", "How long a team waited for a commit", commits.clone());
        Self {
            capacity: add(&mut registry, "slots_capacity", "The runtime's caps"),
            in_use: add(&mut registry, "slots_in_use", "Model calls, tool calls and teams that hold a slot"),
            waiting: add(&mut registry, "slots_waiting", "Model calls, tool calls and teams that wait for a slot"),
            runs: add(&mut registry, "runs", "Runs that ended, parked or stopped"),
            failed_attempts: add(&mut registry, "failed_attempts", "Attempts at a turn that gave no reply"),
            team_restarts: add(&mut registry, "team_restarts", "Teams' actors that were started again"),
            team_failures: add(&mut registry, "team_failures", "Teams that an error stopped"),
            agents: Agent::all(&mut registry, leads),
            commits,
            registry,
        }
    }
}

impl Agent {
    fn all(registry: &mut Registry, leads: &[Lead]) -> HashMap<Text, Self> {
        let [turns, input, cached, output, restarts]: [ByText<Counter>; _] = [
            ("turns", "Model calls, without their retries"),
            ("input_tokens", "Input tokens that were charged, cached or not"),
            ("cached_input_tokens", "The part of the input that came from a provider's cache"),
            ("output_tokens", "Output tokens that were charged"),
            ("member_restarts", "Members' actors that died"),
        ]
        .map(|(name, help)| add(registry, name, help));
        let usd: ByText<Counter<f64, AtomicU64>> = add(registry, "cost_usd", "US dollars that were charged");
        let names = leads.iter().flat_map(|lead| &lead.definitions.agents).map(|agent| agent.name.clone());
        let counters = |name: Text| {
            let label = [("agent", name.to_string())];
            let agent = Self {
                turns: turns.get_or_create_owned(&label),
                input_tokens: input.get_or_create_owned(&label),
                cached_input_tokens: cached.get_or_create_owned(&label),
                output_tokens: output.get_or_create_owned(&label),
                usd: usd.get_or_create_owned(&label),
                restarts: restarts.get_or_create_owned(&label),
            };
            (name, agent)
        };
        names.chain([UNREGISTERED.into()]).map(counters).collect()
    }

    fn charge(&self, usage: &Usage) {
        self.turns.inc_by(usage.turns);
        self.input_tokens.inc_by(usage.input_tokens);
        self.cached_input_tokens.inc_by(usage.cached_input_tokens);
        self.output_tokens.inc_by(usage.output_tokens);
        self.usd.inc_by(usage.usd.dollars());
    }
}

impl Meter for Metrics {
    fn committed(&self, state: &State, records: &[Record], took: Duration) {
        self.commits.observe(took.as_secs_f64());
        for Record { member, event, .. } in records {
            let agent = || self.agents.get(state[*member].agent()).unwrap_or_else(|| &self.agents[UNREGISTERED]);
            let failed = |kind, usage| {
                self.failed_attempts.get_or_create(&[("kind", kind)]).inc();
                agent().charge(usage);
            };
            match event {
                Event::Replied { usage, .. } | Event::Compacted { usage, .. } => agent().charge(usage),
                Event::AttemptFailed { kind, usage, .. } => failed(error_name(*kind), usage),
                Event::AttemptLost { usage } => failed("lost", usage),
                Event::MemberCrashed {} => _ = agent().restarts.inc(),
                Event::RunEnded { status, .. } | Event::RunStopped { status, .. } => {
                    self.runs.get_or_create(&[("status", status.to_string())]).inc();
                }
                _ => {}
            }
        }
    }

    fn team_restarted(&self) {
        self.team_restarts.inc();
    }

    fn team_failed(&self) {
        self.team_failures.inc();
    }
}
