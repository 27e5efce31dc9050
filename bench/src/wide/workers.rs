//! On PostgreSQL: what a commit costs the database, and how soon teams move to another worker.

use std::{
    io::{self, BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures_util::future::try_join_all;
use troupe::{OpenOptions, RunStatus, Runtime, Store, Value, json};
use troupe_store::{Answer, Append, Backend, Tap};

use super::{
    scale::run_all,
    stage::{Stage, fetching, timed, unlimited},
};
use crate::{database, workload::uncapped};

fn url(stage: &Stage) -> anyhow::Result<&str> {
    stage.dir.as_deref().and_then(Store::url).context("this needs --store postgres://…")
}

struct Counting(Arc<AtomicU64>);

impl Tap for Counting {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> Answer<'a, ()> {
        self.0.fetch_add(1, Relaxed);
        backend.append(append)
    }
}

pub(super) async fn commits(stage: Stage, teams: usize) -> anyhow::Result<Value> {
    let (url, count) = (url(&stage)?, Arc::<AtomicU64>::default());
    // Making the tables is no part of the cost.
    Store::open(url, OpenOptions::new()).await?.close().await;
    let before = database::counters(url).await?;

    let store = Store::open(url, OpenOptions::new()).await?;
    // Few teams take more steps, so that connecting and planning are a small part of the whole.
    let builder = Runtime::builder().lead(stage.fan(0, (1000 / teams.max(1)).max(50))).capacity(uncapped());
    let runtime = builder.on(store.tapped(Counting(count.clone())))?;
    let ((), micros) = timed(1, run_all(&runtime, 0..teams, RunStatus::Completed)).await?;
    runtime.shutdown().await;
    store.close().await;
    drop((runtime, store));

    let (after, commits) = (database::counters(url).await?, count.load(Relaxed) as f64);
    let [time, wal, tables] = std::array::from_fn(|place| (after[place] - before[place]) / commits);
    Ok(json!({
        "commits_a_second": commits / micros * 1e6,
        "commits_per_turn": commits / stage.turns.load(Relaxed) as f64,
        "database_us_per_commit": time,
        "wal_bytes_per_commit": wal,
        "table_bytes_per_commit": tables,
        "content_bytes_per_commit": stage.content.load(Relaxed) as f64 / commits,
    }))
}

/// A runtime whose leads call a tool three times, and then stay in a model call.
struct Worker {
    runtime: Runtime,
    staying: Arc<AtomicUsize>,
}

impl Worker {
    async fn open(stage: &Stage) -> anyhow::Result<Self> {
        let staying = Arc::new(AtomicUsize::new(0));
        let counted = staying.clone();
        let lead = stage.waiting_agent("lead", move |request| {
            let (counted, calls) = (counted.clone(), fetching(3)(&request));
            async move {
                if calls.is_empty() {
                    counted.fetch_add(1, Relaxed);
                    std::future::pending::<()>().await;
                }
                calls
            }
        });
        Ok(Self { runtime: stage.open(Runtime::builder().lead(unlimited(lead)).capacity(uncapped())).await?, staying })
    }

    async fn until_it_has(&self, teams: usize) -> anyhow::Result<()> {
        let all = async {
            while self.staying.load(Relaxed) < teams {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), all).await.context("not all teams came to work")
    }
}

/// The process that loses its teams. It reads a URL, prints a line once they are at work, and drains when its input ends.
pub(crate) async fn first_worker(teams: usize) -> anyhow::Result<Value> {
    let url = io::stdin().lines().next().context("no URL on stdin")??;
    let worker = Worker::open(&Stage::new(Some(Path::new(&url)), false)).await?;
    let submit =
        async |number| anyhow::Ok(worker.runtime.team("lead", &format!("team-{number}")).await?.submit("Go.").await??);
    try_join_all((0..teams).map(submit)).await?;
    worker.until_it_has(teams).await?;
    println!("at work");
    io::read_to_string(io::stdin())?;
    // These calls never end, so a grace would only add itself to the time.
    worker.runtime.shutdown_within(Duration::ZERO).await;
    Ok(json!({ "teams": teams }))
}

pub(super) async fn take_over(stage: Stage, teams: usize, kill: bool) -> anyhow::Result<Value> {
    let (url, second) = (url(&stage)?, Worker::open(&stage).await?);
    let mut command = Command::new(std::env::current_exe()?);
    let mut first =
        command.args(["worker", &teams.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = first.stdin.take().zip(first.stdout.take()).context("no pipes")?;
    writeln!(input, "{url}")?;
    let mut said = BufReader::new(output).lines();
    said.next().context("the first worker failed")??;
    ensure!(second.runtime.resume_all().await?.is_empty(), "teams moved from a worker that was alive");

    let began = Instant::now();
    if kill {
        first.kill()?;
    }
    drop(input);
    second.until_it_has(teams).await?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(first.wait()?.success() != kill, "the first worker ended in the wrong way");
    ensure!(stage.turns.load(Relaxed) == 0, "a finished turn was repeated");
    second.runtime.shutdown_within(Duration::ZERO).await;
    Ok(json!({ "seconds": seconds }))
}
