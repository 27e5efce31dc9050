//! Compaction: the request for a summary, and putting the summary in the place of older messages.

use std::{borrow::Cow, sync::Arc};

use super::{Conversation, cut};
use crate::{Message, Offset, Summary, envelope};

const ORDER: &str = "The conversation above is too long to keep. Write the summary that you will go on from: what has \
                     been done and found, with exact names, paths and figures, and what is left to do. Write only the summary.";

/// The most that a summary's request adds to the text that it is about.
pub(crate) const SUMMARY_FRAME_BYTES: u64 = 1024;

/// The most bytes in a summary's request, instructions included. Dense text has about two bytes a token.
pub(crate) fn summary_bytes(window: u64, output: u64) -> u64 {
    window.saturating_sub(output).saturating_mul(2).max(2 * SUMMARY_FRAME_BYTES)
}

/// The user message that a compacted conversation begins with.
pub(crate) fn opening(summary: &Summary, standing: &str) -> String {
    let mut text = String::new();
    envelope::push_escaped(&mut text, &summary.task);
    text.push_str("\n\nThe earlier conversation was too long to keep. Your own summary of it:\n");
    envelope::push_escaped(&mut text, &summary.text);
    text.push_str("\n\n");
    text.push_str(standing);
    text.trim().to_owned()
}

impl Conversation {
    /// The one message that asks for a summary, and that summary without its text.
    ///
    /// What is kept begins with a reply or is only user text, so a call is never parted from its result.
    pub fn summary_request(&self, window: u64, output: u64, instruction_bytes: usize) -> (Message, Summary) {
        let (messages, room) = (&self.messages[..], usize::try_from(window).unwrap_or(usize::MAX));
        // Mail that no reply has followed was never read, so it is never summarised.
        let unread = usize::from(matches!(messages.last(), Some(Message::User(_))) && messages.len() > 1);
        // That mail was queued before the last turn began, but after the last one that got a reply.
        let answered = self.replies.last().map_or(Offset(0), |&(_, turn)| turn);
        let (mut from, mut read_from) = (messages.len() - unread, answered);
        let mut kept_bytes: usize = messages[from..].iter().map(Message::bytes).sum();
        // The first reply is never kept, or there would be nothing to summarise.
        for &(place, turn) in self.replies.iter().skip(1).rev() {
            let more: usize = messages[place..from].iter().map(Message::bytes).sum();
            if kept_bytes + more > room / 4 * 3 {
                break;
            }
            (from, read_from, kept_bytes) = (place, turn, kept_bytes + more);
        }
        let summary = Summary {
            task: cut::text(&self.task, self.task_at, room / 2).into(),
            kept: (messages.len() - from) as u32,
            kept_bytes: kept_bytes as u64,
            read_from,
            ..Summary::default()
        };
        let room = (summary_bytes(window, output) - SUMMARY_FRAME_BYTES) as usize;
        let transcript = transcript(&messages[..from], room.saturating_sub(instruction_bytes).max(room / 4));
        (Message::user(format!("{transcript}\n{ORDER}")), summary)
    }

    pub(super) fn compact(&mut self, summary: &Summary, standing: &str) {
        let earlier = std::mem::take(&mut self.messages);
        let from = earlier.len().saturating_sub(summary.kept as usize);
        let replies = std::mem::take(&mut self.replies).into_iter().filter(|(place, _)| *place >= from);
        self.replies = replies.map(|(place, turn)| (place - from + 1, turn)).collect();
        self.messages = Arc::new(vec![Message::user(opening(summary, standing))]);
        match &earlier[from..] {
            // The next turn reads it again, and so cuts it to a window that may have turned out smaller.
            [Message::User(_)] => drop(self.mail.splice(..0, self.unanswered.drain(..))),
            [] => self.unanswered.clear(),
            kept => Arc::make_mut(&mut self.messages).extend_from_slice(kept),
        }
        self.bytes = self.messages.iter().map(Message::bytes).sum();
        (self.task, self.task_at, self.summaries) = (summary.task.clone(), None, self.summaries + 1);
    }
}

/// The messages as plain text of at most `room` bytes. The longest give up most.
fn transcript(messages: &[Message], room: usize) -> String {
    let mut lines: Vec<(&str, Cow<'_, str>)> = Vec::new();
    for message in messages {
        match message {
            Message::User(text) => lines.push(("User", Cow::Borrowed(text))),
            Message::Tool { result, .. } => lines.push(("Result", Cow::Borrowed(result))),
            Message::Assistant(reply) => {
                lines.extend((!reply.text.is_empty()).then_some(("You", Cow::Borrowed(&*reply.text))));
                lines.extend(
                    reply.calls.iter().map(|call| ("You called", format!("{} {}", call.tool, call.arguments).into())),
                );
            }
        }
    }
    const LABEL_BYTES: usize = 16;
    let each =
        cut::level(lines.iter().map(|(_, text)| text.len()), room.saturating_sub(lines.len() * LABEL_BYTES)).max(256);
    let whole: String =
        lines.iter().map(|(label, text)| format!("{label}: {}\n", cut::text(text, None, each))).collect();
    if whole.len() <= room {
        return whole;
    }
    // Even the shortest form is too long: keep the start, which has the task or the last summary, and the end.
    let tail = whole.ceil_char_boundary(whole.len() - room / 4 * 3);
    format!("{}\n[…]\n{}", crate::size::prefix(&whole, room / 5), &whole[tail..])
}
