//! What a store offers, beyond its logs, when several processes share it.
//!
//! Each process is a worker with a lease. A log belongs to one worker at a time, and is free once that worker lets it
//! go or its lease runs out. Others reach the owner by letter.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::{Answer, Head};

/// A stretch of time in which this worker's lease never lapsed, so that nobody can have taken a log from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term(pub(crate) u64);

/// A request to a log's owner or, in an [`Append`](crate::Append), its answer.
#[derive(Clone, Debug)]
pub struct Letter {
    /// Pairs the two.
    pub id: i64,
    /// Its content.
    pub bytes: Bytes,
}

/// What came of a letter.
#[derive(Debug)]
pub enum Relayed {
    /// The owner answered, in the same commit as whatever it did.
    Answered(Bytes),
    /// The log has no other owner any more. The letter was taken back, and nothing came of it.
    Free,
    /// It was not answered in time. It was taken back, and nothing came of it.
    Unanswered,
    /// It may or may not have been acted on.
    Lost,
}

/// The workers of one store, as one of them sees them.
pub trait Cluster: Send + Sync + 'static {
    /// How long a dead worker keeps its logs, at most.
    fn lease(&self) -> Duration;

    /// The present term. There is none while the lease may be about to run out.
    fn term(&self) -> Option<Term>;

    /// Returns once there is a term.
    fn renewed(&self) -> BoxFuture<'_, ()>;

    /// Takes up to `limit` free logs that want one of these kinds of worker, and offers to serve those kinds.
    fn claim<'a>(&'a self, kinds: &'a [Arc<str>], limit: usize) -> Answer<'a, Vec<Arc<str>>>;

    /// Returns when there may be something new to claim. It is a hint, and may never come.
    fn work_hinted(&self) -> BoxFuture<'_, ()>;

    /// Whether a log has an owner, or some worker claims its kind.
    fn is_served<'a>(&'a self, name: &'a str, kind: &'a str) -> Answer<'a, bool>;

    /// The logs that the store takes to be this worker's.
    fn held(&self) -> Answer<'_, Vec<Arc<str>>>;

    /// The head of each of these logs, in order. One in a newer format has none.
    fn heads<'a>(&'a self, names: &'a [Arc<str>]) -> Answer<'a, Vec<Option<Head>>>;

    /// Sends a log's owner a letter, and waits this long for the answer.
    fn relay<'a>(&'a self, name: &'a str, request: &'a [u8], patience: Duration) -> BoxFuture<'a, Relayed>;

    /// This worker's logs that have letters waiting.
    fn posted(&self) -> Answer<'_, Vec<Arc<str>>>;

    /// Returns when a letter may have come. It is a hint, and may never come.
    fn post_hinted(&self) -> BoxFuture<'_, ()>;

    /// The oldest letters that wait for a log's owner.
    fn letters<'a>(&'a self, name: &'a str) -> Answer<'a, Vec<Letter>>;
}
