//! `read_file`.

use std::{
    borrow::Cow,
    io::{self, BufRead, BufReader, Read},
};

use bstr::ByteSlice;
use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use troupe_actors::ToolError;
use troupe_rules::size;

use super::{
    page::{PAGE_BYTES, counted, with_notes},
    root::{Root, failed},
};

/// Bytes of a line that is asked for alone. It is past a page, so the runtime cuts it and keeps the rest.
const LINE_BYTES: usize = size::RESULT_BYTES / 4;
/// How far past the page lines are counted, so that the start of a huge file is quick to read.
const COUNTED_BYTES: u64 = 16 << 20;
/// As for git, a NUL byte this near the start makes a file binary.
const SNIFFED_BYTES: u64 = 8000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Number of lines
    limit: Option<usize>,
}

pub(super) fn read_file(root: &Root, arguments: Arguments) -> Result<String, ToolError> {
    let Arguments { path: given, offset, limit } = arguments;
    let (file, metadata) = root.open_file(&root.resolve(&given)?).map_err(failed(&given))?;
    // UTF-16 with a byte order mark is decoded, as it is for `search`.
    let mut file = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut start = Vec::new();
    file.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start).map_err(failed(&given))?;
    if start.contains(&0) {
        return Err(format!("{given:?} is a binary file of {} bytes, not text", metadata.len()).into());
    }
    // Models that must fill in every argument send 0 for "no limit".
    let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let file = BufReader::with_capacity(64 << 10, start.chain(file));
    page(file, offset.unwrap_or(1).max(1), limit).map_err(failed(&given))
}

/// At most `limit` lines from line `first`, with notes on what is left out.
fn page(mut file: impl BufRead, first: usize, limit: usize) -> io::Result<String> {
    let mut before = 0;
    while before + 1 < first && file.skip_until(b'\n')? > 0 {
        before += 1;
    }
    let room = if limit == 1 { LINE_BYTES } else { PAGE_BYTES };
    let Lines { text, shown, passed, cut, mid_line, lossy } = Lines::read(&mut file, limit, room)?;

    let mut rest = file.take(COUNTED_BYTES);
    let mut total = before + shown + usize::from(passed);
    if mid_line {
        rest.skip_until(b'\n')?;
    }
    while rest.skip_until(b'\n')? > 0 {
        total += 1;
    }
    let unfinished = rest.limit() == 0;

    let (last, of) = (before + shown, if unfinished { "at least " } else { "" });
    let mut notes = Vec::new();
    if total == 0 {
        notes.push("The file is empty.".to_owned());
    } else if shown == 0 {
        notes.push(format!("The file has {}. offset={first} is past the end.", counted(total, "line")));
    } else if last < total || unfinished {
        notes.push(format!("Lines {first}-{last} of {of}{total}. Go on with offset={}.", last + 1));
    }
    if cut {
        let way = if limit == 1 {
            "search shows any part of it".into()
        } else {
            format!("For more, use offset={first} and limit=1")
        };
        notes.push(format!("Line {first} is cut at {room} bytes. {way}."));
    }
    notes.extend(lossy.then(|| "The file is not UTF-8. Other bytes are shown as \u{fffd}.".to_owned()));
    Ok(with_notes(text, &notes))
}

/// Whole lines, or the start of a line that is too long by itself.
#[derive(Default)]
struct Lines {
    text: String,
    shown: usize,
    /// Whether a further line was begun, and did not fit.
    passed: bool,
    cut: bool,
    /// Whether reading stopped inside a line.
    mid_line: bool,
    lossy: bool,
}

impl Lines {
    fn read(file: &mut impl BufRead, limit: usize, room: usize) -> io::Result<Self> {
        let (mut lines, mut line) = (Self::default(), Vec::new());
        while lines.shown < limit {
            line.clear();
            // The spare bytes keep a character that the limit splits out of what is shown.
            if file.take(room as u64 + 4).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let text = line.to_str_lossy();
            let fits = lines.text.len() + text.len() <= room;
            if !fits && lines.shown > 0 {
                lines.passed = true;
            } else {
                let part = size::prefix(&text, room);
                lines.lossy |= matches!(text, Cow::Owned(_)) && part.contains(char::REPLACEMENT_CHARACTER);
                lines.text.push_str(part);
                lines.shown += 1;
                lines.cut = !fits;
            }
            if !fits {
                lines.mid_line = !line.ends_with(b"\n");
                break;
            }
        }
        Ok(lines)
    }
}
