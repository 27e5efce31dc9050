//! Fuzz targets for the parsers that Troupe has of its own. libFuzzer and the seeded test call the same functions.

#![allow(clippy::unwrap_used, reason = "a target fails by panicking")]

mod envelope;
mod import;
mod records;
mod stream;

/// One parser, and what must hold of it.
#[derive(Clone, Copy)]
pub struct Target {
    /// What `fuzz/run` calls it.
    pub name: &'static str,
    /// Panics if the input breaks a property. Says whether the parser took it.
    pub check: fn(&[u8]) -> bool,
    /// Inputs that the parser takes, to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: [Target; 4] = [
    Target { name: "records", check: records::check, seeds: records::seeds },
    Target { name: "import", check: import::check, seeds: import::seeds },
    Target { name: "envelope", check: envelope::check, seeds: envelope::seeds },
    Target { name: "stream", check: stream::check, seeds: stream::seeds },
];

/// The feeds of the stored-format fixture, which between them hold every kind of event.
fn feeds() -> Vec<String> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format-1/feeds")).unwrap();
    let mut feeds: Vec<_> = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    feeds.sort();
    feeds
}

/// Runs `future` on a runtime of its own, so that no task outlives its input.
fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}
