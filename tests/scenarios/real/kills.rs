//! SIGKILL at random moments, many times over on each store.

use super::{
    ledger::{Ledger, Moment, Tally},
    sized,
    workload::Life,
};

#[test]
fn killed_processes_lose_nothing_acknowledged_and_repeat_no_effect() {
    let (stores, lives) = sized((1, 8), (40, 13));
    let (mut tally, mut in_creation, mut in_reopening) = (Tally::default(), 0, 0);
    for number in 0..stores {
        let (folder, mut ledger) = (tempfile::tempdir().unwrap(), Ledger::default());
        let store = folder.path().join("store");
        for place in 0..lives {
            let seed = number * lives + place;
            let random = &mut fastrand::Rng::with_seed(seed);
            let moment = if place < 3 || place % 4 == 1 { Moment::early(random) } else { Moment::at_work(random) };
            let life = Life { store: store.clone(), seed, endless: true, data_bytes: 100 << 10, file_bytes: None };
            let existed = store.join("format").exists();
            if !ledger.kill(&life, moment) {
                *(if existed { &mut in_reopening } else { &mut in_creation }) += 1;
            }
        }
        ledger.settle(&store, &mut tally);
    }
    println!("{} kills, {in_creation} in creation and {in_reopening} in reopening: {tally:?}", stores * lives);
    assert!(tally.effects > 0 && tally.acknowledged > 0);
    // A few kills may all miss these windows.
    assert!(sized(true, in_creation > 0 && in_reopening > 0 && tally.interrupted > 0));
}
