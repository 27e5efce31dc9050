//! Putting a database back as it was, when opening it shows that it is damaged.
//!
//! sled takes damage for a torn write, and overwrites all that follows it while it opens. That would turn one bad byte,
//! which could be mended, into the loss of every later commit. So what its recovery may overwrite is copied first: the
//! segments written since its last snapshot, which it has to read in any case, and that snapshot.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::folder::SEGMENT_BYTES;

/// A segment begins with a checksum of its next 16 bytes, of which the first 8 are its place in the log.
const HEADER_BYTES: usize = 20;
const SNAPSHOT_PREFIX: &str = "snap.";

pub(super) struct Undo {
    database: PathBuf,
    len: u64,
    snapshots: Vec<(PathBuf, Vec<u8>)>,
    /// Where each piece of `copy` came from, and its length.
    pieces: Vec<(u64, u64)>,
    copy: File,
}

impl Undo {
    pub(super) fn prepare(database: &Path) -> io::Result<Self> {
        let (mut snapshots, mut settled) = (Vec::new(), 0);
        for (path, place) in snapshots_in(database)? {
            settled = settled.max(place);
            snapshots.push((path.clone(), fs::read(path)?));
        }
        let (mut db, mut copy) = (File::open(database.join("db"))?, tempfile::tempfile_in(database.join(".."))?);
        let (len, mut pieces) = (db.metadata()?.len(), Vec::new());
        for start in (0..len).step_by(SEGMENT_BYTES) {
            let mut header = [0; HEADER_BYTES];
            let old = db.read_exact_at(&mut header, start).is_ok()
                && place_in(&header).is_some_and(|place| place + SEGMENT_BYTES as u64 <= settled);
            db.seek(SeekFrom::Start(start))?;
            let most = if old { HEADER_BYTES } else { SEGMENT_BYTES };
            pieces.push((start, io::copy(&mut (&db).take(most as u64), &mut copy)?));
        }
        Ok(Self { database: database.into(), len, snapshots, pieces, copy })
    }

    /// The database must be closed.
    pub(super) fn apply(mut self) -> io::Result<()> {
        let mut db = File::options().write(true).open(self.database.join("db"))?;
        self.copy.rewind()?;
        for (start, bytes) in self.pieces {
            db.seek(SeekFrom::Start(start))?;
            io::copy(&mut (&self.copy).take(bytes), &mut db)?;
        }
        db.set_len(self.len)?;
        db.sync_all()?;
        snapshots_in(&self.database)?.into_iter().try_for_each(|(path, _)| fs::remove_file(path))?;
        self.snapshots.into_iter().try_for_each(|(path, bytes)| fs::write(path, bytes))
    }
}

/// Each snapshot, with the place in the log that it covers.
fn snapshots_in(database: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let paths = fs::read_dir(database)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let place = |path: &Path| u64::from_str_radix(path.file_name()?.to_str()?.strip_prefix(SNAPSHOT_PREFIX)?, 16).ok();
    Ok(paths.into_iter().filter_map(|path| place(&path).map(|place| (path, place))).collect())
}

fn place_in(header: &[u8; HEADER_BYTES]) -> Option<u64> {
    let (sum, rest) = header.split_first_chunk()?;
    let place = u64::from_le_bytes(*rest.first_chunk()?) ^ i64::MAX as u64;
    (!u32::from_le_bytes(*sum) == crc32fast::hash(rest)).then_some(place)
}
