//! Giving disk back. sled's file never shrinks, so what is live is copied into a new database that takes its place.
//!
//! The copy is made in `sled.new`, checked and synced. Then `sled` becomes `sled.old`, `sled.new` becomes `sled`, and
//! `sled.old` is removed. Wherever that stops, [`settle`] finds a whole database. Every key is copied, the count of
//! commits among them, so the witness holds for both.

use std::{fs, io, os::unix::fs::MetadataExt, path::Path};

use serde::Serialize;

use super::{
    blocking, failure,
    folder::{DATABASE, Folder, open_database, sync_all},
};
use crate::{OpenOptions, Store, StoreError};

const NEW: &str = "sled.new";
const OLD: &str = "sled.old";

/// How much disk a store took before it was shrunk, and takes now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Shrunk {
    /// Before.
    pub before_bytes: u64,
    /// Now.
    pub after_bytes: u64,
}

impl Store {
    /// Gives back the disk that deleted logs took. It needs room for a copy of the rest, and the store not to be open.
    ///
    /// It waits for a holder as [`Store::open`] does. A kill at any point leaves a whole store.
    pub async fn shrink(dir: impl AsRef<Path>, options: OpenOptions) -> Result<Shrunk, StoreError> {
        if Self::url(dir.as_ref()).is_some() {
            return Err(StoreError::Unusable(
                "only a folder can be shrunk; PostgreSQL's own VACUUM does that there".into(),
            ));
        }
        let folder = Folder::open(dir.as_ref(), options).await?;
        blocking(move || {
            let (dir, db, _lock) = folder.into_parts();
            let shrunk = swap_in_copy(&dir, db);
            settle(&dir)?;
            shrunk
        })
        .await
    }
}

fn swap_in_copy(dir: &Path, db: sled::Db) -> Result<Shrunk, StoreError> {
    let (current, new) = (dir.join(DATABASE), dir.join(NEW));
    copy(&db, &new).map_err(failure)?;
    // What counts is what a later process will find, so the copy is judged after it has been opened anew.
    if open_database(&new).and_then(|copy| Ok(copy.checksum()? != db.checksum()?)).map_err(failure)? {
        return Err(StoreError::Failed("its copy did not read back the same, so it was left as it was".into()));
    }
    drop(db);
    let (before_bytes, copy_bytes) = (sync_and_measure(&current)?, sync_and_measure(&new)?);
    if copy_bytes < before_bytes {
        for (from, to) in [(&current, &dir.join(OLD)), (&new, &current)] {
            fs::rename(from, to)?;
            sync_all(&[dir])?;
        }
    }
    Ok(Shrunk { before_bytes, after_bytes: copy_bytes.min(before_bytes) })
}

fn copy(db: &sled::Db, to: &Path) -> sled::Result<()> {
    let copy = open_database(to)?;
    for pair in db.iter() {
        let (key, value) = pair?;
        copy.insert(key, value)?;
    }
    copy.flush().map(drop)
}

/// Syncs a file or a whole folder, and gives the disk that it takes.
fn sync_and_measure(path: &Path) -> io::Result<u64> {
    let inside = if path.is_dir() {
        path.read_dir()?.map(|entry| sync_and_measure(&entry?.path())).sum::<io::Result<u64>>()?
    } else {
        0
    };
    sync_all(&[path])?;
    Ok(inside + path.metadata()?.blocks() * 512)
}

/// Whether there is a database, under either name. The second look finds one that was swapped in after the first.
pub(super) fn has_database(dir: &Path) -> bool {
    [DATABASE, OLD, DATABASE].iter().any(|name| dir.join(name).join("db").is_file())
}

/// Clears away what a shrinking left, having first put the database back if it was stopped between its renames.
pub(super) fn settle(dir: &Path) -> io::Result<()> {
    if !dir.join(DATABASE).try_exists()? && dir.join(OLD).try_exists()? {
        fs::rename(dir.join(OLD), dir.join(DATABASE))?;
    }
    for leftover in [NEW, OLD].map(|name| dir.join(name)) {
        if leftover.try_exists()? {
            // The rename that made this a leftover must be on disk before it goes.
            sync_all(&[dir])?;
            fs::remove_dir_all(leftover)?;
        }
    }
    Ok(())
}

#[cfg(test)]
#[allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]
mod tests {
    use std::{ops::ControlFlow::Continue, time::Duration};

    use tempfile::TempDir;

    use super::*;
    use crate::Head;
    use crate::conformance::noise;

    async fn open(dir: &TempDir) -> Store {
        Store::open(dir, OpenOptions::default()).await.unwrap()
    }

    async fn replace(store: &Store, name: &str, records: usize) {
        let mut writer = store.own(&name.into()).await.unwrap();
        writer.replace();
        for _ in 0..records {
            writer.push(0, |bytes| bytes.extend(noise(100_000))).unwrap();
        }
        writer.label(b"label".into(), None);
        writer.commit().await.unwrap();
    }

    /// A store with the log `kept` in its second epoch, and the log `gone` deleted.
    async fn used(gone_records: usize) -> TempDir {
        let dir = TempDir::new().unwrap();
        let store = open(&dir).await;
        for (name, records) in [("gone", gone_records), ("kept", 1), ("kept", 3), ("gone", 0)] {
            replace(&store, name, records).await;
        }
        store.close().await;
        dir
    }

    async fn assert_whole(dir: &TempDir) {
        let (store, mut bytes) = (open(dir).await, Vec::new());
        let (kept, gone) = (store.read(&"kept".into()).await.unwrap(), store.read(&"gone".into()).await.unwrap());
        assert_eq!([kept.head(), gone.head()], [Head { epoch: 2, len: 3 }, Head { epoch: 2, len: 0 }]);
        let read = kept.scan(0, |record| {
            bytes.extend_from_slice(record.bytes);
            Ok(Continue(()))
        });
        read.await.unwrap();
        assert!(bytes == noise(100_000).repeat(3));
        assert_eq!(store.list("", "", 9).await.unwrap(), [crate::Entry { name: "kept".into(), label: "label".into() }]);
        assert!(!dir.path().join(NEW).exists() && !dir.path().join(OLD).exists());
        replace(&store, "later", 1).await;
        store.close().await;
    }

    #[tokio::test]
    async fn shrinking_gives_disk_back_and_keeps_records_epochs_and_labels() {
        let dir = used(200).await;
        let Shrunk { before_bytes, after_bytes } = Store::shrink(&dir, OpenOptions::default()).await.unwrap();
        assert!(before_bytes > 20_000_000 && after_bytes < before_bytes / 2, "{before_bytes} to {after_bytes}");
        assert_eq!(sync_and_measure(&dir.path().join(DATABASE)).unwrap(), after_bytes);
        assert_whole(&dir).await;
    }

    #[tokio::test]
    async fn a_shrinking_that_stopped_at_any_step_leaves_a_whole_store() {
        for (database, leftover) in [(DATABASE, NEW), (OLD, NEW), (DATABASE, OLD)] {
            let dir = used(1).await;
            fs::rename(dir.path().join(DATABASE), dir.path().join(database)).unwrap();
            fs::create_dir(dir.path().join(leftover)).unwrap();
            fs::write(dir.path().join(leftover).join("db"), "a part").unwrap();
            assert_whole(&dir).await;
        }
    }

    #[tokio::test]
    async fn an_open_store_is_not_shrunk() {
        let dir = used(1).await;
        let _held = open(&dir).await;
        let shrunk = Store::shrink(&dir, OpenOptions::new().create(false).wait(Duration::ZERO)).await;
        assert!(matches!(shrunk, Err(StoreError::Busy { .. })), "{shrunk:?}");
    }
}
