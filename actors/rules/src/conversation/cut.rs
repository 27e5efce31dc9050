//! Cutting results and mail to fit a window, and reading the rest back.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use crate::{Event, Offset, TeamTool, Text, json::to_text, size::prefix};

/// The most that a cut's mark takes.
const MARK_BYTES: usize = 128;
/// However many results share a turn, each keeps this much.
const LEAST_BYTES: usize = 400;
/// However large the window, one result takes no more than this.
const MOST_BYTES: usize = 100_000;

/// The most bytes that one result or message may take of a window of this many tokens: about an eighth of it.
pub(crate) fn cut_bytes(window: Option<u64>) -> usize {
    window.map_or(usize::MAX, |tokens| usize::try_from(tokens / 2).unwrap_or(MOST_BYTES).clamp(LEAST_BYTES, MOST_BYTES))
}

/// The most bytes that all the results of one reply take together, and so all the mail of one turn.
pub(crate) fn shared_bytes(window: Option<u64>) -> usize {
    cut_bytes(window).saturating_mul(3)
}

/// The most that each of texts of these sizes may take, when they arrive in one turn.
pub(super) fn share(sizes: impl Iterator<Item = usize> + Clone, window: Option<u64>) -> usize {
    cut_bytes(window).min(level(sizes, shared_bytes(window))).max(LEAST_BYTES)
}

/// The highest cap on each size under which they add up to `room` at most.
pub(super) fn level(sizes: impl Iterator<Item = usize> + Clone, mut room: usize) -> usize {
    if sizes.clone().sum::<usize>() <= room {
        return usize::MAX;
    }
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();
    for (place, size) in sizes.iter().enumerate() {
        let even = room / (sizes.len() - place);
        if *size > even {
            return even;
        }
        room -= size;
    }
    usize::MAX
}

/// `text` in at most `room` bytes, with a mark that says how to read the rest if it is at `at`.
pub(super) fn text(text: &str, at: Option<Offset>, room: usize) -> Cow<'_, str> {
    if text.len() <= room {
        return text.into();
    }
    let kept = prefix(text, room.saturating_sub(MARK_BYTES));
    let rest =
        at.map(|at| format!(r#"; read on with read_output(id="{at}", offset={})"#, kept.len())).unwrap_or_default();
    format!("{kept}\n[cut at {} of {} bytes{rest}]", kept.len(), text.len()).into()
}

/// A tool's result in at most `room` bytes. Where it gathers reports, each gives up its share, so that none is lost.
pub(super) fn result(result: Text, tool: &str, at: Offset, room: usize) -> Text {
    if result.len() <= room {
        return result;
    }
    let (list, at) = match TeamTool::named(tool) {
        Some(TeamTool::Wait) => (Some("finished"), Some(at)),
        Some(TeamTool::Plan) => (Some("results"), None),
        _ => (None, Some(at)),
    };
    let shortened = list.and_then(|list| shorten_outputs(&result, list, at, room));
    shortened.filter(|shortened| shortened.len() <= room).unwrap_or_else(|| text(&result, at, room).into())
}

fn shorten_outputs(result: &str, list: &str, at: Option<Offset>, room: usize) -> Option<Text> {
    let mut value: Value = serde_json::from_str(result).ok()?;
    let reports = value.get_mut(list)?.as_array_mut()?;
    let outputs: Vec<_> = reports
        .iter_mut()
        .filter_map(|report| report.get_mut("output"))
        .map(|output| (to_text(output).len(), output))
        .collect();
    let frames = result.len().checked_sub(outputs.iter().map(|(size, _)| size).sum())? + MARK_BYTES;
    let each = level(outputs.iter().map(|(size, _)| *size), room.checked_sub(frames)?);
    for (_, output) in outputs.into_iter().filter(|(size, _)| *size > each) {
        let whole = output.as_str().map_or_else(|| output.to_string(), str::to_owned);
        // Escapes make text longer in JSON, so what is kept is measured as JSON.
        let mut kept = prefix(&whole, each);
        while !kept.is_empty() && to_text(&kept).len() + " [cut]".len() > each {
            kept = prefix(kept, kept.len() * 7 / 8);
        }
        *output = format!("{kept} [cut]").into();
    }
    if let Some(at) = at {
        value["cut"] = format!(r#"read it whole with read_output(id="{at}")"#).into();
    }
    Some(to_text(&value))
}

/// A call of the `read_output` tool.
#[derive(Deserialize)]
pub struct ReadOutput {
    id: Value,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl ReadOutput {
    /// Where the record is that it asks for.
    pub fn at(&self) -> Option<Offset> {
        self.id.as_u64().or_else(|| self.id.as_str()?.parse().ok()).map(Offset)
    }

    /// Its result. `found` is that record's event, if it is in the caller's own log.
    pub fn answer(&self, found: Option<Event>, window: Option<u64>) -> Result<String, String> {
        let Some(Event::ToolEnded { result: whole, .. } | Event::MailQueued { text: whole, .. }) = found else {
            return Err("no output has that id; use the id in the mark where the text was cut".into());
        };
        let from = whole.floor_char_boundary(self.offset.unwrap_or(0));
        let most = cut_bytes(window).min(MOST_BYTES) - MARK_BYTES;
        let piece = prefix(&whole[from..], self.limit.unwrap_or(most).clamp(4, most));
        let end = from + piece.len();
        Ok(if end < whole.len() {
            format!("{piece}\n[bytes {from} to {end} of {}; read on with offset={end}]", whole.len())
        } else {
            format!("{piece}\n[bytes {from} to {end}, the end]")
        })
    }
}
