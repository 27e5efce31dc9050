//! A view of the files in which all that a command may not write is read-only.
//!
//! Landlock does not rule a file's permissions, owner, times or attributes, and a read-only mount does. Making one takes
//! `CAP_SYS_ADMIN`. A user namespace would give that, but a process with threads can't enter one.

use std::{fs, io, path::PathBuf};

use bstr::ByteSlice;
use rustix::{
    io::Errno,
    mount::{MountFlags, MountPropagationFlags, mount_bind_recursive, mount_change, mount_remount},
    thread::UnshareFlags,
};

/// How the kernel spells these in its list of mounts. The backslash must come last.
const ESCAPES: [(&str, &str); 4] = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
/// The options that a remount would otherwise clear.
const KEPT: [(&str, MountFlags); 4] = [
    ("nosuid", MountFlags::NOSUID),
    ("nodev", MountFlags::NODEV),
    ("noexec", MountFlags::NOEXEC),
    ("nosymfollow", MountFlags::NOSYMFOLLOW),
];

/// Gives this thread mounts of its own, if it has the right to. No change to them reaches another thread or process.
pub(super) fn detach() -> bool {
    #[expect(deprecated, reason = "it is unsound only when it unshares file descriptors")]
    let own = rustix::thread::unshare(UnshareFlags::NEWNS);
    own.and_then(|()| mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)).is_ok()
}

/// Makes all but `written` read-only for this thread, if it can have mounts of its own, and says whether it could.
pub(super) fn freeze_all_but(written: &[PathBuf]) -> io::Result<bool> {
    if !detach() {
        return Ok(false);
    }
    // A device can be written on a read-only mount.
    let written = written.iter().filter_map(|path| path.canonicalize().ok());
    let written: Vec<_> = written.filter(|path| path.is_dir() || path.is_file()).collect();
    for path in &written {
        mount_bind_recursive(path, path)?;
    }
    for line in fs::read("/proc/thread-self/mounts")?.lines() {
        let [_, place, _, options, ..] = line.split_str(" ").collect::<Vec<_>>()[..] else { continue };
        let place = ESCAPES.iter().fold(place.to_vec(), |place, (spelt, meant)| place.replace(spelt, meant));
        let place = place.to_path().map_err(io::Error::other)?;
        if written.iter().any(|path| place.starts_with(path)) {
            continue;
        }
        let kept = KEPT.iter().filter(|(name, _)| options.split_str(",").any(|option| option == name.as_bytes()));
        let flags = kept.fold(MountFlags::BIND | MountFlags::RDONLY, |all, (_, one)| all | *one);
        match mount_remount(place, flags, "") {
            // No path leads to a mount that is covered by another, or that is in a closed folder.
            Ok(()) | Err(Errno::INVAL | Errno::NOENT | Errno::ACCESS) => {}
            Err(error) => return Err(io::Error::other(format!("{place:?}: {error}"))),
        }
    }
    Ok(true)
}
