//! A store that runs out of room while it is made, while teams run, and when it is opened again.

use std::{fs, io, io::Read, path::Path};

use super::{
    image::Image,
    ledger::{Ledger, Tally},
    sized,
    workload::Life,
};
use crate::harness::*;

/// How much room each store gets: from too little to make it, up to enough for several teams.
fn rooms() -> impl Iterator<Item = u64> {
    let mut random = fastrand::Rng::with_seed(0);
    [0, 300 << 10].into_iter().chain((0..sized(0, 18)).map(move |_| random.u64(1 << 20..2 << 20) >> random.u32(0..9)))
}

/// Runs two processes into the limit, one after the other. Each must stop with an error that says where and why.
fn exhaust(store: &Path, file_bytes: Option<u64>, cause: &str) -> Ledger {
    let mut ledger = Ledger::default();
    for seed in 0..2 {
        let life = Life { store: store.into(), seed, endless: true, data_bytes: 100 << 10, file_bytes };
        assert_has(ledger.run(&life).expect("it never ran out of room"), &[cause, store.to_str().unwrap()]);
    }
    ledger
}

#[test]
fn a_store_at_its_file_size_limit_says_so_and_goes_on_once_that_is_lifted() {
    let mut tally = Tally::default();
    for room in rooms() {
        let store = tempfile::tempdir().unwrap();
        tally += exhaust(store.path(), Some(room), "File too large").settle(store.path());
    }
    println!("{} stores: {tally:?}", rooms().count());
    assert!(tally.acknowledged > 0);
}

#[test]
#[ignore = "mounts an image"]
fn as_root_a_full_disk_says_so_and_goes_on_once_room_is_made() {
    let mut tally = Tally::default();
    for room in rooms() {
        let image = Image::new(32 << 20);
        let mut ballast = fs::File::create(image.path("ballast")).unwrap();
        let full = io::copy(&mut io::repeat(1).take(32 << 20), &mut ballast).unwrap_err();
        assert_eq!(full.kind(), io::ErrorKind::StorageFull);
        ballast.set_len(ballast.metadata().unwrap().len() - room).unwrap();
        ballast.sync_all().unwrap();

        let ledger = exhaust(&image.path("store"), None, "No space left on device");
        ballast.set_len(0).unwrap();
        ballast.sync_all().unwrap();
        tally += ledger.settle(&image.path("store"));
    }
    println!("{} disks: {tally:?}", rooms().count());
    assert!(tally.acknowledged > 0);
}
