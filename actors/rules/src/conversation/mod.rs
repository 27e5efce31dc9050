//! A member's conversation, rebuilt from its own records alone.
//!
//! Messages are only added when a turn starts or ends, so each request begins with the one before it. The exceptions
//! are a summary, and user text that no reply followed, which later mail joins.

mod compact;
mod cut;

use std::sync::Arc;

pub use self::cut::ReadOutput;
pub(crate) use self::{
    compact::{SUMMARY_FRAME_BYTES, opening, summary_bytes},
    cut::{cut_bytes, shared_bytes},
};
use crate::{
    AskId, CallId, Event, MailKind, Message, Offset, Purpose, RUNTIME, ReportStatus, RunStatus, Text, envelope,
};

/// What a member's model has been told, and what it is about to be.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    messages: Arc<Vec<Message>>,
    /// Results and mail that the next turn will add.
    results: Vec<Unread>,
    mail: Vec<Mail>,
    /// The mail in the last message, until a reply follows it.
    unanswered: Vec<Mail>,
    /// The place of each reply in `messages`, with the start of the turn that it answered.
    replies: Vec<(usize, Offset)>,
    last_turn: Offset,
    task: Text,
    /// Where the task can be read whole, until a summary has taken it over.
    task_at: Option<Offset>,
    was_cancelled: bool,
    summaries: u32,
    /// The size of `messages`.
    bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
struct Unread {
    call: CallId,
    at: Offset,
    tool: Text,
    result: Text,
}

#[derive(Clone, Debug, PartialEq)]
struct Mail {
    at: Offset,
    from: Text,
    kind: MailKind,
    text: Text,
    ask: Option<AskId>,
    status: Option<ReportStatus>,
    /// The most bytes that it may take. It only ever falls, so mail that is read again fits what was reserved for it.
    room: usize,
}

impl Mail {
    /// Text that has no record of its own.
    fn unrecorded(kind: MailKind, text: Text) -> Self {
        Self { at: Offset(0), from: RUNTIME.into(), kind, text, ask: None, status: None, room: usize::MAX }
    }
}

impl Conversation {
    /// The messages. Changing the conversation while a clone of them lives copies them.
    pub fn messages(&self) -> &Arc<Vec<Message>> {
        &self.messages
    }

    /// About how many bytes the messages take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many summaries have replaced earlier messages since this was made.
    pub fn summaries(&self) -> u32 {
        self.summaries
    }

    /// Whether `event` changes a conversation. Others need not be passed to [`Conversation::apply`].
    pub fn is_changed_by(event: &Event) -> bool {
        matches!(
            event,
            Event::HistoryAdded { .. }
                | Event::MailQueued { .. }
                | Event::MailWithdrawn { .. }
                | Event::TurnStarted { .. }
                | Event::Replied { .. }
                | Event::ToolEnded { .. }
                | Event::Compacted { .. }
                | Event::RunEnded { status: RunStatus::Cancelled, .. }
        )
    }

    /// Takes in the member's next record.
    pub fn apply(&mut self, at: Offset, event: &Event) {
        match event {
            Event::HistoryAdded { messages } => {
                messages.iter().for_each(|message| self.push(message.clone()));
                if let Some(Message::User(text)) = self.messages.last() {
                    self.unanswered = vec![Mail::unrecorded(MailKind::Prompt, text.clone())];
                }
            }
            Event::MailQueued { from, kind, text, ask, report } => {
                let (from, text, status) = (from.clone(), text.clone(), report.map(|(_, status)| status));
                self.mail.push(Mail { at, from, kind: *kind, text, ask: *ask, status, room: usize::MAX });
            }
            Event::MailWithdrawn { mail, .. } => self.mail.retain(|item| mail.binary_search(&item.at).is_err()),
            Event::ToolEnded { call, tool, result, .. } => {
                self.results.push(Unread { call: *call, at, tool: tool.clone(), result: result.clone() });
            }
            Event::TurnStarted { purpose, context_tokens, .. } => {
                self.read_results(*context_tokens);
                if *purpose == Purpose::Work {
                    self.read_mail(*context_tokens);
                    self.last_turn = at;
                }
            }
            Event::Replied { reply, .. } if !reply.text.is_empty() || !reply.calls.is_empty() => {
                self.push(Message::Assistant(reply.clone()));
            }
            Event::Compacted { summary, standing, .. } => self.compact(summary, standing),
            Event::RunEnded { status: RunStatus::Cancelled, .. } => self.was_cancelled = true,
            _ => {}
        }
    }

    fn push(&mut self, message: Message) {
        self.bytes += message.bytes();
        let messages = Arc::make_mut(&mut self.messages);
        match (messages.last_mut(), &message) {
            // Many servers refuse two user messages in a row.
            (Some(Message::User(earlier)), Message::User(text)) => *earlier = format!("{earlier}\n\n{text}").into(),
            (_, Message::Assistant(_)) => {
                self.unanswered.clear();
                self.replies.push((messages.len(), self.last_turn));
                messages.push(message);
            }
            _ => messages.push(message),
        }
    }

    fn read_results(&mut self, window: Option<u64>) {
        let mut results = std::mem::take(&mut self.results);
        results.sort_unstable_by_key(|unread| unread.call);
        let room = cut::share(results.iter().map(|unread| unread.result.len()), window);
        for Unread { call, at, tool, result } in results.drain(..) {
            self.push(Message::Tool { call, result: cut::result(result, &tool, at, room) });
        }
        self.results = results;
    }

    fn read_mail(&mut self, window: Option<u64>) {
        let mut mail = std::mem::take(&mut self.mail);
        if std::mem::take(&mut self.was_cancelled) {
            let text = "The last run was cancelled, and so was every member under you.".into();
            mail.insert(0, Mail::unrecorded(MailKind::Notice, text));
        }
        let is_work = |item: &Mail| matches!(item.kind, MailKind::Prompt | MailKind::Task);
        let room = cut::share(mail.iter().filter(|item| !is_work(item)).map(|item| item.text.len()), window);
        let (mut text, mut headed) = (String::new(), false);
        for item in &mut mail {
            text.push_str(if text.is_empty() { "" } else { "\n\n" });
            if is_work(item) {
                (self.task, self.task_at) = (item.text.clone(), Some(item.at));
            }
            match item.kind {
                MailKind::Prompt => text.push_str(&item.text),
                MailKind::Task => envelope::push_escaped(&mut text, &item.text),
                kind => {
                    if !std::mem::replace(&mut headed, true) {
                        text.extend([envelope::HEADING, "\n"]);
                    }
                    item.room = item.room.min(room);
                    let body = cut::text(&item.text, Some(item.at), item.room);
                    envelope::push(&mut text, &item.from, kind, item.ask, item.status, &body);
                }
            }
        }
        // A member holds these for as long as its model takes, and most often there is just one.
        self.unanswered.reserve_exact(mail.len());
        self.unanswered.append(&mut mail);
        if !text.is_empty() {
            self.push(Message::User(if *self.task == text { self.task.clone() } else { text.into() }));
        } else if matches!(self.messages.last(), Some(Message::Assistant(_))) {
            // A run that stopped on a bad answer was resumed, and a request can't end with the model's own words.
            self.push(Message::user("Go on."));
        }
    }
}
