//! Reading a log: in order, one stream alone, or folded into a state.

use std::{ops::ControlFlow, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Backend, Head, Page, Record, StoreError, codec};

/// How much is fetched at once when reading in order.
const BATCH_BYTES: usize = 1 << 20;

/// The most records that are fetched at once when reading a stream backwards.
const MOST_REACH: u64 = 1024;

/// A state that is rebuilt from a log.
pub trait Fold: Send {
    /// Starts from a checkpoint. Returns `false`, and changes nothing, if it can't use these bytes.
    fn restore(&mut self, checkpoint: &[u8]) -> bool;

    /// Takes in the next record, or says what is wrong with it.
    fn apply(&mut self, record: Record<'_>) -> Result<(), String>;
}

/// Where each stream of a log ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Streams(Vec<Option<u64>>);

impl Streams {
    /// The offset of the stream's last record.
    pub fn last(&self, stream: u32) -> Option<u64> {
        *self.0.get(stream as usize)?
    }

    /// Notes a stream's new last record, and returns the one before it.
    pub(crate) fn extend(&mut self, stream: u32, offset: u64) -> Option<u64> {
        if self.0.len() <= stream as usize {
            self.0.resize(stream as usize + 1, None);
        }
        self.0[stream as usize].replace(offset)
    }
}

/// What a fold found out besides its state.
#[derive(Default)]
pub(crate) struct Folded {
    pub(crate) streams: Streams,
    pub(crate) checkpoint_bytes: usize,
    pub(crate) tail_bytes: usize,
}

/// A log up to one head. It never sees a later append.
#[derive(Clone)]
pub struct Reader {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) name: Arc<str>,
    pub(crate) head: Head,
}

impl Reader {
    /// How far this reader goes.
    pub fn head(&self) -> Head {
        self.head
    }

    /// Visits the records from offset `from` on, until `visit` breaks or finds one damaged.
    pub async fn scan(
        &self,
        mut from: u64,
        mut visit: impl FnMut(Record<'_>) -> Result<ControlFlow<()>, String>,
    ) -> Result<(), StoreError> {
        // Many scans want only a few records, so the first batch is small.
        let mut bytes = BATCH_BYTES / 16;
        while from < self.head.len {
            for page in self.pages(from, self.head.len, bytes).await? {
                for record in self.records_from(&page, from)? {
                    if record.offset < from {
                        continue;
                    }
                    if visit(record).map_err(|cause| self.damaged(record.offset, cause))?.is_break() {
                        return Ok(());
                    }
                }
                from = page.end;
            }
            bytes = BATCH_BYTES;
        }
        Ok(())
    }

    /// Visits the record at `last` and those before it in its stream, newest first, until `visit` breaks.
    pub async fn scan_back(
        &self,
        last: u64,
        mut visit: impl FnMut(Record<'_>) -> Result<ControlFlow<()>, String>,
    ) -> Result<(), StoreError> {
        let mut next = Some(last).filter(|last| *last < self.head.len);
        // How many records before the wanted one to fetch with it. It follows how many of the last fetch were the
        // stream's, so a dense stream takes few fetches, and a sparse one reads little that it does not need.
        let mut reach = 0;
        while let Some(wanted) = next {
            let from = wanted.saturating_sub(reach);
            let mut pages = self.pages(from, wanted + 1, BATCH_BYTES).await?;
            if pages.last().is_some_and(|page| page.end <= wanted) {
                pages = self.pages(wanted, wanted + 1, 0).await?;
            }
            let (mut holds, mut found) = (wanted, 0);
            for page in pages.iter().rev() {
                let records = self.records_from(page, holds)?;
                holds = records[0].offset.saturating_sub(1);
                for record in records.into_iter().rev() {
                    if Some(record.offset) != next {
                        continue;
                    }
                    if visit(record).map_err(|cause| self.damaged(record.offset, cause))?.is_break() {
                        return Ok(());
                    }
                    (next, found) = (record.previous, found + 1);
                }
            }
            reach = (4 * found).min(MOST_REACH);
        }
        Ok(())
    }

    /// Rebuilds `state` from the last checkpoint and the records after it.
    pub async fn fold(&self, state: &mut impl Fold) -> Result<Streams, StoreError> {
        Ok(self.fold_whole(state).await?.streams)
    }

    pub(crate) async fn fold_whole(&self, state: &mut impl Fold) -> Result<Folded, StoreError> {
        let (mut from, mut folded) = (0, Folded::default());
        if self.head.len > 0
            && let Some(bytes) = self.backend.checkpoint(&self.name, self.head.epoch).await?
            && let Ok(mut rest) = codec::unseal(&bytes)
            && let Ok((len, streams)) = codec::decode::<(u64, Streams)>(&mut rest)
            && len <= self.head.len
            && state.restore(rest)
        {
            (from, folded.streams, folded.checkpoint_bytes) = (len, streams, bytes.len());
        }
        self.scan(from, |record| {
            state.apply(record)?;
            folded.streams.extend(record.stream, record.offset);
            folded.tail_bytes += record.bytes.len();
            Ok(ControlFlow::Continue(()))
        })
        .await?;
        Ok(folded)
    }

    /// At least one page.
    async fn pages(&self, from: u64, until: u64, bytes: usize) -> Result<Vec<Page>, StoreError> {
        let pages = self.backend.pages(&self.name, self.head.epoch, from..until, bytes).await?;
        if !pages.is_empty() {
            Ok(pages)
        } else if self.backend.head(&self.name).await?.epoch != self.head.epoch {
            Err(StoreError::Replaced(self.name.clone()))
        } else {
            Err(self.damaged(from, "it is missing".into()))
        }
    }

    /// The records of a page that must hold `offset`.
    fn records_from<'a>(&self, page: &'a Page, offset: u64) -> Result<Vec<Record<'a>>, StoreError> {
        let records = page.records().map_err(|cause| self.damaged(offset, cause))?;
        let holds = (records[0].offset..page.end).contains(&offset);
        if holds { Ok(records) } else { Err(self.damaged(offset, "it is missing".into())) }
    }

    fn damaged(&self, offset: u64, cause: String) -> StoreError {
        StoreError::damaged(&self.name, format!("at record {offset}, {cause}"))
    }
}
