//! Standing between a store and its back end, to count what passes or to make it fail.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures_util::{TryFutureExt, future::BoxFuture};

use crate::{Answer, Append, Backend, Entry, Head, Lease, Owner, Page};

/// Sees a store's writes and reads. [`Store::tapped`](crate::Store::tapped) puts one in place.
pub trait Tap: Send + Sync + 'static {
    /// Takes the place of [`Backend::append`].
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> Answer<'a, ()>;

    /// These pages have been read.
    fn read(&self, _pages: &[Page]) {}
}

pub(crate) struct Tapped<T>(pub(crate) Arc<dyn Backend>, pub(crate) T);

impl<T: Tap> Backend for Tapped<T> {
    fn append(&self, append: Append) -> Answer<'_, ()> {
        self.1.append(&*self.0, append)
    }

    fn pages<'a>(&'a self, name: &'a Arc<str>, epoch: u32, offsets: Range<u64>, bytes: usize) -> Answer<'a, Vec<Page>> {
        Box::pin(self.0.pages(name, epoch, offsets, bytes).inspect_ok(|pages| self.1.read(pages)))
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

    /// The store that was tapped stays open.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
