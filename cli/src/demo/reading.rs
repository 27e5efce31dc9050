//! What the scripted model makes of the file tools' results.

use serde::{Deserialize, Serialize};
use troupe::{JsonSchema, schemars};

/// What a survey found in one file or folder.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct Count {
    /// Matching lines.
    pub(super) lines: u64,
    /// Whether something there could not be read.
    pub(super) partial: bool,
}

impl std::iter::Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self { lines: a.lines + b.lines, partial: a.partial || b.partial })
    }
}

/// Whether a path, spelt as listings spell it, is a folder.
pub(super) fn is_folder(path: &str) -> bool {
    path.ends_with('/')
}

/// The entries in a `list_files` result, if it holds them all and each can be named in a further call.
pub(super) fn entries(result: &str) -> Option<Vec<&str>> {
    let (rows, notes) = rows_and_notes(result)?;
    // Listings escape control characters and replace bad bytes, tasks escape tags, and a colon ends a match's path.
    let is_plain = |path: &&str| !path.contains(['\\', char::REPLACEMENT_CHARACTER, '<', ':']);
    (notes.is_empty() && rows.iter().all(is_plain)).then_some(rows)
}

/// What the result of searching `path` counts.
pub(super) fn count(path: &str, result: &str) -> Count {
    // What a listing shows as a file may be a FIFO, or a link that leads out or nowhere. Those hold no lines.
    let Some((rows, notes)) = rows_and_notes(result) else { return Count { lines: 0, partial: is_folder(path) } };
    // A link's matches come under its target's name, and are counted there.
    let is_own = |row: &&str| row.strip_prefix(path).is_some_and(|rest| rest.starts_with(':'));
    if !is_folder(path) && !rows.iter().all(is_own) {
        return Count::default();
    }
    let total = notes.first().and_then(|note| note.strip_prefix('[')?.split_once(" matching line")?.0.parse().ok());
    let partial = notes.iter().any(|note| note.contains(" could not be read: "));
    Count { lines: total.unwrap_or(rows.len() as u64), partial }
}

/// Parts a page. An error is no page, and is the one result that does not end with a line end.
fn rows_and_notes(result: &str) -> Option<(Vec<&str>, Vec<&str>)> {
    let page = result.strip_suffix('\n')?;
    let is_empty = matches!(page.split('\n').next(), Some("[0 paths.]" | "[0 matching lines in 0 files.]"));
    let (rows, notes) = if is_empty { ("", page) } else { page.split_once("\n\n").unwrap_or((page, "")) };
    Some((rows.split_terminator('\n').collect(), notes.split_terminator('\n').collect()))
}
