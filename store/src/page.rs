//! Records packed into pages.
//!
//! Keys cost a database far more than bytes do, so a commit is as few values as possible, and there is no index.
//! Each record points back to the one before it in its stream instead.
//!
//! A page is its first record's offset, then each record (stream, distance back, length, bytes), then a CRC-32.

use bytes::Bytes;

use crate::codec;

/// A page is closed once it has this many bytes. It bounds what is read to reach one record.
const PAGE_BYTES: usize = 8 << 10;

/// Consecutive records of one log.
#[derive(Clone, Debug, PartialEq)]
pub struct Page {
    /// The offset after its last record.
    pub end: u64,
    /// Its encoding.
    pub bytes: Bytes,
}

/// One record, as it was appended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    /// Its place in the log, from 0.
    pub offset: u64,
    /// Its stream.
    pub stream: u32,
    /// The offset of the record before it in that stream.
    pub previous: Option<u64>,
    /// Its content.
    pub bytes: &'a [u8],
}

impl Page {
    /// The page's records, or what is wrong with it.
    pub fn records(&self) -> Result<Vec<Record<'_>>, String> {
        let mut rest = codec::unseal(&self.bytes)?;
        let mut offset: u64 = codec::decode(&mut rest)?;
        let mut records = Vec::new();
        while !rest.is_empty() && offset < self.end {
            let (stream, back, bytes): (u32, u64, &[u8]) = codec::decode(&mut rest)?;
            records.push(Record { offset, stream, previous: offset.checked_sub(back).filter(|_| back > 0), bytes });
            offset += 1;
        }
        let whole = rest.is_empty() && offset == self.end && !records.is_empty();
        if whole { Ok(records) } else { Err("a page is out of place".into()) }
    }
}

/// Packs records into pages.
#[derive(Default)]
pub(crate) struct Packer {
    closed: Vec<Page>,
    open: Vec<u8>,
    end: u64,
}

impl Packer {
    pub(crate) fn push(&mut self, record: Record<'_>) {
        if self.open.is_empty() {
            self.open.reserve(record.bytes.len() + 768);
            codec::encode(&record.offset, &mut self.open);
        }
        let back = record.previous.map_or(0, |previous| record.offset - previous);
        codec::encode(&(record.stream, back, record.bytes.len()), &mut self.open);
        self.open.extend_from_slice(record.bytes);
        self.end = record.offset + 1;
        if self.open.len() >= PAGE_BYTES {
            self.close();
        }
    }

    pub(crate) fn take(&mut self) -> Vec<Page> {
        if !self.open.is_empty() {
            self.close();
        }
        self.open = Vec::new();
        std::mem::take(&mut self.closed)
    }

    fn close(&mut self) {
        codec::seal(&mut self.open);
        // A copy has no spare room, which a store in memory would hold for ever.
        self.closed.push(Page { end: self.end, bytes: Bytes::copy_from_slice(&self.open) });
        self.open.clear();
    }
}
