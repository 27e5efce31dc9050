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
    let repository = dir.ancestors().find(|folder| is_repository(folder));
    let counts = if needs_ripgrep(dir, repository.unwrap_or(dir)) {
        format!("rg --no-config --hidden --no-ignore-dot --iglob '!.git' --iglob '!.env*' -Ic '{PATTERN}' .")
    } else if repository.is_some() {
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

/// Whether git can't choose the files: it ignores `dir` itself, or repositories under `dir` have rules of their own.
fn needs_ripgrep(dir: &Path, top: &Path) -> bool {
    // The walker would read for ever from a `.gitignore` that is a FIFO. The file tools skip such folders too.
    let is_walkable = |folder: &Path| folder.join(".gitignore").metadata().map_or(true, |found| found.is_file());
    if !dir.ancestors().all(is_walkable) {
        return false;
    }
    let (mut walker, goal) = (WalkBuilder::new(top), dir.to_owned());
    walker.hidden(false).ignore(false).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir()) && entry.file_name() != ".git";
        is_folder && (goal.starts_with(entry.path()) || entry.path().starts_with(&goal)) && is_walkable(entry.path())
    });
    let mut from_dir = walker.build().flatten().skip_while(|folder| folder.path() != dir);
    from_dir.next().is_none() || from_dir.any(|folder| is_repository(folder.path()))
}
