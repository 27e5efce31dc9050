//! `search`.
//!
//! A parallel pass counts the matches in every file. A second pass reads rows from only the few files that the page
//! shows. So totals are exact, the order is fixed, and memory does not grow with the number of matches.

use std::{
    io,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch, sinks};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use troupe_actors::ToolError;

use super::{
    page::{Page, counted, shown},
    root::{Root, failed},
    walk::{Depth, walk},
};

/// Matching lines in one result.
const ROWS: usize = 200;
/// Bytes of a line that a row shows.
const SHOWN_BYTES: usize = 300;
/// Bytes in the longest line that can be searched. Each thread may hold one.
const LINE_BYTES: usize = 64 << 20;
/// Bytes in a pattern.
const PATTERN_BYTES: usize = 16 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    /// A regular expression
    pattern: String,
    /// A file or folder. Default: .
    path: Option<String>,
    offset: Option<usize>,
}

pub(super) fn search(root: &Root, arguments: Arguments) -> Result<String, ToolError> {
    let given = arguments.path.as_deref().unwrap_or(".");
    let start = root.resolve(given)?;
    let matcher = compile(&arguments.pattern)?;
    let mut page = Page::new(arguments.offset, ROWS);

    let (files, lines, binaries) = (Mutex::new(page.collector()), AtomicUsize::new(0), AtomicUsize::new(0));
    let unread = walk(root, &start, Depth::Tree, || {
        // A clone has scratch space of its own, which threads would otherwise contend for.
        let (mut searcher, matcher) = (searcher().line_number(false).build(), matcher.clone());
        let (files, lines, binaries) = (&files, &lines, &binaries);
        move |path: &Path, kind: std::fs::FileType| {
            let mut count = Count::default();
            if kind.is_file() {
                searcher.search_reader(&matcher, root.open_known_file(path)?, &mut count)?;
            }
            if count.binary {
                binaries.fetch_add(1, Relaxed);
            } else if count.lines > 0 {
                lines.fetch_add(count.lines, Relaxed);
                files.lock().push((path.to_owned(), count.lines));
            }
            Ok(())
        }
    });
    let unread = unread.map_err(failed(given))?;

    let (files, lines, binaries) = (files.into_inner(), lines.into_inner(), binaries.into_inner());
    let summary = format!("{} in {}", counted(lines, "matching line"), counted(files.total, "file"));
    let mut rows = Rows { searcher: searcher().build(), matcher, skip: page.skip, cut: false };
    let mut notes = Vec::new();
    for (path, count) in files.into_sorted() {
        if let Err(error) = rows.read(root, &path, count, &mut page) {
            notes.push(format!("{} changed during the search: {error}.", shown(&path)));
        }
    }
    notes.extend(rows.cut.then(|| "Long lines are cut at …. read_file shows them whole.".to_owned()));
    notes.extend((binaries > 0).then(|| format!("Not searched: {}.", counted(binaries, "binary file"))));
    notes.extend(unread);
    Ok(page.finish(lines, &summary, notes))
}

fn compile(pattern: &str) -> Result<RegexMatcher, ToolError> {
    if pattern.len() > PATTERN_BYTES {
        return Err(format!("the pattern is longer than {PATTERN_BYTES} bytes. Search for a part of it").into());
    }
    // `crlf` lets `$` match before "\r\n". It also sets the line terminator, so it has to come first.
    let built = RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(pattern);
    built.map_err(|error| {
        format!("bad pattern: {error}\nA pattern matches within one line. Put \\ before a literal ( [ {{ . * + ? or |")
            .into()
    })
}

fn searcher() -> SearcherBuilder {
    let mut builder = SearcherBuilder::new();
    builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LINE_BYTES));
    builder
}

/// What the first pass learns of a file.
#[derive(Default)]
struct Count {
    lines: usize,
    binary: bool,
}

impl Sink for Count {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.lines += 1;
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}

/// The second pass.
struct Rows {
    searcher: Searcher,
    matcher: RegexMatcher,
    /// Matches still to pass over before the page starts.
    skip: usize,
    /// Whether any row shows only a part of its line.
    cut: bool,
}

impl Rows {
    /// Adds to `page` whichever of a file's `count` matches belong on it.
    fn read(&mut self, root: &Root, path: &Path, mut count: usize, page: &mut Page) -> io::Result<()> {
        if page.is_full() || self.skip >= count {
            self.skip = self.skip.saturating_sub(count);
            return Ok(());
        }
        let name = shown(path);
        let sink = sinks::Bytes(|number, line| {
            if self.skip > 0 {
                self.skip -= 1;
            } else {
                let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
                let added = page.push(&format!("{name}:{number}:{}", excerpt(line, &self.matcher)));
                self.cut |= added && line.len() > SHOWN_BYTES;
            }
            count -= 1;
            Ok(count > 0 && !page.is_full())
        });
        self.searcher.search_reader(&self.matcher, root.open_known_file(path)?, sink)
    }
}

/// A short line whole, or the part of a long one around its first match.
fn excerpt(line: &[u8], matcher: &RegexMatcher) -> String {
    if line.len() <= SHOWN_BYTES {
        return line.to_str_lossy().into_owned();
    }
    let found = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let from = found.saturating_sub(SHOWN_BYTES / 3).min(line.len() - SHOWN_BYTES);
    let part = line[from..from + SHOWN_BYTES].to_str_lossy();
    let mark = |cut| if cut { "…" } else { "" };
    // A character that a cut has split reads as a replacement character.
    let part = part.trim_matches(char::REPLACEMENT_CHARACTER);
    format!("{}{part}{}", mark(from > 0), mark(from + SHOWN_BYTES < line.len()))
}
