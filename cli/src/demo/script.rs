//! The script: a member's next reply, worked out from its messages and nothing else.
//!
//! A member is given paths. It lists a lone folder, shares the subfolders among helpers, searches whatever no helper
//! has counted, and reports a count for each of its paths. So every file is counted once, by one member.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt::Write,
};

use serde::{Deserialize, Serialize};
use troupe::{JsonSchema, Message, Reply, Value, json, schemars};

use super::reading::{self, Count, is_folder};

/// What the team looks for. It means the same to `search`, `grep -E` and ripgrep.
pub(super) const PATTERN: &str = "TODO|FIXME";
/// The lead's one path.
pub(super) const ROOT: &str = "./";
/// The agent that helps.
pub(super) const SURVEYOR: &str = "surveyor";
/// Helpers that one member starts.
const HELPERS: usize = 3;
/// Each loose file takes a call, so a folder with more than this is searched whole.
const LOOSE_FILES: usize = 64;
/// Rows in the answer's table.
const ROWS: usize = 8;

/// A surveyor's report.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Survey {
    /// A count for each path in its task.
    counts: BTreeMap<String, Count>,
}

/// The pattern, for a sentence.
pub(super) fn words() -> String {
    PATTERN.replace('|', " or ")
}

/// The task of counting in `paths`.
pub(super) fn task(paths: &[&str]) -> String {
    format!("Count the lines that match {PATTERN} in these paths.\n{}\nReport a count for each.", paths.join("\n"))
}

/// The lead's next reply. Whatever it is told after an answer, it counts the whole folder afresh.
pub(super) fn lead_reply(messages: &[Message]) -> Reply {
    let is_answer = |message: &Message| matches!(message, Message::Assistant(reply) if reply.calls.is_empty());
    next(Notes::read(vec![ROOT], messages.rsplit(is_answer).next().unwrap_or_default()))
}

/// A surveyor's next reply.
pub(super) fn reply(messages: &[Message]) -> Reply {
    next(Notes::read(paths_in(messages.first().map_or("", Message::text)), messages))
}

fn next(notes: Notes<'_>) -> Reply {
    let parts = match (notes.lone_folder(), notes.listing) {
        (Some(folder), None) => return Reply::call("list_files", json!({ "path": folder })),
        (Some(folder), Some(listing)) => notes.parts_of(listing).unwrap_or_else(|| vec![folder]),
        (None, _) => notes.paths.clone(),
    };
    let folders: Vec<&str> =
        parts.iter().copied().filter(|part| is_folder(part) && notes.lone_folder() != Some(part)).collect();
    if !notes.asked_for_help && !folders.is_empty() {
        return delegate(&folders);
    }

    let uncounted = parts.iter().filter(|part| !notes.counts.contains_key(**part) && !notes.lent.contains(**part));
    let mut reply = uncounted
        .fold(Reply::default(), |reply, path| reply.and_call("search", json!({ "pattern": PATTERN, "path": path })));
    if !notes.lent.is_empty() {
        reply = reply.and_call("wait", json!({ "members": notes.helpers }));
    }
    if reply.calls.is_empty() { conclude(notes) } else { reply }
}

fn delegate(folders: &[&str]) -> Reply {
    let (mut reply, helpers) = (Reply::default(), HELPERS.min(folders.len()));
    for helper in 0..helpers {
        let share = &folders[folders.len() * helper / helpers..folders.len() * (helper + 1) / helpers];
        let more = if share.len() > 1 { format!(" +{}", share.len() - 1) } else { String::new() };
        let label = format!("{:.48}{more}", share[0]);
        reply = reply.and_call("start", json!({ "agent": SURVEYOR, "task": task(share), "label": label }));
    }
    reply
}

fn conclude(notes: Notes<'_>) -> Reply {
    let total: Count = notes.counts.values().copied().sum();
    let counts = match notes.lone_folder() {
        Some(ROOT) => return Reply::say(answer(total, &notes.counts)),
        Some(folder) => BTreeMap::from([(folder.to_owned(), total)]),
        None => notes.counts,
    };
    Reply::call("finish", json!(Survey { counts }))
}

fn answer(total: Count, counts: &BTreeMap<String, Count>) -> String {
    let verb = if total.lines == 1 { "line says" } else { "lines say" };
    let mut text = format!("{} {verb} {}.", total.lines, words());
    if total.partial {
        text.push_str(" Some paths could not be read, and are left out.");
    }
    let mut rows: Vec<(u64, &str)> = counts.iter().map(|(path, count)| (count.lines, path.as_str())).collect();
    rows.retain(|(lines, path)| *lines > 0 && *path != ROOT);
    rows.sort_by_key(|(lines, _)| std::cmp::Reverse(*lines));
    let others = format!("in {} other places", rows.len().saturating_sub(ROWS - 1));
    if rows.len() > ROWS {
        let lines = rows.drain(ROWS - 1..).map(|(lines, _)| lines).sum();
        rows.push((lines, &others));
    }
    let width = total.lines.to_string().len() + 2;
    for (lines, path) in rows {
        let _ = write!(text, "\n{lines:width$}  {path}");
    }
    text
}

/// What a conversation has established so far.
#[derive(Default)]
struct Notes<'a> {
    /// The paths in the member's task.
    paths: Vec<&'a str>,
    listing: Option<&'a str>,
    asked_for_help: bool,
    helpers: Vec<Value>,
    /// The paths that helpers are still working on.
    lent: HashSet<String>,
    counts: BTreeMap<String, Count>,
}

impl<'a> Notes<'a> {
    fn read(paths: Vec<&'a str>, messages: &'a [Message]) -> Self {
        let mut notes = Self { paths, ..Self::default() };
        let mut calls = HashMap::new();
        for message in messages {
            match message {
                Message::Assistant(reply) => calls.extend(reply.calls.iter().map(|call| (call.id, call))),
                Message::Tool { call, result } => {
                    if let Some(call) = calls.remove(call) {
                        notes.take(&call.tool, &parsed(&call.arguments), result);
                    }
                }
                // A report that came as mail is also in the result of the wait that follows.
                Message::User(_) => {}
            }
        }
        notes
    }

    fn take(&mut self, tool: &str, arguments: &Value, result: &'a str) {
        let argument = |name: &str| arguments[name].as_str().unwrap_or_default();
        match tool {
            "list_files" => self.listing = Some(result),
            "search" => _ = self.counts.insert(argument("path").into(), reading::count(argument("path"), result)),
            "start" => {
                self.asked_for_help = true;
                // A start that a limit refuses names no member, and its paths stay here.
                if let Some(helper) = parsed(result).pointer("/member/name") {
                    self.helpers.push(helper.clone());
                    self.lent.extend(paths_in(argument("task")).into_iter().map(Into::into));
                }
            }
            "wait" => {
                let waited = parsed(result);
                let reports = waited["finished"].as_array().into_iter().flatten();
                let surveys = reports.filter_map(|report| Survey::deserialize(&report["output"]).ok());
                self.counts.extend(surveys.flat_map(|survey| survey.counts));
                // Once all have ended, what a helper did not count is this member's again.
                if waited["pending"].as_array().is_none_or(Vec::is_empty) {
                    self.lent.clear();
                }
            }
            _ => {}
        }
    }

    fn lone_folder(&self) -> Option<&'a str> {
        if let [folder] = self.paths[..] { Some(folder) } else { None }
    }

    /// The entries of the lone folder, unless one search of all of it serves better.
    fn parts_of(&self, listing: &'a str) -> Option<Vec<&'a str>> {
        let entries = reading::entries(listing)?;
        let files = entries.iter().filter(|entry| !is_folder(entry)).count();
        let has_help = files < entries.len() && (!self.asked_for_help || !self.helpers.is_empty());
        // The lead counts by entry even on its own, for its table.
        (!entries.is_empty() && files <= LOOSE_FILES && (has_help || self.paths == [ROOT])).then_some(entries)
    }
}

/// The paths in a [`task`].
fn paths_in(task: &str) -> Vec<&str> {
    task.split('\n').filter(|line| is_folder(line)).collect()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}
