//! A back end that keeps everything in memory.

use std::{
    collections::BTreeMap,
    ops::{Bound, Range},
    sync::Arc,
};

use bytes::Bytes;
use futures_util::future::{BoxFuture, ready};
use parking_lot::{Mutex, RwLock};

use crate::{
    Append, Backend, Entry, Head, Lease, Owner, Page, StoreError,
    backend::{Answer, gather},
    codec,
};

#[derive(Default)]
pub(crate) struct Memory {
    logs: RwLock<BTreeMap<Arc<str>, Mutex<Log>>>,
}

#[derive(Default)]
struct Log {
    lease: Lease,
    /// Each with its end.
    pages: Vec<(u64, Held)>,
    checkpoint: Option<Held>,
    label: Bytes,
}

/// Bytes that are compressed if there are enough of them to gain by it.
struct Held {
    bytes: Bytes,
    compressed: bool,
}

impl Held {
    fn new(bytes: Bytes) -> Self {
        let compressed = bytes.len() >= 4096;
        Self { bytes: if compressed { codec::compress(&bytes) } else { bytes }, compressed }
    }

    fn get(&self) -> Bytes {
        if self.compressed { codec::expand(&self.bytes) } else { self.bytes.clone() }
    }
}

impl Memory {
    fn with<T: Send + 'static>(
        &self,
        name: &str,
        act: impl FnOnce(&mut Log) -> Result<T, StoreError>,
    ) -> Answer<'_, T> {
        Box::pin(ready(match self.logs.read().get(name) {
            Some(log) => act(&mut log.lock()),
            None => act(&mut Log::default()),
        }))
    }
}

impl Backend for Memory {
    fn head<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Head> {
        self.with(name, |log| Ok(log.lease.head))
    }

    fn acquire<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Lease> {
        self.logs.write().entry(name.clone()).or_default();
        self.with(name, |log| {
            log.lease.owner.0 += 1;
            Ok(log.lease)
        })
    }

    fn release<'a>(&'a self, name: &'a Arc<str>, owner: Owner) -> Answer<'a, ()> {
        self.with(name, |log| {
            log.lease.owner.0 += u64::from(log.lease.owner == owner);
            Ok(())
        })
    }

    fn append(&self, append: Append) -> Answer<'_, ()> {
        self.with(&append.name.clone(), |log| {
            if log.lease != append.lease {
                return Err(StoreError::Fenced(append.name));
            }
            if append.head.epoch != log.lease.head.epoch {
                *log = Log { lease: log.lease, ..Log::default() };
            }
            log.lease.head = append.head;
            log.pages.extend(append.pages.into_iter().map(|page| (page.end, Held::new(page.bytes))));
            log.checkpoint = append.checkpoint.map(Held::new).or(log.checkpoint.take());
            if let Some(label) = append.label {
                log.label = label;
            }
            Ok(())
        })
    }

    fn pages<'a>(&'a self, name: &'a Arc<str>, epoch: u32, offsets: Range<u64>, bytes: usize) -> Answer<'a, Vec<Page>> {
        self.with(name, |log| {
            let pages = if log.lease.head.epoch == epoch { &log.pages[..] } else { &[] };
            let first = pages.partition_point(|(end, _)| *end <= offsets.start);
            gather(pages[first..].iter().map(|(end, held)| Ok(Page { end: *end, bytes: held.get() })), offsets, bytes)
        })
    }

    fn checkpoint<'a>(&'a self, name: &'a Arc<str>, epoch: u32) -> Answer<'a, Option<Bytes>> {
        self.with(name, |log| Ok(log.checkpoint.as_ref().filter(|_| log.lease.head.epoch == epoch).map(Held::get)))
    }

    fn list<'a>(&'a self, prefix: &'a str, after: &'a str, limit: usize) -> Answer<'a, Vec<Entry>> {
        let logs = self.logs.read();
        let entries = logs
            .range::<str, _>((Bound::Included(prefix.max(after)), Bound::Unbounded))
            .take_while(|(name, _)| name.starts_with(prefix))
            .filter(|(name, log)| ***name != *after && log.lock().lease.head.len > 0)
            .map(|(name, log)| Entry { name: name.to_string(), label: log.lock().label.clone() });
        Box::pin(ready(Ok(entries.take(limit).collect())))
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }
}
