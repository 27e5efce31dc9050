//! The store's folder: making it, locking it, checking it, and syncing what sled writes in it.
//!
//! | File | Holds |
//! |---|---|
//! | `format` | The format version |
//! | `troupe-format.new` | Its draft, which is made first and marks a store that is still being made |
//! | `lock` | The lock, and the id of the process that has it |
//! | `witness` | The [last write](super::witness) that was acknowledged |
//! | `sled/` | The database |
//! | `sled.new/`, `sled.old/` | Its copy and its former self, while it is being [shrunk](super::shrink) |

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::{
    blocking, failure,
    layout::{self, Writes},
    shrink,
    undo::Undo,
    witness::Witness,
};
use crate::{FORMAT, OpenOptions, StoreError};

pub(super) const DATABASE: &str = "sled";
const RETRY: Duration = Duration::from_millis(10);
/// How long sled's own lock may outlast the database that held it.
const LINGER: Duration = Duration::from_secs(5);

const DRAFT: &str = "troupe-format.new";
/// Fixed when the database is made. `layout::PART_BYTES` depends on it.
pub(super) const SEGMENT_BYTES: usize = 8 << 20;

pub(super) struct Folder {
    pub(super) dir: PathBuf,
    pub(super) db: sled::Db,

    db_file: File,
    witness: Witness,
    /// Last, so that it is let go after the database.
    _lock: File,
}

impl Folder {
    pub(super) async fn open(dir: &Path, options: OpenOptions) -> Result<Self, StoreError> {
        let opened = async {
            let lock = lock(dir, options).await?;
            let dir = dir.canonicalize()?;
            blocking(move || Self::open_locked(dir, lock)).await
        };
        opened.await.map_err(|error| match error {
            StoreError::Failed(cause) => StoreError::Failed(format!("opening {}: {cause}", dir.display())),
            other => other,
        })
    }

    fn open_locked(dir: PathBuf, lock: File) -> Result<Self, StoreError> {
        let damaged = |cause: String| StoreError::Damaged { what: format!("the store at {}", dir.display()), cause };
        let witness = Witness::open(&dir)?;
        let (format, database) = (dir.join("format"), dir.join(DATABASE));
        let draft = dir.join(DRAFT);
        let new = draft.try_exists()? && !format.try_exists()? && witness.saw_nothing();
        if new {
            // Any database here is one whose making was cut short.
            fs::write(dir.join(".gitignore"), "*\n")?;
            if database.try_exists()? {
                fs::remove_dir_all(&database)?;
            }
        } else {
            match fs::read_to_string(&format).ok().and_then(|text| text.trim().parse().ok()) {
                Some(FORMAT) => {}
                Some(version) if version > FORMAT => return Err(StoreError::Newer(version)),
                _ => return Err(damaged("its `format` file does not hold a version".into())),
            }
        }
        shrink::settle(&dir)?;
        let db = open_whole(&database, &witness).map_err(|error| match error {
            StoreError::Damaged { cause, .. } => damaged(cause),
            other => other,
        })?;
        // What a killed process wrote but never synced is readable now, so it must be durable before anyone acts on it.
        db.flush().map_err(failure)?;
        let db_file = File::open(database.join("db"))?;
        db_file.sync_data()?;
        if new {
            sync_all(&[&database.join("conf"), &database, &dir])?;
            fs::write(&draft, format!("{FORMAT}\n"))?;
            sync_all(&[&draft])?;
            fs::rename(draft, format)?;
        } else if draft.try_exists()? {
            // Left by a process that lost the race to make the store.
            fs::remove_file(draft)?;
        }
        sync_all(&[&database, &dir, dir.parent().unwrap_or(&dir)])?;
        Ok(Self { dir, db, db_file, witness, _lock: lock })
    }

    /// Adds the folder and the remedy to a failure of the disk. Once a write has failed, sled fails reads with it too.
    pub(super) fn explain(&self, error: StoreError) -> StoreError {
        match error {
            StoreError::Failed(cause) => StoreError::Failed(format!(
                "using {}: {cause}; nothing acknowledged is lost, so fix that and open the store again",
                self.dir.display()
            )),
            other => other,
        }
    }

    /// The folder's path, its database, and the lock, which can then outlive the database.
    pub(super) fn into_parts(self) -> (PathBuf, sled::Db, File) {
        (self.dir, self.db, self._lock)
    }

    /// Makes `writes` atomically, and returns once they are on disk. `batches` counts those that took a batch.
    pub(super) fn commit(&self, mut writes: Writes, batches: &mut u64) -> io::Result<()> {
        // One key is atomic as it is, and a batch would cost sled a second wait for the disk.
        let lone = match &writes[..] {
            [(key, Some(value))] => self.db.insert(key, value).map(|_| key.clone())?,
            _ => {
                *batches += 1;
                layout::write_batches(&mut writes, *batches);
                self.db.apply_batch(layout::batch(writes)).map(|()| Default::default())?
            }
        };
        // On Linux sled's flush only starts the write. The sync is what survives a power cut.
        self.db.flush()?;
        self.db_file.sync_data()?;
        self.witness.note(*batches, &lone)
    }
}

async fn lock(dir: &Path, options: OpenOptions) -> Result<File, StoreError> {
    let path = dir.join("lock");
    let used = dir.is_file() || dir.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    // In this order, a store that another process is making is seen by its draft or by what the draft becomes.
    let made = || shrink::has_database(dir) && ["format", "witness"].iter().any(|name| dir.join(name).is_file());
    let ours = (dir.join(DRAFT).is_file() && options.create) || made();
    if !ours {
        if used && !dir.join(DRAFT).is_file() {
            return Err(StoreError::Foreign(dir.into()));
        } else if !options.create {
            return Err(StoreError::Missing(dir.into()));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        open_file(&dir.join(DRAFT))?;
        sync_all(&[dir])?;
    }
    let (mut lock, began) = (open_file(&path)?, Instant::now());
    loop {
        match lock.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) if began.elapsed() < options.wait => tokio::time::sleep(RETRY).await,
            Err(TryLockError::WouldBlock) => {
                let id = fs::read_to_string(&path)?.parse::<u32>();
                let holder = id.map_or("another process".into(), |id| format!("process {id}"));
                return Err(StoreError::Busy { dir: dir.into(), holder });
            }
        }
    }
    lock.set_len(0)?;
    write!(lock, "{}", std::process::id())?;
    Ok(lock)
}

/// Opens the database if it holds every commit that was acknowledged, and otherwise leaves it as it was.
fn open_whole(database: &Path, witness: &Witness) -> Result<sled::Db, StoreError> {
    // A new database has nothing to lose, and a disk too full for the copy must not keep its store shut.
    let undo = Undo::prepare(database).ok();
    let opened = open_database(database).map_err(failure).and_then(|db| witness.check(&db).map(|()| db));
    if let (Err(StoreError::Damaged { .. }), Some(undo)) = (&opened, undo) {
        undo.apply()?;
    }
    opened
}

pub(super) fn open_database(path: &Path) -> sled::Result<sled::Db> {
    let config =
        sled::Config::new().path(path).cache_capacity(64 << 20).segment_size(SEGMENT_BYTES).flush_every_ms(None);
    let began = Instant::now();
    loop {
        match config.open() {
            Err(sled::Error::Io(error)) if error.to_string().contains("acquire lock") && began.elapsed() < LINGER => {
                std::thread::sleep(RETRY);
            }
            opened => return opened,
        }
    }
}

pub(super) fn open_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

pub(super) fn sync_all(paths: &[&Path]) -> io::Result<()> {
    paths.iter().try_for_each(|path| File::open(path)?.sync_all())
}
