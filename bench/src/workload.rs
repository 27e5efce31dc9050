//! The workloads that every peer runs too.

use std::{
    path::Path,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::ensure;
use futures_util::future::try_join_all;
use serde::Serialize;
use troupe::{Agent, Budget, Capacity, Lead, Limits, Runtime, Value, json};

use crate::{measure, model};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Workload {
    /// One agent calls a tool SIZE times.
    Chain,
    /// A lead and SIZE members, each of which calls the tool 3 times.
    Fanout,
    /// A tree that branches by 4 to depth SIZE. Its leaves call the tool 3 times.
    Tree,
    /// SIZE teams at once, each a fanout of 4.
    Teams,
    /// SIZE members in a model call that never returns, and then a cancel.
    Parked,
}

/// A job for each of `teams` leads, and the calls that they must make in all.
struct Plan {
    width: u64,
    depth: u32,
    steps: i64,
    teams: u64,
    turns: u64,
    tools: u64,
}

impl Workload {
    fn plan(self, size: u64) -> Plan {
        let (width, depth, steps, teams) = match self {
            Self::Chain => (0, 0, size as i64, 1),
            Self::Fanout => (size, 1, 3, 1),
            Self::Tree => (4, size as u32, 3, 1),
            Self::Teams => (4, 1, 3, size),
            Self::Parked => return Plan { width: size, depth: 1, steps: -1, teams: 1, turns: size + 1, tools: 0 },
        };
        let (leaves, parents) = (width.pow(depth), (0..depth).map(|level| width.pow(level)).sum::<u64>());
        Plan {
            width,
            depth,
            steps,
            teams,
            turns: teams * (leaves * (steps as u64 + 1) + 2 * parents),
            tools: teams * leaves * steps as u64,
        }
    }

    pub(crate) async fn run(self, size: u64, store: Option<&Path>) -> anyhow::Result<Value> {
        let (plan, model) = (self.plan(size), model::Instant::default());
        let lead = |name, width, depth| {
            let limits = Limits::new().max_depth(u32::MAX).max_instances(u32::MAX).max_concurrent(u32::MAX);
            Lead::new(agent(&model, name, width, depth)).limits(limits).budget(Budget::new().turns(u64::MAX))
        };
        let builder =
            Runtime::builder().lead(lead("lead", plan.width, plan.depth)).lead(lead("warm", 1, 1)).capacity(uncapped());
        let runtime = match store {
            Some(dir) => builder.open(dir).await?,
            None => builder.in_memory()?,
        };
        if size > 0 {
            runtime.team("warm", "warm").await?.run("1 1 1").await?;
            model.0.turns.store(0, Relaxed);
            model.0.tools.store(0, Relaxed);
        }

        let mut line = json!({ "peer": "troupe", "workload": self, "size": size, "durable": store.is_some(), "turns": plan.turns });
        let job = format!("{} {} {}", plan.width, plan.depth, plan.steps);
        let (memory, began) = (measure::memory("VmRSS")?, Instant::now());
        let runs = try_join_all((0..plan.teams).map(|number| {
            let (runtime, job) = (runtime.clone(), job.clone());
            tokio::spawn(async move { runtime.team("lead", &format!("run{number}")).await?.run(job).await })
        }));
        if self == Self::Parked {
            let until_parked = |count| {
                while model.0.parked.load(Relaxed) != count {
                    std::thread::sleep(Duration::from_micros(100));
                }
            };
            until_parked(size);
            line["seconds"] = began.elapsed().as_secs_f64().into();
            line["bytes_per_agent"] = (measure::memory("VmRSS")?.saturating_sub(memory) / size.max(1)).into();
            let began = Instant::now();
            runtime.existing("run0").cancel().await??;
            runs.await?;
            until_parked(0);
            line["cancel_seconds"] = began.elapsed().as_secs_f64().into();
        } else {
            let outcomes = runs.await?;
            line["seconds"] = began.elapsed().as_secs_f64().into();
            for outcome in outcomes {
                let outcome = outcome?;
                ensure!(outcome.text() == model::text(), "wrong answer: {:?}, {:?}", outcome.status, outcome.error);
            }
        }
        let made = (model.0.turns.load(Relaxed), model.0.tools.load(Relaxed));
        ensure!(
            made == (plan.turns, plan.tools),
            "made {made:?} model and tool calls, not {:?}",
            (plan.turns, plan.tools)
        );
        runtime.shutdown().await;
        line["peak_rss_bytes"] = measure::memory("VmHWM")?.into();
        line["disk_bytes"] = measure::store_bytes(store)?.into();
        Ok(line)
    }
}

pub(crate) fn uncapped() -> Capacity {
    Capacity::new().model_calls(usize::MAX).tool_calls(usize::MAX).loaded_teams(usize::MAX)
}

/// The agent `name`, whose members start `width` members each, down to `depth`.
fn agent(model: &model::Instant, name: &str, width: u64, depth: u32) -> Agent {
    let own = Agent::new(name, model);
    let members = match name {
        _ if depth == 0 => return own.tool(model::noop(&model.0)),
        "lead" | "warm" => vec![name.to_owned()],
        _ => (1..=width).map(|number| format!("{name}-{number}")).collect(),
    };
    own.starts(members.iter().map(|member| agent(model, &model::child_agent(member), width, depth - 1)))
}
