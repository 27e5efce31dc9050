//! Bounded results: a page of rows, and notes on what it leaves out.

use std::{collections::BinaryHeap, path::Path};

/// Bytes of rows or text in one result, before its notes.
pub(super) const PAGE_BYTES: usize = 24_000;

/// A page of sorted rows.
pub(super) struct Page {
    /// How many rows come before it.
    pub(super) skip: usize,
    room: usize,
    rows: usize,
    text: String,
}

impl Page {
    /// A page of at most `room` rows that starts at row `offset`, counted from 1.
    pub(super) fn new(offset: Option<usize>, room: usize) -> Self {
        Self { skip: offset.unwrap_or(1).saturating_sub(1), room, rows: 0, text: String::new() }
    }

    /// Adds a row, or says that the page is full. The first row always fits, so that paging makes progress.
    pub(super) fn push(&mut self, row: &str) -> bool {
        if self.rows > 0 && self.text.len() + row.len() >= PAGE_BYTES {
            self.room = self.rows;
        }
        if self.is_full() {
            return false;
        }
        self.text.extend([row, "\n"]);
        self.rows += 1;
        true
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows == self.room
    }

    /// A collector that keeps enough to fill this page, if each item gives at least one row.
    pub(super) fn collector<T: Ord>(&self) -> Least<T> {
        Least::new(self.skip.saturating_add(self.room))
    }

    /// The result. Unless the page holds all `total` rows, it gives `summary` and the way to the rest.
    pub(super) fn finish(self, total: usize, summary: &str, mut notes: Vec<String>) -> String {
        let (first, last) = (self.skip.saturating_add(1), self.skip.saturating_add(self.rows));
        let position = match self.rows {
            _ if total == 0 => Some(format!("{summary}.")),
            0 => Some(format!("{summary}. offset={first} is past the end.")),
            rows if rows >= total => None,
            _ if last >= total => Some(format!("{summary}. Shown: {first}-{last}.")),
            _ => Some(format!("{summary}. Shown: {first}-{last}. Narrow the call, or go on with offset={}.", last + 1)),
        };
        notes.splice(..0, position);
        with_notes(self.text, &notes)
    }
}

/// The least few of many items, whatever order they come in, and a count of them all.
pub(super) struct Least<T> {
    kept: BinaryHeap<T>,
    room: usize,
    pub(super) total: usize,
}

impl<T: Ord> Least<T> {
    pub(super) fn new(room: usize) -> Self {
        Self { kept: BinaryHeap::new(), room, total: 0 }
    }

    pub(super) fn push(&mut self, item: T) {
        self.total += 1;
        if self.kept.len() < self.room {
            self.kept.push(item);
        } else if let Some(mut greatest) = self.kept.peek_mut().filter(|greatest| item < **greatest) {
            *greatest = item;
        }
    }

    pub(super) fn into_sorted(self) -> Vec<T> {
        self.kept.into_sorted_vec()
    }
}

/// Puts `notes` after `text` and a blank line, each in square brackets on a line of its own.
pub(super) fn with_notes(mut text: String, notes: &[String]) -> String {
    if !notes.is_empty() && !text.is_empty() {
        text.push_str(if text.ends_with('\n') { "\n" } else { "\n\n" });
    }
    text.extend(notes.iter().flat_map(|note| ["[", note, "]\n"]));
    text
}

/// A path as part of one row. Control characters are escaped, so that a file's name can't pose as another row.
pub(super) fn shown(path: &Path) -> String {
    let mut text = String::new();
    for character in path.to_string_lossy().chars() {
        if character.is_control() { text.extend(character.escape_default()) } else { text.push(character) }
    }
    text
}

/// A number with its noun, as in "1 file" and "2 files".
pub(super) fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
