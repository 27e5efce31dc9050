//! A scratch ext4 file system in a file. Only root can mount one.

use std::{fs, path::PathBuf, process::Command};

use tempfile::TempDir;

/// A mounted image. Dropping it unmounts it, which detaches its loop device too.
pub(super) struct Image(TempDir);

impl Image {
    pub(super) fn new(bytes: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("image");
        fs::File::create(&file).unwrap().set_len(bytes).unwrap();
        // Nothing is left to be written in the background, and no room is kept back for root.
        let options = ["-q", "-b", "4096", "-m", "0", "-E", "lazy_itable_init=0,lazy_journal_init=0"];
        run(Command::new("mkfs.ext4").args(options).arg(file));
        Self::mount(folder)
    }

    fn mount(folder: TempDir) -> Self {
        fs::create_dir(folder.path().join("root")).unwrap();
        // The journal is committed when a program asks, and not by a timer.
        run(Command::new("mount").args(["-o", "loop,commit=600", "image", "root"]).current_dir(&folder));
        Self(folder)
    }

    /// A path on the file system.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("root").join(name)
    }

    /// The disk as a power cut would leave it: with what has reached the device, and nothing that is only cached.
    pub(super) fn cut_power(self) -> Self {
        let folder = tempfile::tempdir().unwrap();
        run(Command::new("cp").arg("--sparse=always").arg(self.0.path().join("image")).arg(folder.path()));
        Self::mount(folder)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // Lazily, since a test that has failed may still have files open.
        let unmounted = Command::new("umount").arg("--lazy").arg(self.path("")).status();
        assert!(unmounted.is_ok_and(|status| status.success()) || std::thread::panicking());
    }
}

fn run(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed; it needs root and e2fsprogs");
}
