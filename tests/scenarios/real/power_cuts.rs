//! Power cuts: the process is killed, and the next one gets only what had reached the disk.

use super::{
    image::Image,
    ledger::{Ledger, Moment, Tally},
    sized,
    workload::Life,
};

#[test]
#[ignore = "mounts an image"]
fn as_root_power_cuts_lose_nothing_acknowledged() {
    let (stores, lives) = sized((2, 4), (10, 6));
    let mut tally = Tally::default();
    for number in 0..stores {
        let (mut image, mut ledger) = (Image::new(256 << 20), Ledger::default());
        // sled would put a value of the larger size in a file of its own, which it never syncs.
        let data_bytes = if number % 2 == 0 { 1 << 10 } else { 3 << 20 };
        for place in 0..lives {
            let seed = number * lives + place;
            let random = &mut fastrand::Rng::with_seed(seed);
            let moment = if place % 4 == 0 { Moment::early(random) } else { Moment::at_work(random) };
            ledger
                .kill(&Life { store: image.path("store"), seed, endless: true, data_bytes, file_bytes: None }, moment);
            image = image.cut_power();
        }
        tally += ledger.settle(&image.path("store"));
        assert_eq!(image.path("store/sled/blobs").read_dir().unwrap().count(), 0);
    }
    println!("{} cuts: {tally:?}", stores * lives);
    assert!(tally.effects > 0 && tally.acknowledged > 0);
}
