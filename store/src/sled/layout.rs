//! Which keys hold what. Numbers in keys are big-endian, so that keys sort by them.
//!
//! Pages and checkpoints are compressed, because sled writes each value several times as its leaves fill and split.
//!
//! | Key | Value |
//! |---|---|
//! | `p` name NUL epoch end part | A part of the page that ends at `end` |
//! | `c` name NUL epoch part | A part of the checkpoint |
//! | `l` name | The label, while the log has records |
//! | `e` name | The epoch, once it is above 1 |
//! | `n` | How many batches have been committed |

use std::ops::Range;

use bytes::Bytes;
use sled::{Batch, Db, IVec};

use super::failure;
use crate::{Append, Entry, Head, Page, StoreError, backend::gather, codec};

/// sled moves a leaf that is over a quarter of a segment into a file that it never syncs. Parts this small keep
/// every leaf below that.
const PART_BYTES: usize = 64 << 10;

const BATCHES: &[u8] = b"n";

/// Keys with their new values, or none to remove them. Later ones win.
pub(super) type Writes = Vec<(IVec, Option<IVec>)>;

fn named(kind: u8, name: &str) -> Vec<u8> {
    [&[kind], name.as_bytes()].concat()
}

fn in_epoch(kind: u8, name: &str, epoch: u32) -> Vec<u8> {
    [&[kind], name.as_bytes(), &[0], &epoch.to_be_bytes()].concat()
}

fn page_key(name: &str, epoch: u32, end: u64) -> Vec<u8> {
    [b"p", name.as_bytes(), &[0], &epoch.to_be_bytes(), &end.to_be_bytes()].concat()
}

/// The `end` in the key of a page's part.
fn end_in(key: &[u8]) -> u64 {
    let before_part = &key[..key.len().saturating_sub(2)];
    before_part.last_chunk().map_or(0, |end| u64::from_be_bytes(*end))
}

fn number(db: &Db, key: &[u8]) -> Result<Option<u64>, StoreError> {
    Ok(db.get(key).map_err(failure)?.and_then(|value| value.first_chunk().copied().map(u64::from_be_bytes)))
}

fn insert_parts(writes: &mut Writes, mut key: Vec<u8>, bytes: &[u8]) {
    let stem = key.len();
    for (part, chunk) in (0u16..).zip(bytes.chunks(PART_BYTES)) {
        key.truncate(stem);
        key.extend(part.to_be_bytes());
        writes.push((key[..].into(), Some(chunk.into())));
    }
}

fn remove_all(db: &Db, writes: &mut Writes, prefix: &[u8]) -> Result<(), StoreError> {
    db.scan_prefix(prefix).keys().try_for_each(|key| key.map(|key| writes.push((key, None)))).map_err(failure)
}

/// Adds `append`, which is already compressed, to `writes`, which must hold nothing else for its log.
pub(super) fn write(db: &Db, writes: &mut Writes, append: &Append) -> Result<(), StoreError> {
    let (name, before, after) = (&*append.name, append.lease.head, append.head);
    let replaced = after.epoch != before.epoch;
    if replaced {
        remove_all(db, writes, &in_epoch(b'p', name, before.epoch))?;
        writes.push((named(b'l', name).into(), None));
        writes.push((named(b'e', name).into(), Some((&u64::from(after.epoch).to_be_bytes()).into())));
    }
    if replaced || append.checkpoint.is_some() {
        remove_all(db, writes, &in_epoch(b'c', name, before.epoch))?;
    }
    if let Some(checkpoint) = &append.checkpoint {
        insert_parts(writes, in_epoch(b'c', name, after.epoch), checkpoint);
    }
    if after.len > 0 && (replaced || before.len == 0 || append.label.is_some()) {
        writes.push((named(b'l', name).into(), Some(append.label.as_deref().unwrap_or_default().into())));
    }
    for page in &append.pages {
        insert_parts(writes, page_key(name, after.epoch, page.end), &page.bytes);
    }
    Ok(())
}

pub(super) fn write_batches(writes: &mut Writes, batches: u64) {
    writes.push((BATCHES.into(), Some((&batches.to_be_bytes()).into())));
}

pub(super) fn batch(writes: Writes) -> Batch {
    let mut batch = Batch::default();
    for (key, value) in writes {
        match value {
            Some(value) => batch.insert(key, value),
            None => batch.remove(key),
        }
    }
    batch
}

pub(super) fn batches(db: &Db) -> Result<u64, StoreError> {
    Ok(number(db, BATCHES)?.unwrap_or(0))
}

pub(super) fn head(db: &Db, name: &str) -> Result<Head, StoreError> {
    let epoch = number(db, &named(b'e', name))?.map_or(1, |epoch| epoch as u32);
    let last = db.get_lt(page_key(name, epoch, u64::MAX)).map_err(failure)?;
    let last = last.filter(|(key, _)| key.starts_with(&in_epoch(b'p', name, epoch)));
    Ok(Head { epoch, len: last.map_or(0, |(key, _)| end_in(&key)) })
}

pub(super) fn pages(
    db: &Db,
    name: &str,
    epoch: u32,
    offsets: Range<u64>,
    bytes: usize,
) -> Result<Vec<Page>, StoreError> {
    let mut parts = db.range(page_key(name, epoch, offsets.start + 1)..page_key(name, epoch, u64::MAX)).peekable();
    let pages = std::iter::from_fn(|| {
        let page = parts.next()?.map(|(key, first)| {
            let (end, mut bytes) = (end_in(&key), first.to_vec());
            let same_page = |part: &sled::Result<(IVec, IVec)>| part.as_ref().is_ok_and(|(key, _)| end_in(key) == end);
            while bytes.len() % PART_BYTES == 0
                && let Some(Ok((_, part))) = parts.next_if(same_page)
            {
                bytes.extend_from_slice(&part);
            }
            Page { end, bytes: codec::expand(&bytes) }
        });
        Some(page.map_err(failure))
    });
    gather(pages, offsets, bytes)
}

pub(super) fn checkpoint(db: &Db, name: &str, epoch: u32) -> Result<Option<Bytes>, StoreError> {
    let parts: Vec<IVec> =
        db.scan_prefix(in_epoch(b'c', name, epoch)).values().collect::<Result<_, _>>().map_err(failure)?;
    Ok((!parts.is_empty()).then(|| codec::expand(&parts.concat())))
}

pub(super) fn list(db: &Db, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, StoreError> {
    let (start, prefix, after) = (named(b'l', prefix.max(after)), named(b'l', prefix), named(b'l', after));
    let mut entries = Vec::new();
    for pair in db.range(start..) {
        let (key, label) = pair.map_err(failure)?;
        if !key.starts_with(&prefix) || entries.len() == limit {
            break;
        }
        if key != after {
            entries.push(Entry { name: String::from_utf8_lossy(&key[1..]).into(), label: label.to_vec().into() });
        }
    }
    Ok(entries)
}
