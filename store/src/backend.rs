//! The contract between a store and whatever keeps its pages.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::{Letter, Page, StoreError, codec};

/// How far a log has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// Rises each time that the log is deleted or replaced.
    pub epoch: u32,
    /// The number of records.
    pub len: u64,
}

impl Default for Head {
    fn default() -> Self {
        Self { epoch: 1, len: 0 }
    }
}

/// The token of a log's owner. Each new owner gets another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner(pub u64);

/// The right to append to a log, at a head.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lease {
    /// Who may append.
    pub owner: Owner,
    /// Where.
    pub head: Head,
    /// Who made the last append, where another process can have.
    pub written_by: Option<Owner>,
}

/// One atomic write to one log.
#[derive(Clone, Debug)]
pub struct Append {
    /// The log.
    pub name: Arc<str>,
    /// The writer, and the head that it expects.
    pub lease: Lease,
    /// The head afterwards. If its epoch is another, all that the log held is dropped first.
    pub head: Head,
    /// The new pages, in order.
    pub pages: Vec<Page>,
    /// Replaces the log's checkpoint.
    pub checkpoint: Option<Bytes>,
    /// Replaces the log's label.
    pub label: Option<Bytes>,
    /// With a label: the kind of [worker](crate::Cluster::claim) that the log needs, if it has work.
    pub wants: Option<Arc<str>>,
    /// Answers to letters. If one of those has been taken back, the append is `Fenced`.
    pub answers: Vec<Letter>,
}

impl Append {
    /// The same, with pages and a checkpoint for [`codec::expand`].
    pub(crate) fn compressed(mut self) -> Self {
        for bytes in self.pages.iter_mut().map(|page| &mut page.bytes).chain(&mut self.checkpoint) {
            *bytes = codec::compress(bytes);
        }
        self
    }
}

/// A log in a listing.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Its name.
    pub name: String,
    /// The few bytes that its owner last put beside it.
    pub label: Bytes,
}

/// What a back end's calls return.
pub type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// Keeps the pages of named logs. Names hold no NUL.
pub trait Backend: Send + Sync + 'static {
    /// The durable head of a log. A name that was never used has the default head.
    fn head<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Head>;

    /// Makes the caller the log's owner. What an earlier owner has not written by then, it never will.
    ///
    /// It is `Elsewhere` while another process has the log.
    fn acquire<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Lease>;

    /// Gives the log up, if `owner` still has it.
    fn release<'a>(&'a self, name: &'a Arc<str>, owner: Owner) -> Answer<'a, ()>;

    /// Writes all of `append` durably, or none of it. It is `Fenced` unless its lease is the current one.
    fn append(&self, append: Append) -> Answer<'_, ()>;

    /// The pages that hold `offsets`, in order. It may stop early once it has `bytes` bytes, but not before one page.
    fn pages<'a>(&'a self, name: &'a Arc<str>, epoch: u32, offsets: Range<u64>, bytes: usize) -> Answer<'a, Vec<Page>>;

    /// The log's last checkpoint.
    fn checkpoint<'a>(&'a self, name: &'a Arc<str>, epoch: u32) -> Answer<'a, Option<Bytes>>;

    /// Up to `limit` logs that have records, in order of name: those that start with `prefix` and come after `after`.
    fn list<'a>(&'a self, prefix: &'a str, after: &'a str, limit: usize) -> Answer<'a, Vec<Entry>>;

    /// Lets go of files and connections. Later calls fail.
    fn close(&self) -> BoxFuture<'_, ()>;
}

/// The first of `pages`, which start at or before `offsets`, that [`Backend::pages`] should return.
pub(crate) fn gather<E>(
    pages: impl Iterator<Item = Result<Page, E>>,
    offsets: Range<u64>,
    bytes: usize,
) -> Result<Vec<Page>, E> {
    let (mut gathered, mut size) = (Vec::new(), 0);
    for page in pages {
        let page = page?;
        size += page.bytes.len();
        let enough = page.end >= offsets.end || size >= bytes;
        gathered.push(page);
        if enough {
            break;
        }
    }
    Ok(gathered)
}
