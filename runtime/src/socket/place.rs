//! Where a store's socket is, and who can reach it.

use std::{
    fs::{self, DirBuilder, Permissions},
    io,
    os::unix::{
        fs::{DirBuilderExt, PermissionsExt, symlink},
        net::SocketAddr,
    },
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

/// The socket has a folder to itself, which is private before the socket exists, whatever the store's own mode.
const FOLDER: &str = "socket";
const NAME: &str = "holder";

/// Listens, in place of any socket that a killed holder left.
pub(super) fn bind(store: &Path) -> io::Result<UnixListener> {
    let folder = store.join(FOLDER);
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
    remove(store);
    let (address, _link) = address(store)?;
    UnixListener::bind(address)
}

pub(super) async fn connect(store: &Path) -> io::Result<UnixStream> {
    let (address, _link) = address(store)?;
    UnixStream::connect(address).await
}

pub(super) fn remove(store: &Path) {
    let _ = fs::remove_file(store.join(FOLDER).join(NAME));
}

/// An address holds about 100 bytes, so a longer path goes through a short link, which lasts as long as the guard.
fn address(store: &Path) -> io::Result<(PathBuf, Option<TempDir>)> {
    let folder = store.join(FOLDER);
    if SocketAddr::from_pathname(folder.join(NAME)).is_ok() {
        return Ok((folder.join(NAME), None));
    }
    // Not `TMPDIR`, which can be long itself.
    let short = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp")?;
    let link = short.path().join(FOLDER);
    symlink(folder, &link)?;
    Ok((link.join(NAME), Some(short)))
}
