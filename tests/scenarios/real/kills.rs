//! SIGKILL at random moments, many times over on each store.

use parking_lot::Mutex;

use super::{
    ledger::{Ledger, Moment, Tally},
    sized,
    workload::Life,
};

#[derive(Debug, Default)]
struct Kills {
    in_creation: usize,
    in_reopening: usize,
    at_work: usize,
    checked: Tally,
}

fn kill_on_one_store(number: u64, kills: &Mutex<Kills>) {
    let (folder, mut ledger, lives) = (tempfile::tempdir().unwrap(), Ledger::default(), sized(8, 16));
    let store = folder.path().join("store");
    for place in 0..lives {
        let seed = number * lives + place;
        let random = &mut fastrand::Rng::with_seed(seed);
        let moment = if place < 3 || place % 4 == 1 { Moment::early(random) } else { Moment::at_work(random) };
        let life = Life { store: store.clone(), seed, endless: true, data_bytes: 100 << 10, file_bytes: None };
        match (store.join("format").exists(), ledger.kill(&life, moment)) {
            (false, false) => kills.lock().in_creation += 1,
            (true, false) => kills.lock().in_reopening += 1,
            (_, true) => kills.lock().at_work += 1,
        }
    }
    let checked = ledger.settle(&store);
    kills.lock().checked += checked;
}

#[test]
fn killed_processes_lose_nothing_acknowledged_and_repeat_no_effect() {
    // Lanes overlap their waits for the disk.
    let ((lanes, stores), kills) = (sized((1, 1), (4, 32)), &Mutex::default());
    std::thread::scope(|threads| {
        for lane in 0..lanes {
            threads.spawn(move || (lane..stores).step_by(lanes as usize).for_each(|it| kill_on_one_store(it, kills)));
        }
    });
    let kills = kills.lock();
    println!("{kills:?}");
    assert!(kills.checked.effects > 0 && kills.checked.acknowledged > 0);
    // A few kills may all miss these windows.
    assert!(sized(true, kills.in_creation > 0 && kills.in_reopening > 0 && kills.checked.interrupted > 0));
}
