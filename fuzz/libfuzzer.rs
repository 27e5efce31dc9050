//! Hands the target that `TROUPE_FUZZ` names to libFuzzer. `fuzz/run` builds and starts this.

#![no_main]

use std::{env, fs, path::Path, sync::LazyLock};

use troupe_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("TROUPE_FUZZ").unwrap_or_default();
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("the targets are {:?}", TARGETS.map(|target| target.name)))
});

fn sow() {
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(Path::new("corpus").join(format!("seed-{number}")), seed).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    (TARGET.check)(input);
});
