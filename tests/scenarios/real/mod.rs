//! Real faults on a real store: killed processes, full disks, power cuts, damage, racing readers, and a soak.
//!
//! `TROUPE_LONG=1` gives the long forms. The tests named `as_root` mount images of their own, so they are ignored.

pub(crate) mod child;
mod damage;
mod full_disk;
mod image;
mod kills;
pub(crate) mod ledger;
mod power_cuts;
mod readers;
#[cfg(target_os = "linux")]
mod soak;
pub(crate) mod workload;

/// One of two sizes, by which form is being run.
fn sized<T>(quick: T, long: T) -> T {
    if std::env::var_os("TROUPE_LONG").is_some() { long } else { quick }
}
