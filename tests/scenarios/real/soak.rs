//! Rounds of many teams at once, with their actors killed at random, in a process that does nothing else.

use std::{alloc::System, fs, path::PathBuf, sync::Arc, time::Instant};

use futures_util::{StreamExt, stream};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::sync::RwLock;

use super::{child, sized};
use crate::harness::*;

/// Counts live bytes, which the allocator's own pools can't blur as they do the resident size.
#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// How many operator calls are made at once.
const CALLERS: usize = 64;
/// A deleted team leaves its name and epoch in the store, so that old cursors are known for what they are.
const BYTES_LEFT_BY_A_TEAM: usize = 300;
/// sled's cache and its write buffers come and go.
const SLED_BYTES: usize = 96 << 20;
/// sled keeps a few idle threads.
const SLED_THREADS: usize = 16;

/// Gives its replies in turn. Unlike [`Scripted`], it keeps no requests.
#[derive(Clone)]
struct Forgetful(Vec<Reply>);

impl Model for Forgetful {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("forgetful")
    }

    async fn call(&self, request: Request) -> Result<Reply, ModelError> {
        Ok(self.0[request.replies().min(self.0.len() - 1)].clone())
    }
}

/// What the process holds.
#[derive(Debug)]
struct Held {
    bytes: usize,
    tasks: usize,
    threads: usize,
    sled_threads: usize,
    files: usize,
}

impl Held {
    fn now() -> Self {
        let names =
            fs::read_dir("/proc/self/task").unwrap().filter_map(|it| fs::read(it.ok()?.path().join("comm")).ok());
        let (sled, others): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with(b"sled"));
        let heap = HEAP.stats();
        Self {
            bytes: heap.bytes_allocated - heap.bytes_deallocated,
            tasks: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
            threads: others.len(),
            sled_threads: sled.len(),
            files: fs::read_dir("/proc/self/fd").unwrap().count(),
        }
    }

    /// What is held once tasks, threads and files are back at these levels. Nothing announces a thread's end.
    async fn regained(&self) -> Self {
        let began = Instant::now();
        loop {
            let now = Self::now();
            let threads = now.threads <= self.threads && now.sled_threads <= SLED_THREADS;
            if threads && (now.tasks, now.files) == (self.tasks, self.files) {
                return now;
            }
            assert!(began.elapsed() < 10 * SECOND, "it began with {self:?}, and is left with {now:?}");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// Kills one actor of each team, in random order, and counts those that were there to be killed.
async fn kill_some(teams: &[Team], random: &mut fastrand::Rng) -> usize {
    let mut victims: Vec<_> = teams.iter().map(|team| (team, random.usize(..3))).collect();
    random.shuffle(&mut victims);
    let kills = stream::iter(victims).map(async |(team, victim)| match ["lead", "worker-1"].get(victim) {
        Some(member) => kill_member(team, member).await,
        None => kill_team(team).await,
    });
    kills.buffer_unordered(CALLERS).filter(|killed| std::future::ready(*killed)).count().await
}

/// Runs `count` new teams at once and deletes them. Returns the number of kills.
async fn round(runtime: &Runtime, door: &RwLock<()>, round: u64, count: usize) -> usize {
    let (random, shut) = (&mut fastrand::Rng::with_seed(round), door.write().await);
    let teams = stream::iter(0..count).map(async |number| {
        let team = runtime.team("lead", &format!("{round}-{number}")).await.unwrap();
        team.submit("Go.").await.accepted();
        team
    });
    let teams: Vec<_> = teams.buffer_unordered(CALLERS).collect().await;
    assert_eq!(runtime.load().loaded_teams, count);
    let mut kills = kill_some(&teams, random).await;
    drop(shut);
    kills += kill_some(&teams, random).await;
    for team in &teams {
        let view = team.outcome(None).await.unwrap();
        assert_eq!((view.text(), view.statuses(["worker-1"])), ("End.", [Status::Idle]), "{view:?}");
    }
    quiet(runtime).await;
    stream::iter(&teams).for_each_concurrent(CALLERS, async |team| team.delete().await.unwrap()).await;
    kills
}

async fn soak(dir: Option<PathBuf>) {
    let door = Arc::new(RwLock::new(()));
    let pass = Tool::with_schema("pass", "Waits.", json!({ "type": "object" }), |context, _| async move {
        drop(context.state::<Arc<RwLock<()>>>()?.read().await);
        Ok("Passed.".to_owned())
    });
    let worker =
        Agent::new("worker", &Forgetful(vec![use_tool("pass"), say("Worked.")])).tool(pass.timeout(10 * MINUTE));
    let lead = Agent::new("lead", &Forgetful(vec![delegate(&["worker"]), end()])).starts([worker]);
    let builder = Runtime::builder().lead(lead).state(door.clone());
    let (runtime, slack) = match dir {
        Some(dir) => (builder.open(dir).await.unwrap(), SLED_BYTES),
        None => (builder.in_memory().unwrap(), 64 << 10),
    };
    let (count, at_first, mut after_one) = (sized(40, 5000), Held::now(), None);
    for number in 0..3 {
        let kills = round(&runtime, &door, number, count).await;
        let held = at_first.regained().await;
        println!("round {number}: {count} teams, {kills} kills, {held:?}");
        // The first round grows tables and caches to their working size.
        let allowed = *after_one.get_or_insert(held.bytes) + slack + number as usize * count * BYTES_LEFT_BY_A_TEAM;
        assert!(held.bytes <= allowed, "more than {allowed} bytes are held");
        assert!(kills >= count / 4 && runtime.load() == Load::default());
    }
}

#[test]
#[ignore = "other tests run it as their child"]
fn process() {
    let Some(dir) = child::orders() else { return };
    let mut threads = tokio::runtime::Builder::new_multi_thread();
    let threads = threads.worker_threads(2).thread_keep_alive(Duration::from_millis(50)).enable_all().build().unwrap();
    threads
        .block_on(async { tokio::time::timeout(sized(MINUTE, 10 * MINUTE), soak(dir)).await.expect("the soak hung") });
}

fn soak_in_a_child(dir: Option<&std::path::Path>) {
    let output = child::command("real::soak::process", &dir).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    println!("{said}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && said.contains("round 2"));
}

#[test]
fn rounds_of_teams_and_kills_in_memory_leave_nothing_behind() {
    soak_in_a_child(None);
}

#[test]
fn rounds_of_teams_and_kills_on_sled_leave_nothing_but_its_cache() {
    soak_in_a_child(Some(tempfile::tempdir().unwrap().path()));
}
