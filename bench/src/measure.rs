//! Memory and disk, as the operating system counts them, and percentiles.

use std::{fs, path::Path, time::Duration};

use anyhow::Context;

/// A line of `/proc/self/status`, such as `VmRSS`, in bytes.
pub(crate) fn memory(field: &str) -> anyhow::Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u64>()? * 1024)
}

/// The size of a store's files, if it is a folder.
pub(crate) fn store_bytes(store: Option<&Path>) -> anyhow::Result<Option<u64>> {
    store.filter(|store| troupe::Store::url(store).is_none()).map(disk).transpose()
}

fn disk(path: &Path) -> anyhow::Result<u64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.len());
    }
    fs::read_dir(path)?.map(|entry| disk(&entry?.path())).sum()
}

/// The milliseconds that `percent` in a hundred of `times` stay within.
pub(crate) fn percentile_ms(times: &mut [Duration], percent: usize) -> Option<f64> {
    times.sort_unstable();
    times.get(times.len() * percent / 100).map(|time| time.as_secs_f64() * 1e3)
}
