//! A seeded simulation of the real rules: random teams, models, operators and faults, and then a calm in which the run
//! must finish.
//!
//! `TROUPE_SEEDS=0..100000` chooses the seeds, and `TROUPE_SEEDS=17..18` reruns one and prints its log.

mod definitions;
mod model;
mod operator;
mod world;

use std::{collections::BTreeSet, ops::Range};

use parking_lot::Mutex;

use self::world::World;

/// Seeds that each found a rare fault.
const ONCE_FAILED: [u64; 3] = [1696, 8676, 13619];

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("TROUPE_SEEDS") else { return 0..1000 };
    let (from, to) = range.split_once("..").expect("TROUPE_SEEDS looks like 0..1000");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn every_promise_holds_and_every_run_finishes_once_the_faults_stop() {
    let (seeds, threads) = (seeds(), std::thread::available_parallelism().map_or(1, usize::from));
    let verbose = seeds.end - seeds.start == 1;
    let (unrun, seen, failed) = (
        Mutex::new(seeds.clone().chain(ONCE_FAILED.into_iter().filter(|_| !verbose))),
        Mutex::new(BTreeSet::new()),
        Mutex::new(Vec::new()),
    );
    let next = || unrun.lock().next().filter(|_| failed.lock().len() < 8);
    let work = || {
        while let Some(seed) = next() {
            let simulate = move || World::new(seed, verbose).simulate();
            match std::thread::Builder::new().name(format!("seed {seed}")).spawn(simulate).unwrap().join() {
                Ok(kinds) => seen.lock().extend(kinds),
                Err(_) => failed.lock().push(seed),
            }
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let (seen, failed) = (seen.into_inner(), failed.into_inner());
    assert!(failed.is_empty(), "the seeds {failed:?} fail; rerun seed N with TROUPE_SEEDS=N..N+1");
    // Every kind of event that can be stored.
    assert!(
        seeds.end - seeds.start < 1000 || seen.len() == 46,
        "only these {} kinds of event arose: {seen:?}",
        seen.len()
    );
}
