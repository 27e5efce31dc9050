//! The workloads and their measurement, shared by the Rust drivers. `README.md` describes the work.

use std::{
    pin::Pin,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What every reply and every tool result says: 200 bytes.
pub static TEXT: LazyLock<String> = LazyLock::new(|| "lorem ipsum dolor si".repeat(10));
pub static TURNS: AtomicU64 = AtomicU64::new(0);
pub static TOOLS: AtomicU64 = AtomicU64::new(0);
static PARKED: AtomicU64 = AtomicU64::new(0);

/// An agent at work, which gives its answer.
pub type Run = Pin<Box<dyn Future<Output = String> + Send>>;

/// The width, the depth and the steps of a job.
pub fn numbers(job: &str) -> [i64; 3] {
    let mut numbers = job.split(' ').map(|number| number.parse().expect("a job is three numbers"));
    std::array::from_fn(|_| numbers.next().expect("a job is three numbers"))
}

/// Never returns, and is counted until it is dropped.
pub async fn park<T>() -> T {
    struct Parked;
    impl Drop for Parked {
        fn drop(&mut self) {
            PARKED.fetch_sub(1, Relaxed);
        }
    }
    let _parked = Parked;
    PARKED.fetch_add(1, Relaxed);
    std::future::pending().await
}

fn resident_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS")).expect("this needs Linux");
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().expect("a size") * 1024
}

/// Times the workload that `arguments` name, and checks its counts and its answer.
pub fn measure(arguments: &[String], run: fn(String) -> Run) -> Value {
    let [workload, size] = arguments else { panic!("give a workload and a size") };
    let size: u64 = size.parse().expect("the size is a number");
    let (job, roots, turns, tools) = match workload.as_str() {
        "chain" => (format!("0 0 {size}"), 1, size + 1, size),
        "fanout" => (format!("{size} 1 3"), 1, 4 * size + 2, 3 * size),
        "tree" => {
            let leaves = 4u64.pow(size as u32);
            (format!("4 {size} 3"), 1, 4 * leaves + 2 * (leaves - 1) / 3, 3 * leaves)
        }
        "teams" => ("4 1 3".into(), size, 18 * size, 12 * size),
        "parked" => (format!("{size} 1 -1"), 1, size + 1, 0),
        other => panic!("there is no workload {other}"),
    };
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    runtime.block_on(run("1 1 1".into()));
    TURNS.store(0, Relaxed);
    TOOLS.store(0, Relaxed);

    let mut line = json!({ "turns": turns });
    let (before, began) = (resident_bytes(), Instant::now());
    let runs: Vec<_> = (0..roots).map(|_| runtime.spawn(run(job.clone()))).collect();
    if workload == "parked" {
        let until_parked = |count| {
            while PARKED.load(Relaxed) != count {
                std::thread::sleep(Duration::from_micros(100));
            }
        };
        until_parked(size);
        line["bytes_per_agent"] = (resident_bytes().saturating_sub(before) / size).into();
        let began = Instant::now();
        runs[0].abort();
        runtime.block_on(join_all(runs));
        until_parked(0);
        line["cancel_seconds"] = began.elapsed().as_secs_f64().into();
    } else {
        let answers = runtime.block_on(join_all(runs));
        line["seconds"] = began.elapsed().as_secs_f64().into();
        answers.into_iter().for_each(|answer| assert_eq!(answer.expect("an answer"), *TEXT));
    }
    assert_eq!((TURNS.load(Relaxed), TOOLS.load(Relaxed)), (turns, tools));
    line
}
