//! A store that counts what is written to it and read from it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use troupe::Store;
use troupe_store::{Answer, Append, Backend, Page, Tap};

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) commits: AtomicUsize,
    pub(crate) bytes_written: AtomicUsize,
    pub(crate) pages_written: AtomicUsize,
    pub(crate) pages_read: AtomicUsize,
}

struct Counting(Arc<Counts>);

impl Tap for Counting {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> Answer<'a, ()> {
        let bytes = append.pages.iter().map(|page| &page.bytes).chain(&append.checkpoint).map(|bytes| bytes.len());
        self.0.commits.fetch_add(1, Relaxed);
        self.0.pages_written.fetch_add(append.pages.len(), Relaxed);
        self.0.bytes_written.fetch_add(bytes.sum(), Relaxed);
        backend.append(append)
    }

    fn read(&self, pages: &[Page]) {
        self.0.pages_read.fetch_add(pages.len(), Relaxed);
    }
}

/// A new store in memory, and its counts.
pub(crate) fn counted() -> (Store, Arc<Counts>) {
    let counts = Arc::<Counts>::default();
    (Store::memory().tapped(Counting(counts.clone())), counts)
}
