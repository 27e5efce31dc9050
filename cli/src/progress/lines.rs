//! The feed as plain lines.

use std::pin::pin;

use futures_util::StreamExt;
use troupe::{Cursor, Event, Item, Team, Value, event::CallEnding};

use crate::render::text;

const DETAIL_CHARS: usize = 200;

pub(super) struct Lines {
    after: Option<Cursor>,
}

impl Lines {
    /// Passes over what the team did before.
    pub(super) async fn from_now(team: &Team) -> Self {
        Self { after: team.cursor().await.ok() }
    }

    /// The lines since the last look. A fault is left for the run to report, and a new team has no feed at first.
    pub(super) async fn news(&mut self, team: &Team) -> String {
        let (mut items, mut lines) = (pin!(team.events(self.after)), String::new());
        while let Some(Ok(item)) = items.next().await {
            self.after = Some(item.cursor);
            if let Some(news) = describe(&item) {
                lines += &(text::line(&format!("{}: {news}", item.member)) + "\n");
            }
        }
        lines
    }
}

fn describe(item: &Item) -> Option<String> {
    let brief = |text| text::excerpt(text, DETAIL_CHARS);
    Some(match &item.event {
        Event::MemberStarted { parent: Some(parent), label, .. } => {
            format!("started by {parent}{}", label.as_ref().map(|it| format!(" ({})", brief(it))).unwrap_or_default())
        }
        Event::Replied { usage, .. } => format!("took a turn of {} tokens", text::tokens(*usage)),
        Event::AttemptFailed { message, retry_at: Some(_), .. } => format!("will try again: {}", brief(message)),
        Event::SetUpFailed { message, .. } => format!("could not be set up: {}", brief(message)),
        Event::Compacted { .. } => "compacted its conversation".into(),
        Event::ToolStarted { tool, .. } => format!("calls {tool}"),
        Event::ToolEnded { tool, ending, result, .. } if *ending != CallEnding::Returned => {
            let said: Value = result.parse().unwrap_or_default();
            let why = said["message"].as_str().or(said["reason"].as_str()).unwrap_or(result);
            format!("{}: {ending}: {}", brief(tool), text::excerpt(why, DETAIL_CHARS))
        }
        Event::ApprovalAsked { id, tool, .. } => format!("needs approval {id} to call {tool}"),
        Event::MemberCrashed {} => "crashed".into(),
        Event::MemberFinished { .. } => "finished".into(),
        Event::MemberEnded { status, error: Some(error) } => format!("{status}: {}", brief(&error.message)),
        Event::MemberEnded { status, error: None } => status.to_string(),
        _ => return None,
    })
}
