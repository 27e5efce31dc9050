//! What the runtime adds to a turn while it is busy.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use troupe::{Capacity, Runtime, Value, json};

use super::stage::{Stage, completed, fetching, starting, unlimited};
use crate::measure::percentile_ms;

const MODEL_TIME: Duration = Duration::from_secs(1);
const STEPS: usize = 5;

/// The time from a reply to the same member's next request, which holds a tool call and two commits.
///
/// With `huge` members in another team that never pauses, the caps are the defaults. Without, they fit every team.
pub(super) async fn added(stage: Stage, teams: usize, huge: usize) -> anyhow::Result<Value> {
    let seen = Arc::new(Mutex::new((HashMap::<String, Instant>::new(), Vec::new())));
    let slow = stage.waiting_agent("lead", {
        let seen = seen.clone();
        move |request| {
            let seen = seen.clone();
            async move {
                {
                    let (replied, gaps) = &mut *seen.lock();
                    gaps.extend(replied.get(request.task()).map(Instant::elapsed));
                }
                tokio::time::sleep(MODEL_TIME).await;
                seen.lock().0.insert(request.task().into(), Instant::now());
                fetching(STEPS)(&request)
            }
        }
    });
    let restless = stage.waiting_agent("worker", |request| async move {
        tokio::time::sleep(Duration::from_millis(10)).await;
        fetching(usize::MAX)(&request)
    });
    let crowd = stage.agent("crowd", starting("worker", huge)).starts([restless]);
    let capacity = if huge == 0 { Capacity::new().model_calls(teams).loaded_teams(teams) } else { Capacity::default() };
    let runtime =
        stage.open(Runtime::builder().lead(unlimited(slow)).lead(unlimited(crowd)).capacity(capacity)).await?;
    if huge > 0 {
        runtime.team("crowd", "crowd").await?.submit("Go.").await??;
    }

    let runs = (0..teams).map(|number| {
        let runtime = runtime.clone();
        tokio::spawn(async move {
            tokio::time::sleep(MODEL_TIME.mul_f64(fastrand::f64())).await;
            let name = format!("team-{number}");
            completed(runtime.team("lead", &name).await?.run(name).await?).map(drop)
        })
    });
    try_join_all(runs).await?.into_iter().collect::<anyhow::Result<()>>()?;
    runtime.shutdown_within(Duration::ZERO).await;
    let mut gaps = std::mem::take(&mut seen.lock().1);
    Ok(json!({ "median_ms": percentile_ms(&mut gaps, 50), "p99_ms": percentile_ms(&mut gaps, 99) }))
}
