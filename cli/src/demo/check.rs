//! The shell command that counts what the team counts, without Troupe.
//!
//! It must skip what the file tools skip: `.git`, `.env*`, links, binary files and, in a repository, what git ignores.
//! Counts are taken file by file, since only then does a late NUL byte take back a file's earlier matches.

use std::path::Path;

use ignore::WalkBuilder;
use os_display::Quotable;

use super::script::PATTERN;

/// The command for `dir`, an absolute path. It prints one number.
///
/// The file tools decode UTF-16, which grep takes for binary. Matches in such files are the one known difference.
pub(super) fn command(dir: &Path) -> String {
    let grep = format!("grep -IchE '{PATTERN}'");
    let counts = if holds_repositories(dir) {
        // Neither grep nor git can apply each repository's own ignore rules.
        format!("rg --no-config --hidden --no-ignore-dot --iglob '!.git' --iglob '!.env*' -Ic '{PATTERN}' .")
    } else if dir.ancestors().any(is_repository) {
        let files = format!("git grep --no-index --exclude-standard -lzE '{PATTERN}'");
        format!("{files} -- ':(icase,exclude).env*' ':(icase,exclude)*/.env*' | xargs -0r {grep} --")
    } else {
        format!("find . -iname '.env*' -prune -o -type f -exec {grep} {{}} +")
    };
    format!("(cd {} && {counts} | awk '{{n += $1}} END {{print n + 0}}')", dir.maybe_quote())
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// Whether a folder under `dir`, which git does not ignore, is a repository.
fn holds_repositories(dir: &Path) -> bool {
    // The walker would read for ever from a `.gitignore` that is a FIFO. The file tools skip such folders too.
    let is_walkable = |folder: &Path| folder.join(".gitignore").metadata().map_or(true, |found| found.is_file());
    let mut folders = WalkBuilder::new(dir);
    folders.hidden(false).ignore(false).filter_entry(move |entry| {
        entry.file_type().is_some_and(|kind| kind.is_dir()) && entry.file_name() != ".git" && is_walkable(entry.path())
    });
    dir.ancestors().all(is_walkable)
        && folders.build().flatten().any(|folder| folder.depth() > 0 && is_repository(folder.path()))
}
