//! Turns over real HTTP, with streaming.

pub(crate) mod server;

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::ensure;
use cpu_time::ProcessTime;
use troupe::{Agent, Budget, Lead, Runtime, Value, json, openai::OpenAi};

use crate::model;

/// The CPU that this process spends on a turn, over `conversations` chains of `steps` tool calls, one after another.
pub(crate) async fn run(port: u16, steps: u64, conversations: u64, store: Option<&Path>) -> anyhow::Result<Value> {
    let url = format!("http://127.0.0.1:{port}/v1");
    let model = OpenAi::builder(steps.to_string()).base_url(url).context_tokens(1 << 30).retries(0).build()?;
    let counts = Arc::default();
    let agent = Agent::new("lead", &model).tool(model::noop(&counts));
    let builder = Runtime::builder().lead(Lead::new(agent).budget(Budget::new().turns(u64::MAX)));
    let runtime = match store {
        Some(dir) => builder.open(dir).await?,
        None => builder.in_memory()?,
    };
    let converse = |numbers: std::ops::RangeInclusive<u64>| {
        let runtime = runtime.clone();
        tokio::spawn(async move {
            for number in numbers {
                let outcome = runtime.team("lead", &format!("run{number}")).await?.run("Go.").await?;
                ensure!(outcome.text() == model::text(), "wrong answer: {:?}, {:?}", outcome.status, outcome.error);
            }
            Ok(())
        })
    };
    // One more conversation comes first, so that setting up the client is not counted.
    converse(0..=0).await??;
    let began = ProcessTime::try_now()?;
    converse(1..=conversations).await??;
    let cpu = began.try_elapsed()?;
    runtime.shutdown().await;

    let (tools, turns) = (counts.tools.load(Relaxed), conversations * (steps + 1));
    ensure!(tools == (conversations + 1) * steps, "made {tools} tool calls");
    Ok(json!({ "turns": turns, "figures": { "cpu_us_per_turn": cpu.as_secs_f64() * 1e6 / turns as f64 } }))
}
