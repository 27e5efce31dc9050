//! Reading a log: in order, one stream alone, or folded into a state.

use std::{
    collections::VecDeque,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Backend, Head, Page, Record, StoreError, codec};

/// How much is fetched at once when reading in order.
const BATCH_BYTES: usize = 1 << 20;

/// The most records that are fetched at once when reading a stream backwards.
const MOST_REACH: u64 = 1024;

/// How many pages, of at most what size, readers pass on to each other.
const NEARBY: (usize, usize) = (128, 32 << 10);

/// Pages with the offsets that they hold, newest first.
type Nearby = Mutex<VecDeque<(Range<u64>, Page)>>;

/// A state that is rebuilt from a log.
pub trait Fold: Send {
    /// Starts from a checkpoint. Returns `false`, and changes nothing, if it can't use these bytes.
    fn restore(&mut self, checkpoint: &[u8]) -> bool;

    /// Takes in the next record, or says what is wrong with it.
    fn apply(&mut self, record: Record<'_>) -> Result<(), String>;
}

/// Where each stream of a log ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Streams(Vec<Option<u64>>);

/// How far a state has been folded, so that a later fold of the same epoch can go on from there.
#[derive(Clone, Debug, Default)]
pub struct Folded {
    pub(crate) len: u64,
    pub(crate) streams: Streams,
    pub(crate) checkpoint_bytes: usize,
    pub(crate) tail_bytes: usize,
}

impl Folded {
    /// How many records the state covers.
    pub fn records(&self) -> u64 {
        self.len
    }

    /// The offset of a stream's last record.
    pub fn last(&self, stream: u32) -> Option<u64> {
        *self.streams.0.get(stream as usize)?
    }

    /// How many bytes a fold from nothing would read to get here.
    pub fn bytes(&self) -> usize {
        self.checkpoint_bytes + self.tail_bytes
    }

    /// Notes the next record, and returns the one before it in its stream.
    pub(crate) fn extend(&mut self, stream: u32, bytes: usize) -> Option<u64> {
        let ends = &mut self.streams.0;
        if ends.len() <= stream as usize {
            ends.resize(stream as usize + 1, None);
        }
        (self.len, self.tail_bytes) = (self.len + 1, self.tail_bytes + bytes);
        ends[stream as usize].replace(self.len - 1)
    }
}

/// A log up to one head. It never sees a later append.
#[derive(Clone)]
pub struct Reader {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) name: Arc<str>,
    pub(crate) head: Head,
    nearby: Option<Arc<Nearby>>,
}

impl Reader {
    pub(crate) fn new(backend: Arc<dyn Backend>, name: Arc<str>, head: Head) -> Self {
        Self { backend, name, head, nearby: None }
    }

    /// The same reader, whose clones pass their last pages on to each other as they read streams backwards.
    ///
    /// Streams that were written side by side then cost about one fetch for each page, not one for each record.
    pub fn sharing_pages(&self) -> Self {
        Self { nearby: Some(Arc::default()), ..self.clone() }
    }

    /// The log's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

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
            let pages = self.pages_up_to(wanted, reach).await?;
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

    /// Brings `state`, which has got as far as `folded`, up to the head. A new one starts from the last checkpoint.
    ///
    /// After an error the two are of no further use.
    pub async fn fold(&self, state: &mut impl Fold, folded: &mut Folded) -> Result<(), StoreError> {
        if folded.len == 0
            && self.head.len > 0
            && let Some(bytes) = self.backend.checkpoint(&self.name, self.head.epoch).await?
            && let Ok(mut rest) = codec::unseal(&bytes)
            && let Ok((len, streams)) = codec::decode::<(u64, Streams)>(&mut rest)
            && len <= self.head.len
            && state.restore(rest)
        {
            *folded = Folded { len, streams, checkpoint_bytes: bytes.len(), tail_bytes: 0 };
        }
        self.scan(folded.len, |record| {
            state.apply(record)?;
            folded.extend(record.stream, record.bytes.len());
            Ok(ControlFlow::Continue(()))
        })
        .await
    }

    /// The page that holds `wanted`, after any that are fetched with it for the `reach` records before.
    async fn pages_up_to(&self, wanted: u64, reach: u64) -> Result<Vec<Page>, StoreError> {
        let near = |nearby: &Arc<Nearby>| {
            nearby.lock().iter().find(|(offsets, _)| offsets.contains(&wanted)).map(|(_, page)| page.clone())
        };
        if let Some(page) = self.nearby.as_ref().and_then(near) {
            return Ok(vec![page]);
        }
        let mut pages = self.pages(wanted.saturating_sub(reach), wanted + 1, BATCH_BYTES).await?;
        if pages.last().is_some_and(|page| page.end <= wanted) {
            pages = self.pages(wanted, wanted + 1, 0).await?;
        }
        if let (Some(nearby), Some(page)) = (&self.nearby, pages.last().filter(|page| page.bytes.len() <= NEARBY.1)) {
            let offsets = self.records_from(page, wanted)?[0].offset..page.end;
            let mut nearby = nearby.lock();
            nearby.truncate(NEARBY.0 - 1);
            nearby.push_front((offsets, page.clone()));
        }
        Ok(pages)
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
