//! One member's log, whole or a page at a time.

use std::ops::ControlFlow::{Break, Continue};

use troupe_store::{Head, Reader, Record, StoreError};

use super::{Cursor, Filling, Item, PAGE, Page};
use crate::{Error, Host, TeamKey};

/// About how many times more can be read in order than by following pointers back, for the same cost.
const IN_ORDER: usize = 8;

/// A member's records, each of which points only to the one before it.
struct MemberLog {
    reader: Reader,
    stream: u32,
    /// The offset of the last.
    last: u64,
    is_closed: bool,
}

impl Host {
    /// One member's whole log. Besides that it reads only the last checkpoint and what follows it.
    pub async fn member_log(&self, key: &TeamKey, member: &str) -> Result<Page, Error> {
        let log = self.open_log(key, member).await?;
        Ok(log.page(0, log.last).await?)
    }

    /// A page of one member's log: after a cursor, or else from `tail` items before its end, or else from its start.
    pub async fn member_page(
        &self,
        key: &TeamKey,
        member: &str,
        after: Option<Cursor>,
        tail: Option<u32>,
    ) -> Result<Page, Error> {
        let log = self.open_log(key, member).await?;
        let (cursor, restarted) = self.reading_from(log.reader.head(), after)?;
        let (from, until) = match tail.filter(|_| after.is_none()) {
            Some(tail) => log.tail(tail as usize).await?,
            None => (cursor.offset, log.end_of_page(cursor.offset).await?),
        };
        let mut page = log.page(from, until).await?;
        page.items.splice(..0, restarted);
        Ok(page)
    }

    async fn open_log(&self, key: &TeamKey, member: &str) -> Result<MemberLog, Error> {
        let reader = self.reader(key).await?;
        let known = self.0.recent.state(&reader).await?;
        let (state, len) = (&known.rebuilt.0, reader.head().len);
        let stream = state.find(member)?.0;
        Ok(MemberLog { reader, stream, last: known.folded.last(stream).unwrap_or(len), is_closed: state.is_closed() })
    }
}

impl MemberLog {
    /// The records from the offset `from` up to the member's own at `until`.
    async fn page(&self, from: u64, until: u64) -> Result<Page, StoreError> {
        let (Head { epoch, len }, mut items) = (self.reader.head(), Vec::new());
        let visit = |record: Record<'_>| {
            if record.offset < from {
                return Ok(Break(()));
            }
            items.push(Item::decode(epoch, record)?);
            Ok(Continue(()))
        };
        self.reader.scan_back(until, visit).await?;
        items.reverse();
        let at_end = until == self.last;
        let cursor = Cursor { epoch, offset: if at_end { len } else { until + 1 } };
        Ok(Page { items, cursor, at_end, closed: at_end && self.is_closed })
    }

    /// Where the page that begins `count` records before the end begins and ends.
    async fn tail(&self, count: usize) -> Result<(u64, u64), StoreError> {
        let (mut from, mut left) = (self.reader.head().len, count);
        let visit = |record: Record<'_>| {
            let Some(fewer) = left.checked_sub(1) else { return Ok(Break(())) };
            (from, left) = (record.offset, fewer);
            Ok(Continue(()))
        };
        self.reader.scan_back(self.last, visit).await?;
        Ok((from, self.end_of_page(from).await?))
    }

    /// The offset of the last record of the page that begins at `from`.
    ///
    /// It can be found by reading the member's log back from its end, which is quick for a short log in a long feed, or
    /// by reading the feed on from `from`, which is quick for a long log. The two take turns, each time with twice the
    /// effort, so a page costs a few times what the quicker way does.
    async fn end_of_page(&self, from: u64) -> Result<u64, StoreError> {
        let mut effort = PAGE.1 / 4;
        loop {
            if let Some(end) = self.look_back(from, effort).await? {
                return Ok(end);
            } else if let Some(end) = self.look_on(from, IN_ORDER * effort).await? {
                return Ok(end);
            }
            effort *= 2;
        }
    }

    /// Gives up after `effort` bytes.
    async fn look_back(&self, from: u64, effort: usize) -> Result<Option<u64>, StoreError> {
        let (mut sizes, mut spent) = (Vec::new(), 0);
        let visit = |record: Record<'_>| {
            if record.offset < from {
                return Ok(Break(()));
            }
            sizes.push((record.offset, record.bytes.len()));
            spent += record.bytes.len();
            Ok(if spent > effort { Break(()) } else { Continue(()) })
        };
        self.reader.scan_back(self.last, visit).await?;
        let mut page = Filling::default();
        let end = sizes.into_iter().rev().find(|(_, bytes)| page.add(*bytes).is_break());
        Ok((spent <= effort).then_some(end.map_or(self.last, |(offset, _)| offset)))
    }

    /// Gives up after `effort` bytes.
    async fn look_on(&self, from: u64, effort: usize) -> Result<Option<u64>, StoreError> {
        let (mut page, mut end, mut spent) = (Filling::default(), None, 0);
        let visit = |Record { offset, stream, bytes, .. }: Record<'_>| {
            if stream == self.stream && (offset == self.last || page.add(bytes.len()).is_break()) {
                end = Some(offset);
            }
            spent += bytes.len();
            Ok(if end.is_some() || spent > effort { Break(()) } else { Continue(()) })
        };
        self.reader.scan(from, visit).await?;
        Ok(end)
    }
}
