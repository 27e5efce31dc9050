//! How a run stands, what stopped it, and how to go on.

use troupe::{RunStatus, TeamView, Usage};

use super::text;
use crate::args::Globals;

/// One line for the whole team.
pub(crate) fn summary(view: &TeamView) -> String {
    let (team, members) = (text::line(&view.team), text::counted(view.members.len() as u64, "member"));
    let closed = if view.closed { ", closed" } else { "" };
    let earlier =
        if view.run_usage == view.usage { String::new() } else { format!(" (this run: {})", spending(view.run_usage)) };
    let queued = match view.queued {
        0 => String::new(),
        prompts => format!(", {} queued", text::counted(prompts.into(), "prompt")),
    };
    format!("{team}: {}{closed}{queued}, {members}, {}{earlier}", view.status, spending(view.usage))
}

pub(crate) fn spending(usage: Usage) -> String {
    let (turns, tokens) = (text::counted(usage.turns, "turn"), text::tokens(usage));
    match text::cost(usage).as_str() {
        "" => format!("{turns}, {tokens} tokens"),
        cost => format!("{turns}, {tokens} tokens, {cost}"),
    }
}

/// The error that stopped the run, and each approval that it waits for, with its exact arguments.
pub(crate) fn obstacles(view: &TeamView) -> Vec<String> {
    let error = view.error.iter().map(|error| format!("error: {}", text::block(&error.message)));
    let pending = view.pending.iter().map(|it| {
        let doubt =
            if it.after_interruption { " (its last call was interrupted, and may have had its effect)" } else { "" };
        text::line(&format!("approval {}: {} calls {} {}{doubt}", it.id, it.member, it.tool, it.arguments))
    });
    error.chain(pending).collect()
}

/// The commands that take an unfinished run further.
pub(crate) fn ways_on(globals: &Globals, view: &TeamView) -> Vec<String> {
    ways_by(globals, view, &globals.command_line(&["resume", &view.team]))
}

/// The same, for a team that a program made, and that has no team file.
pub(crate) fn ways_on_with_no_file(globals: &Globals, view: &TeamView) -> Vec<String> {
    let resume = globals.command_line(&["resume", &view.team, "--file", "FILE"]);
    ways_by(globals, view, &format!("its own program, or {resume}"))
}

fn ways_by(globals: &Globals, view: &TeamView, resume: &str) -> Vec<String> {
    let lines = match view.status {
        RunStatus::Completed | RunStatus::Cancelled => Vec::new(),
        RunStatus::Running => vec![format!("If its process has stopped, go on with: {resume}")],
        RunStatus::Failed if view.error.as_ref().is_some_and(|error| &*error.code == "forked") => {
            vec![format!("Go on with: {resume}")]
        }
        RunStatus::Failed => vec![format!("Once that is fixed, go on with: {resume}")],
        RunStatus::BudgetExhausted => match view.error.as_ref().and_then(|error| raising_flag(&error.message)) {
            Some(flag) => vec![format!("Go on under a larger total with: {resume} {flag}")],
            None => vec![format!("Raise the lead's `budget` in the team file, and go on with: {resume}")],
        },
        RunStatus::Parked => {
            let id = if let [only] = &view.pending[..] { &only.id } else { "ID" };
            let [approve, deny] = ["approve", "deny"].map(|verb| globals.command_line(&[verb, &view.team, id]));
            vec![
                format!("Decide with: {approve}"),
                format!("         or: {deny}"),
                format!("Then go on with: {resume}"),
            ]
        }
    };
    lines.iter().map(|line| text::line(line)).collect()
}

/// The flag for the part that is spent, which only the failure's message names. The lead's own budget has no flag.
fn raising_flag(failure: &str) -> Option<&'static str> {
    let spent = failure.strip_prefix("the run's budget ")?.split(';').next()?;
    let flags = [("$", "--usd DOLLARS"), ("token", "--tokens N"), ("turn", "--turns N"), ("time", "--time TIME")];
    flags.into_iter().find(|(unit, _)| spent.contains(unit)).map(|(_, flag)| flag)
}
