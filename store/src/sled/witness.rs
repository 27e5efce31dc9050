//! The `witness` file, which says what the last acknowledged write was.
//!
//! sled takes a damaged tail for a torn write, and drops it without a word. Its log is sequential, so a database that
//! has the last write has every one before it.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
};

use sled::Db;

use super::{failure, folder::open_file, layout};
use crate::{StoreError, codec};

pub(super) struct Witness {
    file: File,
    /// How many batches had been acknowledged when it was opened. The database counts them too.
    batches: u64,
    /// A key that was written by itself after the last of those.
    key: Vec<u8>,
}

impl Witness {
    pub(super) fn open(dir: &Path) -> io::Result<Self> {
        let path = dir.join("witness");
        let file = open_file(&path)?;
        let (batches, key) = codec::decode(&mut &fs::read(path)?[..]).unwrap_or_default();
        Ok(Self { file, batches, key })
    }

    pub(super) fn saw_nothing(&self) -> bool {
        self.batches == 0
    }

    /// Fails unless `db` has all that was acknowledged. Only a later batch can have removed the key.
    pub(super) fn check(&self, db: &Db) -> Result<(), StoreError> {
        let batches = layout::batches(db)?;
        let has_key = self.key.is_empty() || db.contains_key(&self.key).map_err(failure)?;
        if batches > self.batches || (batches == self.batches && has_key) {
            return Ok(());
        }
        let cause = "its last commits can't be read (delete its `witness` file to go on without them)".into();
        Err(StoreError::Damaged { what: "the store".into(), cause })
    }

    /// Notes a write that is on disk. This needs no sync: a witness that is behind accuses nobody.
    pub(super) fn note(&self, batches: u64, key: &[u8]) -> io::Result<()> {
        let mut bytes = Vec::new();
        codec::encode(&(batches, key), &mut bytes);
        self.file.write_all_at(&bytes, 0)
    }
}
