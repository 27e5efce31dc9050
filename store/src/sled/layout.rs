//! Which keys hold what. Numbers in keys are big-endian, so that keys sort by them.
//!
//! | Key | Value |
//! |---|---|
//! | `p` name NUL epoch end part | A part of the page that ends at `end` |
//! | `c` name NUL epoch part | A part of the checkpoint |
//! | `l` name | The label, while the log has records |
//! | `e` name | The epoch, once it is above 1 |
//! | `n` | How many groups have been committed |

use std::ops::Range;

use bytes::Bytes;
use sled::{Batch, Db, IVec};

use super::failure;
use crate::{Append, Entry, Head, Page, StoreError, backend::gather};

/// sled moves a leaf that is over a quarter of a segment into a file that it never syncs. Parts this small keep
/// every leaf below that.
const PART_BYTES: usize = 64 << 10;

const GROUPS: &[u8] = b"n";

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

fn insert_parts(batch: &mut Batch, mut key: Vec<u8>, bytes: &[u8]) {
    let stem = key.len();
    for (part, chunk) in (0u16..).zip(bytes.chunks(PART_BYTES)) {
        key.truncate(stem);
        key.extend(part.to_be_bytes());
        batch.insert(&key[..], chunk);
    }
}

fn remove_all(db: &Db, batch: &mut Batch, prefix: &[u8]) -> Result<(), StoreError> {
    db.scan_prefix(prefix).keys().try_for_each(|key| key.map(|key| batch.remove(key))).map_err(failure)
}

/// Adds `append` to `batch`, which must hold nothing else for its log.
pub(super) fn write(db: &Db, batch: &mut Batch, append: &Append) -> Result<(), StoreError> {
    let (name, before, after) = (&*append.name, append.lease.head, append.head);
    let replaced = after.epoch != before.epoch;
    if replaced {
        remove_all(db, batch, &in_epoch(b'p', name, before.epoch))?;
        batch.remove(named(b'l', name));
        batch.insert(named(b'e', name), &u64::from(after.epoch).to_be_bytes());
    }
    if replaced || append.checkpoint.is_some() {
        remove_all(db, batch, &in_epoch(b'c', name, before.epoch))?;
    }
    if let Some(checkpoint) = &append.checkpoint {
        insert_parts(batch, in_epoch(b'c', name, after.epoch), checkpoint);
    }
    if after.len > 0 && (replaced || before.len == 0 || append.label.is_some()) {
        batch.insert(named(b'l', name), append.label.as_deref().unwrap_or_default());
    }
    for page in &append.pages {
        insert_parts(batch, page_key(name, after.epoch, page.end), &page.bytes);
    }
    Ok(())
}

pub(super) fn write_groups(batch: &mut Batch, groups: u64) {
    batch.insert(GROUPS, &groups.to_be_bytes());
}

pub(super) fn groups(db: &Db) -> Result<u64, StoreError> {
    Ok(number(db, GROUPS)?.unwrap_or(0))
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
            Page { end, bytes: bytes.into() }
        });
        Some(page.map_err(failure))
    });
    gather(pages, offsets, bytes)
}

pub(super) fn checkpoint(db: &Db, name: &str, epoch: u32) -> Result<Option<Bytes>, StoreError> {
    let parts: Vec<IVec> =
        db.scan_prefix(in_epoch(b'c', name, epoch)).values().collect::<Result<_, _>>().map_err(failure)?;
    Ok((!parts.is_empty()).then(|| parts.concat().into()))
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
