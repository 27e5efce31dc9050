//! `write_file` and `edit_file`.

use std::{
    hash::{BuildHasher, RandomState},
    io::{self, Read, Write},
    os::unix::fs::fchown,
    path::Path,
};

use bstr::ByteSlice;
use cap_std::fs::{Metadata, MetadataExt, Permissions, PermissionsExt};
use cap_tempfile::TempFile;
use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::Deserialize;
use troupe_actors::ToolError;

use super::{
    page::{counted, shown},
    root::{Root, failed},
};

/// Bytes in the largest file that can be edited.
const EDITED_BYTES: u64 = 64 << 20;
/// How much of a file that is being replaced is read, to learn its line ends.
const SAMPLE_BYTES: u64 = 64 << 10;

/// Orders the changes to each file, so that two members who edit one file at once both keep their edits.
#[derive(Debug, Default)]
pub(super) struct Locks {
    stripes: [Mutex<()>; 32],
    hasher: RandomState,
}

impl Locks {
    fn lock(&self, path: &Path) -> MutexGuard<'_, ()> {
        self.stripes[self.hasher.hash_one(path) as usize % self.stripes.len()].lock()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WriteArguments {
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EditArguments {
    path: String,
    old: String,
    new: String,
}

pub(super) fn write_file(root: &Root, arguments: WriteArguments) -> Result<String, ToolError> {
    let WriteArguments { path: given, content } = arguments;
    let path = root.resolve_to_write(&given)?;
    if given.ends_with('/') {
        return Err(format!("{given:?} names a folder. Name a file, and its folders are made").into());
    }
    let _lock = root.workspace.locks.lock(&path);
    let (mut sample, mut content) = (Vec::new(), content.into_bytes());
    let before = match root.open_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        opened => {
            let (file, metadata) = opened.map_err(failed(&given))?;
            file.take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(failed(&given))?;
            Some(metadata)
        }
    };
    let line_ends = sample.find_iter("\n").count();
    if line_ends > 0 && sample.find_iter("\r\n").count() == line_ends {
        content = with_crlf(&content);
    }
    replace(root, &path, &content, before.as_ref()).map_err(failed(&given))?;
    let verb = if before.is_some() { "Replaced" } else { "Created" };
    Ok(format!("{verb} {} ({}).", shown(&path), counted(content.len(), "byte")))
}

pub(super) fn edit_file(root: &Root, arguments: EditArguments) -> Result<String, ToolError> {
    let EditArguments { path: given, old, new } = arguments;
    let path = root.resolve_to_write(&given)?;
    let _lock = root.workspace.locks.lock(&path);
    let (file, metadata) = root.open_file(&path).map_err(failed(&given))?;
    if metadata.len() > EDITED_BYTES {
        return Err(format!("{given:?} is too large to edit: the limit is {} MiB", EDITED_BYTES >> 20).into());
    }
    let mut content = Vec::new();
    { file }.read_to_end(&mut content).map_err(failed(&given))?;
    if content.contains(&0) {
        return Err(format!("{given:?} is binary or UTF-16, and can't be edited").into());
    }
    let line = edit(&mut content, &old, &new).map_err(|why| format!("{given:?} is unchanged: {why}"))?;
    replace(root, &path, &content, Some(&metadata)).map_err(failed(&given))?;
    Ok(format!("Edited {} at line {line}.", shown(&path)))
}

/// Replaces the only `old` in `content`, and gives its line. Every other byte stays as it is, in any encoding.
///
/// Models write "\n" whatever the file has, so both kinds of line end match, and `new` takes the kind of its line.
fn edit(content: &mut Vec<u8>, old: &str, new: &str) -> Result<usize, String> {
    if old.is_empty() {
        return Err("old is empty. Give the text to replace".into());
    }
    let (plain, old) = (content.replace("\r\n", "\n"), old.replace("\r\n", "\n"));
    let line_of = |at: usize| plain[..at].find_iter("\n").count() + 1;
    let at = plain.find(&old).ok_or("old does not occur in it. Read the file, and copy the text with its spaces")?;
    if let Some(gap) = plain[at + 1..].find(&old) {
        let (first, second) = (line_of(at), line_of(at + 1 + gap));
        return Err(format!("old occurs more than once, at lines {first} and {second}. Add text from around it"));
    }

    // Each "\r\n" before a place in `plain` moves that place on by one byte in `content`.
    let place =
        |at: usize| at + content.find_iter("\r\n").enumerate().take_while(|(nth, crlf)| crlf - nth < at).count();
    let (start, end) = (place(at), place(at + old.len()));
    let line_end = content[start..].find_byte(b'\n').map(|gap| start + gap).or_else(|| content.rfind_byte(b'\n'));
    let new = match line_end {
        Some(line_end) if content[..line_end].ends_with(b"\r") => with_crlf(new.as_bytes()),
        Some(_) => new.replace("\r\n", "\n").into_bytes(),
        None => new.into(),
    };
    content.splice(start..end, new);
    Ok(line_of(at))
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    text.replace("\r\n", "\n").replace("\n", "\r\n")
}

/// Puts `content` at `path` so that a reader, or a crash, finds all of the old file or all of the new one.
fn replace(root: &Root, path: &Path, content: &[u8], before: Option<&Metadata>) -> io::Result<()> {
    // A rename needs no permission on the file, so it would pass over the owner's wish.
    if before.is_some_and(|before| before.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let missing = folder.ancestors().take_while(|folder| !root.dir.exists(folder)).count();
    root.dir.create_dir_all(&folder)?;
    let dir = root.dir.open_dir(&folder)?;

    let mut file = TempFile::new(&dir)?;
    if let Some(before) = before {
        // Only a privileged process can give a file away. Any other becomes the owner, as an editor would.
        _ = fchown(file.as_file(), Some(before.uid()), Some(before.gid()));
        file.as_file().set_permissions(Permissions::from_mode(before.mode() & 0o777))?;
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    root.stop.check()?;
    file.replace(path.file_name().unwrap_or_default())?;
    // A new name is durable once the folder that holds it is synced, and that goes for new folders too.
    folder.ancestors().take(missing + 1).try_for_each(|folder| root.dir.open(folder)?.sync_all())
}
