//! Asking the person at the terminal about calls that wait for approval.

use std::{
    io::{self, IsTerminal},
    os::fd::AsFd,
};

use rustix::{
    process::getpgrp,
    termios::{QueueSelector, tcflush, tcgetpgrp},
};
use tokio::net::unix::pipe::Receiver;
use troupe::{Approval, Team};

use super::{PAUSE, PAUSE_PER_LOOK, write};
use crate::render::text;

/// The longest line that a terminal delivers.
const LINE_BYTES: usize = 4096;

#[derive(Debug, PartialEq)]
enum Decision {
    Approve,
    Deny(Option<String>),
    Later,
}

/// Whether somebody is there. A job in the background would be stopped if it read the terminal.
pub(super) fn can_ask() -> bool {
    io::stderr().is_terminal() && tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

/// Asks until the call is decided, here or elsewhere. Says whether to ask about others.
pub(super) async fn ask(team: &Team, approval: &Approval) -> bool {
    // What was typed before the question, perhaps for another, is no answer to it.
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    write(describe(approval)).await;
    let decision = tokio::select! {
        decision = decision(approval) => decision,
        () = settled(team, approval) => {
            write("\nIt was decided or cancelled elsewhere.\n\n".into()).await;
            return true;
        }
    };
    let (decided, done) = match decision {
        Decision::Approve => (team.approve(&approval.id).await, "Approved."),
        Decision::Deny(reason) => (team.deny(&approval.id, reason.as_deref()).await, "Denied."),
        Decision::Later => return false,
    };
    let outcome = match &decided {
        Ok(Ok(())) => done.into(),
        Ok(Err(refusal)) => refusal.message.clone(),
        Err(error) => error.to_string(),
    };
    write(text::line(&outcome) + "\n\n").await;
    decided.is_ok()
}

fn describe(approval: &Approval) -> String {
    let Approval { id, path, tool, arguments, choice, after_interruption, .. } = approval;
    let mut lines = vec![format!("Approval {id}: {} calls {tool} with", path.join(" > "))];
    // JSON escapes the line breaks in its strings, so these are only its layout.
    lines.extend(format!("{arguments:#}").lines().map(|line| format!("  {line}")));
    if let Some(choice) = choice {
        let tools = choice.tools.as_ref().map(|tools| tools.join(", "));
        let parts = [
            ("instructions", choice.instructions.as_deref()),
            ("tools", tools.as_deref()),
            ("model", choice.model.as_deref()),
        ];
        lines.extend(parts.iter().filter_map(|(part, it)| Some(format!("Its starter chose its {part}: {:?}", (*it)?))));
    }
    if *after_interruption {
        lines.push("Its last call of this tool was interrupted, and may have had its effect.".into());
    }
    lines.iter().map(|line| text::line(line) + "\n").collect()
}

async fn decision(approval: &Approval) -> Decision {
    loop {
        write(text::line(&format!("Run {}? y(es), n(o) [reason], or l(ater): ", approval.tool))).await;
        let Some(line) = read_line().await else {
            write("\n".into()).await;
            return Decision::Later;
        };
        if let Some(decision) = parse(&line) {
            return decision;
        }
    }
}

fn parse(line: &str) -> Option<Decision> {
    let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    match (word.trim_end_matches([',', ':']).to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Some(Decision::Approve),
        ("n" | "no", reason) => Some(Decision::Deny((!reason.is_empty()).then(|| reason.into()))),
        ("l" | "later", "") => Some(Decision::Later),
        _ => None,
    }
}

/// Reads only once a line is there, so that giving up leaves no thread to swallow the next one.
async fn read_line() -> Option<String> {
    // It is left blocking, since the shell shares that mode.
    let stdin = Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned().ok()?).ok()?;
    stdin.readable().await.ok()?;
    let mut line = [0; LINE_BYTES];
    let length = rustix::io::read(&stdin, &mut line).ok().filter(|length| *length > 0)?;
    Some(String::from_utf8_lossy(&line[..length]).into())
}

/// Returns once the approval no longer waits.
async fn settled(team: &Team, approval: &Approval) {
    loop {
        let began = std::time::Instant::now();
        if team.view().await.is_ok_and(|view| view.pending.iter().all(|it| it.id != approval.id)) {
            return;
        }
        tokio::time::sleep(PAUSE.max(began.elapsed() * PAUSE_PER_LOOK)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves() {
        assert_eq!(parse(" Yes\n"), Some(Decision::Approve));
        assert_eq!(parse("no, not on Friday\n"), Some(Decision::Deny(Some("not on Friday".into()))));
        assert_eq!(["\n", "yes but only staging\n", "yy\n"].map(parse), [None, None, None]);
    }
}
