//! What a long conversation writes to the store, and reads back.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use futures_util::{TryFutureExt, future::BoxFuture};
use troupe_store::{Append, Backend, Entry, Head, Lease, Owner, Page};

use super::*;

#[derive(Default)]
struct Counts {
    bytes_written: AtomicUsize,
    pages_written: AtomicUsize,
    pages_read: AtomicUsize,
}

struct Counting(Arc<dyn Backend>, Arc<Counts>);

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

impl Backend for Counting {
    fn append(&self, append: Append) -> Answer<'_, ()> {
        self.1.pages_written.fetch_add(append.pages.len(), Relaxed);
        let pages = append.pages.iter().map(|page| &page.bytes);
        self.1.bytes_written.fetch_add(pages.chain(&append.checkpoint).map(Bytes::len).sum(), Relaxed);
        self.0.append(append)
    }

    fn pages<'a>(&'a self, name: &'a Arc<str>, epoch: u32, offsets: Range<u64>, bytes: usize) -> Answer<'a, Vec<Page>> {
        let count = |pages: &Vec<Page>| _ = self.1.pages_read.fetch_add(pages.len(), Relaxed);
        Box::pin(self.0.pages(name, epoch, offsets, bytes).inspect_ok(count))
    }

    fn head<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Head> {
        self.0.head(name)
    }

    fn acquire<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Lease> {
        self.0.acquire(name)
    }

    fn release<'a>(&'a self, name: &'a Arc<str>, owner: Owner) -> Answer<'a, ()> {
        self.0.release(name, owner)
    }

    fn checkpoint<'a>(&'a self, name: &'a Arc<str>, epoch: u32) -> Answer<'a, Option<Bytes>> {
        self.0.checkpoint(name, epoch)
    }

    fn list<'a>(&'a self, prefix: &'a str, after: &'a str, limit: usize) -> Answer<'a, Vec<Entry>> {
        self.0.list(prefix, after, limit)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.0.close()
    }
}

/// The bytes written in so many rounds of 1 KB, and the percentage of their pages that is read to resume after a kill.
async fn measure(rounds: usize) -> (usize, usize) {
    let (counts, last) = (Arc::<Counts>::default(), Gate::new());
    let gate = last.clone();
    let model = long(8000, move |done, _| if done < rounds { fetch_twice(done).into() } else { after(&gate, end()) });
    let store = Store::memory().wrapped(|inner| Counting(inner, counts.clone()));
    let lead = Lead::new(fetcher("lead", &model, "x".repeat(500))).budget(Budget::new().turns(10_000).tokens(1 << 40));
    let mut stage = Stage::on(store, lead).await;
    stage.team.submit("Go.").await.accepted();
    last.reached(1).await;
    let (written, request) = (counts.bytes_written.load(Relaxed), model.last());
    counts.pages_read.store(0, Relaxed);
    stage.restart().await;
    last.reached(2).await;
    assert_eq!(model.last().messages(), request.messages());
    (written, 100 * counts.pages_read.load(Relaxed) / counts.pages_written.load(Relaxed))
}

#[apply(scenario!)]
async fn the_log_grows_in_step_with_the_work_and_a_resume_reads_only_its_end() {
    let ((half, _), (whole, read)) = (measure(500).await, measure(1000).await);
    assert!(whole * 10 < half * 22 && whole < 2_000_000, "{half} bytes, then {whole}");
    assert!(read < 25, "{read}% of the pages were read");
}

#[apply(scenario!)]
async fn a_huge_result_is_stored_once_and_sent_cut() {
    let counts = Arc::<Counts>::default();
    let model = windowed(128_000, script![use_tool("fetch"), use_tool("absent"), end()]);
    let store = Store::memory().wrapped(|inner| Counting(inner, counts.clone()));
    let stage = Stage::on(store, fetcher("lead", &model, "x".repeat(10_000_000))).await;
    assert_eq!(stage.team.run("Go.").await.unwrap().text(), "End.");
    assert!((10_000_000..10_100_000).contains(&counts.bytes_written.load(Relaxed)));
    assert!(model.last().heard().len() < 65_000);
}
