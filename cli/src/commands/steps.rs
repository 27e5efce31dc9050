//! A member's log as steps: each model or tool call with its time and cost, and what happened between them.

use std::collections::HashMap;

use serde::Serialize;
use troupe::{CallId, Event, Item, Millis, Reply, Text, Usage};

use crate::render::{
    table::{Column, Table},
    text,
};

/// How much of a step's text the table shows.
const EXCERPT: usize = 72;

#[derive(Serialize)]
pub(super) struct Step {
    at: Millis,
    kind: &'static str,
    /// The model, the tool, or who sent the mail.
    name: Option<Text>,
    status: Option<String>,
    arguments: Option<Text>,
    text: Text,
    duration_ms: Option<Millis>,
    usage: Option<Usage>,
}

#[derive(Default)]
struct Steps {
    steps: Vec<Step>,
    turn: Option<usize>,
    /// Several of one reply's asks and waits can be open together.
    calls: HashMap<CallId, usize>,
    asked: HashMap<CallId, (Text, Text)>,
}

pub(super) fn of(log: &[Item]) -> Vec<Step> {
    let mut steps = Steps::default();
    log.iter().for_each(|item| steps.take(item.at, &item.event));
    steps.steps
}

impl Steps {
    fn take(&mut self, at: Millis, event: &Event) {
        match event {
            Event::MailQueued { from, kind, text, .. } => self.add(at, "mail", Some(from), kind, text.clone()),
            Event::TurnStarted { model, .. } => self.turn = Some(self.begin(at, "turn", Some(model))),
            Event::Replied { reply, usage } => {
                self.asked
                    .extend(reply.calls.iter().map(|call| (call.id, (call.tool.clone(), call.arguments.clone()))));
                self.end_turn(at, "replied", gist(reply), *usage);
            }
            Event::Compacted { summary, usage, .. } => self.end_turn(at, "compacted", summary.text.clone(), *usage),
            Event::AttemptFailed { message, usage, .. } => self.end_turn(at, "failed", message.clone(), *usage),
            Event::AttemptLost { usage } => self.end_turn(at, "lost", Text::default(), *usage),
            Event::ToolStarted { call, .. } | Event::WaitOpened { call, .. } | Event::Planned { call, .. } => {
                self.call(at, *call);
            }
            Event::ToolEnded { call, ending, result, .. } => self.call(at, *call).end(at, ending, result.clone()),
            Event::ApprovalAsked { id, tool, .. } => self.add(at, "approval", Some(tool), "asked", id.clone()),
            Event::ApprovalDecided { id, approved, by, .. } => {
                self.add(at, "approval", Some(by), if *approved { "approved" } else { "denied" }, id.clone());
            }
            Event::MemberCrashed {} => self.add(at, "member", None, "crashed", Text::default()),
            Event::MemberFinished { .. } => self.add(at, "member", None, "finished", Text::default()),
            Event::MemberEnded { status, error } => {
                self.add(at, "member", None, status, error.as_ref().map(|it| it.message.clone()).unwrap_or_default());
            }
            _ => {}
        }
    }

    fn begin(&mut self, at: Millis, kind: &'static str, name: Option<&Text>) -> usize {
        let (name, text) = (name.cloned(), Text::default());
        self.steps.push(Step { at, kind, name, status: None, arguments: None, text, duration_ms: None, usage: None });
        self.steps.len() - 1
    }

    /// Adds a step that takes no time.
    fn add(&mut self, at: Millis, kind: &'static str, name: Option<&Text>, status: impl ToString, text: Text) {
        let place = self.begin(at, kind, name);
        (self.steps[place].status, self.steps[place].text) = (Some(status.to_string()), text);
    }

    fn end_turn(&mut self, at: Millis, status: &str, text: Text, usage: Usage) {
        if let Some(place) = self.turn.take() {
            self.steps[place].end(at, status, text);
            self.steps[place].usage = Some(usage);
        }
    }

    /// The step of a call, which begins now if it has not yet: one that the rules answer has only its end.
    fn call(&mut self, at: Millis, call: CallId) -> &mut Step {
        let place = self.calls.get(&call).copied().unwrap_or_else(|| {
            let (tool, arguments) = self.asked.remove(&call).unzip();
            let place = self.begin(at, "tool", tool.as_ref());
            self.steps[place].arguments = arguments;
            self.calls.insert(call, place);
            place
        });
        &mut self.steps[place]
    }
}

impl Step {
    fn end(&mut self, at: Millis, status: impl ToString, text: Text) {
        (self.status, self.text, self.duration_ms) = (Some(status.to_string()), text, Some(at.since(self.at)));
    }
}

/// What a reply said or, if nothing, which tools it called.
fn gist(reply: &Reply) -> Text {
    if reply.text.trim().is_empty() && !reply.calls.is_empty() {
        format!("calls {}", reply.calls.iter().map(|call| &*call.tool).collect::<Vec<_>>().join(", ")).into()
    } else {
        reply.text.clone()
    }
}

pub(super) fn table(steps: &[Step], width: usize) -> Vec<String> {
    use Column::{Left, Prose, Right};
    let began = steps.first().map(|step| step.at).unwrap_or_default();
    let mut table = Table::new([
        Right("AT"),
        Left("STEP"),
        Left("STATUS"),
        Right("TIME"),
        Right("TOKENS"),
        Right("COST"),
        Prose("DETAIL"),
    ]);
    for step in steps {
        let arguments = step.arguments.as_ref().map(|it| format!("{} → ", text::excerpt(it, EXCERPT / 2)));
        let room = if arguments.is_some() { EXCERPT / 2 } else { EXCERPT };
        table.row([
            text::duration(step.at.since(began).into()),
            text::excerpt(&format!("{} {}", step.kind, step.name.as_deref().unwrap_or_default()), EXCERPT / 2),
            step.status.clone().unwrap_or("unfinished".into()),
            step.duration_ms.map(|time| text::duration(time.into())).unwrap_or_default(),
            step.usage.map(text::tokens).unwrap_or_default(),
            step.usage.map(text::cost).unwrap_or_default(),
            arguments.unwrap_or_default() + &text::excerpt(&step.text, room),
        ]);
    }
    table.within(width, &["AT", "TOKENS", "TIME", "COST"])
}
