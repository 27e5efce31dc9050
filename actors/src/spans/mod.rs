//! A team's `tracing` spans: when each opens and closes.
//!
//! They follow the committed records, so they say what the log says, and they name their parents, so they nest as the
//! members do whatever spans ractor makes. If no subscriber wants a run's span, nothing is kept or done for that run.

mod content;
mod fields;

use std::sync::Arc;

use foldhash::HashMap;
use tracing::Span;
use troupe_rules::{
    CallEnding, CallId, Duty, DutyKind, Event, MailKind, MemberId, Record, Reply, ReportStatus, State, Status,
    TeamTool, ToolCall,
};

pub(crate) use self::content::sending;
use crate::{AnyModel, cell::Cell, error_name};

#[derive(Default)]
pub(crate) struct Spans(Option<Box<Run>>);

/// A stretch of a run, from when it begins or is taken up until it rests.
struct Run {
    cell: Arc<Cell>,
    span: Span,
    /// It is kept after it stops, for the tools that are still running.
    has_stopped: bool,
    members: HashMap<MemberId, Member>,
}

/// A member that has work, or has a descendant with work.
struct Member {
    span: Span,
    /// Its turn or its chore.
    duty: Option<Span>,
    calls: HashMap<CallId, Span>,
    /// Its last reply, which has the names and arguments of the calls that the rules carry out.
    reply: Option<Arc<Reply>>,
}

impl Spans {
    /// `state` is the state after `records`. A team that only records its calls begins no trace.
    pub(crate) fn take_in(&mut self, cell: &Arc<Cell>, state: &State, records: &[Record], is_driving: bool) {
        for record in records {
            let opens = match record.event {
                Event::RunStarted { .. } | Event::Recovered {} => true,
                Event::RunResumed { .. } => self.0.as_ref().is_none_or(|run| run.has_stopped),
                _ => false,
            };
            if opens {
                let span = is_driving.then(|| fields::run(&cell.key, state, record.run));
                self.0 = span.filter(|span| !span.is_disabled()).map(|span| {
                    Box::new(Run { cell: cell.clone(), span, has_stopped: false, members: HashMap::default() })
                });
            }
            if let Some(run) = &mut self.0 {
                run.take_in(state, record);
            }
        }
        let Some(run) = &mut self.0 else { return };
        for record in records {
            for id in state.lineage(record.member).take_while(|id| !state[*id].is_busy()) {
                run.members.remove(&id);
            }
        }
    }

    /// The span for an attempt at a turn to run in.
    pub(crate) fn turn(&mut self, state: &State, id: MemberId, duty: &Duty, model: &AnyModel) -> Span {
        let Some(run) = &mut self.0 else { return Span::none() };
        let cell = run.cell.clone();
        let member = run.member(state, id);
        member.duty.insert(fields::turn(&member.span, &cell.key, &state[id], duty, model)).clone()
    }

    /// The span for a tool or a chore to run in.
    pub(crate) fn errand(&mut self, state: &State, id: MemberId, duty: &Duty) -> Span {
        let Some(run) = &mut self.0 else { return Span::none() };
        let chore = match &duty.kind {
            DutyKind::Tool { call, tool, arguments } => return run.call(state, id, *call, tool, Some(arguments)),
            DutyKind::Screen { .. } => "screen",
            DutyKind::SetUp => "set_up",
            DutyKind::HandOver => "hand_over",
            DutyKind::Turn { .. } => unreachable!("a turn is no errand"),
        };
        let member = run.member(state, id);
        member.duty.insert(fields::chore(&member.span, &state[id], chore)).clone()
    }
}

impl Run {
    fn take_in(&mut self, state: &State, Record { member: id, event, .. }: &Record) {
        let (id, shows) = (*id, self.cell.shared.traces_content);
        match event {
            Event::RunStopped { status, error } => {
                self.has_stopped = true;
                fields::ended(&self.span, status, error.as_ref(), shows);
            }
            Event::RunEnded { status, output, .. } => {
                self.has_stopped = true;
                fields::ended(&self.span, status, None, shows);
                output.iter().filter(|_| shows).for_each(|output| content::output(&self.span, output.as_str()));
            }
            Event::MailQueued { kind, text, .. } => {
                if shows && *kind == MailKind::Prompt {
                    content::prompt(&self.span, text);
                }
                self.member(state, id);
            }
            Event::MemberFinished { .. } | Event::MemberEnded { .. } => {
                let Some(Member { span, .. }) = self.members.remove(&id) else { return };
                match event {
                    Event::MemberEnded {
                        status: status @ (ReportStatus::Cancelled | ReportStatus::Closed), ..
                    } => fields::ended(&span, status, None, shows),
                    Event::MemberEnded { status, error } => fields::ended(&span, status, error.as_ref(), shows),
                    _ => fields::ended(&span, Status::Idle, None, shows),
                }
            }
            Event::WaitOpened { call, .. } | Event::Planned { call, .. } => self.open_call(state, id, *call),
            Event::AskOpened { by: Some((asker, call)), .. } => {
                state.find(asker).into_iter().for_each(|asker| self.open_call(state, asker, *call))
            }
            Event::ToolEnded { call, tool, ending, result } => {
                if !self.member(state, id).calls.contains_key(call) {
                    // A name that the model made up is content, and there is no end to such names.
                    let is_real = *ending == CallEnding::Returned
                        || TeamTool::named(tool).is_some()
                        || state.tools_of(id).any(|own| own.spec.name == *tool);
                    self.call(state, id, *call, if is_real { tool } else { "(unknown)" }, None);
                }
                let Some(span) = self.member(state, id).calls.remove(call) else { return };
                match ending {
                    CallEnding::Returned if shows => content::result(&span, result),
                    CallEnding::Returned => {}
                    ending => fields::failed(&span, &ending.to_string(), shows.then_some(result)),
                }
            }
            event => {
                if let Some(member) = self.members.get_mut(&id) {
                    member.end_duty(event, shows);
                }
            }
        }
    }

    /// Opens the member's span if it has none, and first those of its ancestors.
    fn member(&mut self, state: &State, id: MemberId) -> &mut Member {
        let missing: Vec<_> = state.lineage(id).take_while(|id| !self.members.contains_key(id)).collect();
        for id in missing.into_iter().rev() {
            let parent = state[id].parent().map_or(&self.span, |parent| &self.members[&parent].span);
            let span = fields::member(parent, &self.cell.key, &state[id]);
            self.members.insert(id, Member { span, duty: None, calls: HashMap::default(), reply: None });
        }
        self.members.get_mut(&id).expect("it was just opened")
    }

    /// Opens a call's span. With no `arguments`, they are those that the model wrote.
    fn call(&mut self, state: &State, id: MemberId, call: CallId, tool: &str, arguments: Option<&str>) -> Span {
        let shows = self.cell.shared.traces_content;
        let member = self.member(state, id);
        let span = fields::tool(&member.span, &state[id], call, tool);
        if shows && let Some(arguments) = arguments.or_else(|| Some(&*member.written(call)?.arguments)) {
            content::arguments(&span, arguments);
        }
        member.calls.insert(call, span.clone());
        span
    }

    /// A team tool's call stays open, as a wait does.
    fn open_call(&mut self, state: &State, id: MemberId, call: CallId) {
        if let Some(tool) = self.member(state, id).written(call).map(|written| written.tool.clone()) {
            self.call(state, id, call, &tool, None);
        }
    }
}

impl Member {
    /// A reply's calls are numbered in order.
    fn written(&self, call: CallId) -> Option<&ToolCall> {
        let calls = &self.reply.as_ref()?.calls;
        calls.get(call.0.wrapping_sub(calls.first()?.id.0) as usize)
    }

    /// Closes the span of the turn or the chore that `event` ends, if it ends one.
    fn end_duty(&mut self, event: &Event, shows: bool) {
        let Some(span) = &self.duty else { return };
        match event {
            Event::Replied { reply, usage } => {
                fields::answered(span, reply, usage, shows);
                self.reply = Some(reply.clone());
            }
            Event::Compacted { summary, usage, .. } => {
                fields::answered(span, &Reply::say(summary.text.clone()), usage, shows)
            }
            Event::AttemptFailed { kind, message, usage, .. } => {
                fields::charged(span, usage);
                fields::failed(span, error_name(*kind), shows.then_some(message));
            }
            Event::AttemptLost { usage } => {
                fields::charged(span, usage);
                fields::failed(span, "lost", None);
            }
            Event::SetUpFailed { message, .. } => fields::failed(span, "setup_failed", shows.then_some(message)),
            Event::SetUp { .. } | Event::CallScreened { .. } | Event::HandedOver { .. } | Event::CallDropped {} => {}
            _ => return,
        }
        self.duty = None;
    }
}
