//! One member's state.
//!
//! | From | On | To |
//! |---|---|---|
//! | idle | mail | queued |
//! | queued | a slot, and every reservation | running |
//! | running | a result or a reply | queued, or waiting on its asks, waits or children, or parked on an approval |
//! | waiting, parked | what it waits for | queued |
//! | waiting | a plain answer, no mail, and quiet children | idle, with a report |
//! | any | a failure, a cancel or a close | ended, for good |

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Account, Payer};
use crate::{
    Angle, AskId, CallId, Chore, Json, MailKind, MemberId, Millis, Offset, Output, Purpose, Reply, Report,
    ReportStatus, Role, Status, Text, ToolCall, ToolDef, Usage,
};

/// One instance of an agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub(crate) name: Text,
    pub(crate) agent: Text,
    pub(crate) agent_index: Option<u32>,
    pub(crate) parent: Option<MemberId>,
    pub(crate) depth: u32,
    pub(crate) role: Role,
    pub(crate) label: Option<Text>,
    pub(crate) children: Vec<MemberId>,
    pub(crate) busy_children: BTreeSet<MemberId>,
    /// Whether it or a descendant has work.
    pub(crate) busy: bool,
    pub(crate) work: Option<Box<Work>>,
    pub(crate) closing: bool,
    pub(crate) ended: Option<ReportStatus>,
    pub(crate) last_text: Text,
    pub(crate) report: Option<(Offset, Arc<Report>)>,
    pub(crate) note: Option<Text>,
    /// What its set-up found, once that has succeeded.
    pub(crate) found_tools: Option<Vec<ToolDef>>,
    pub(crate) usage: Usage,
    /// Covers its whole subtree.
    pub(crate) account: Account,
    pub(crate) warned: Vec<Payer>,
    /// How many members were started under it, in the run after this many ended runs.
    pub(crate) started_below: (usize, u32),
    pub(crate) size: Size,
    pub(crate) waiters: Vec<(MemberId, CallId)>,
    pub(crate) monitors: Vec<MemberId>,
    /// Tools whose last call was interrupted.
    pub(crate) doubted: Vec<Text>,
    /// Crashes since it last made progress.
    pub(crate) crashes: u32,
    pub(crate) restarts: u32,
}

/// How large a member's next request is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Size {
    /// The last input that the provider reported.
    pub(crate) tokens: u64,
    /// Bytes added to the conversation since.
    pub(crate) added: u64,
    /// What the next turn is expected to cut from results. An edit may give it room for them after all.
    pub(crate) cut_away: u64,
    /// The part of `added` that is results of the last reply. They share one cap, so they may take less.
    pub(crate) results: u64,
    /// Whether `tokens` covers today's instructions and tools.
    pub(crate) briefed: bool,
    /// Whether the model has replied since the last summary, so that another could gain something.
    pub(crate) compactable: bool,
    /// A guess at the window, after an overflow that named none.
    pub(crate) window: Option<u64>,
}

/// A piece of work, from the mail that begins it to the report that ends it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) mailbox: Vec<Mail>,
    pub(crate) mail_bytes: u64,
    /// Mail that counts toward the mailbox's limit.
    pub(crate) refusable: u32,
    /// Mail that ends a wait early.
    pub(crate) urgent: u32,
    /// When mail was last taken.
    pub(crate) read_at: Offset,
    /// The open questions to this member.
    pub(crate) asked: Vec<AskId>,
    pub(crate) owes_report: bool,
    pub(crate) wants_turn: bool,
    pub(crate) doing: Option<(Offset, Doing)>,
    /// The last reply, while it has calls that have not begun.
    pub(crate) reply: Option<Arc<Reply>>,
    pub(crate) next_call: usize,
    /// Calls up to here begin even while earlier ones are open, so that a reply's asks and waits are open together.
    pub(crate) together: usize,
    pub(crate) gate: Gate,
    pub(crate) open: BTreeMap<CallId, Open>,
    pub(crate) tries: Tries,
    /// The result so far. It stands while the member only answers questions.
    pub(crate) output: Option<Output>,
    pub(crate) planned: bool,
    pub(crate) handed_over: bool,
}

/// How far the next call has got toward running.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub(crate) screened: bool,
    pub(crate) arguments: Option<Text>,
    pub(crate) approving: Approving,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Approving {
    #[default]
    NotAsked,
    Asked {
        id: Text,
        arguments: Json,
    },
    Granted,
}

/// What has gone wrong so far, each kind with its own bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tries {
    /// Of this turn on this model, or of the set-up.
    pub(crate) failures: u32,
    /// Failures of this turn that taught something.
    pub(crate) lessons: u32,
    pub(crate) overflowed: bool,
    pub(crate) fallback: u32,
    pub(crate) retry_at: Option<Millis>,
    /// Cut-off answers in a row.
    pub(crate) cut_offs: u32,
    pub(crate) corrections: u32,
    /// Replies in a row whose calls were all malformed.
    pub(crate) malformed: u32,
}

/// Mail that waits. Its text is only in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mail {
    pub(crate) id: Offset,
    pub(crate) kind: MailKind,
    pub(crate) bytes: u64,
    /// What `bytes` leaves out because it is expected to be cut. An edit may give it room after all.
    pub(crate) cut_away: u64,
    pub(crate) urgent: bool,
    pub(crate) ask: Option<AskId>,
    pub(crate) report: Option<Offset>,
}

impl Mail {
    pub(crate) fn is_refusable(&self) -> bool {
        matches!(self.kind, MailKind::Message | MailKind::Ask | MailKind::Mention)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Doing {
    Turn(Attempt),
    Tool,
    Chore(Chore),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) purpose: Purpose,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) reserved: Usage,
}

/// A call that waits for other members.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Open {
    Ask(AskId),
    Wait(Wait),
    Plan(Plan),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub(crate) tool: Text,
    pub(crate) members: Vec<MemberId>,
    pub(crate) finished: BTreeMap<MemberId, (Offset, Arc<Report>)>,
    pub(crate) need: u32,
    pub(crate) deadline: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) tasks: Vec<Angle>,
    /// The worker of each task that has one, in order.
    pub(crate) workers: Vec<MemberId>,
    /// The first worker that ended badly.
    pub(crate) failed: Option<MemberId>,
}

impl Work {
    /// The first call that has not begun, or the tool call that is running.
    pub(crate) fn call(&self) -> Option<&ToolCall> {
        self.reply.as_ref()?.calls.get(self.next_call)
    }

    /// That call's arguments, as the guardrails left them.
    pub(crate) fn arguments(&self) -> Option<&Text> {
        self.gate.arguments.as_ref().or(self.call().map(|call| &call.arguments))
    }

    /// The calls that follow it in its reply.
    pub(crate) fn later_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.reply.iter().flat_map(|reply| reply.calls.iter().skip(self.next_call + 1))
    }

    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.open.values().find_map(|open| if let Open::Plan(plan) = open { Some(plan) } else { None })
    }

    pub(crate) fn is_parked(&self) -> bool {
        matches!(self.gate.approving, Approving::Asked { .. })
    }

    /// Whether its next call may begin, as far as its open calls go.
    pub(crate) fn may_call(&self) -> bool {
        self.call().is_some() && (self.open.is_empty() || self.next_call < self.together)
    }

    pub(crate) fn needs_turn(&self) -> bool {
        self.open.is_empty() && (self.wants_turn || !self.mailbox.is_empty())
    }
}

impl Member {
    /// Its name.
    pub fn name(&self) -> &Text {
        &self.name
    }

    /// Its agent's name.
    pub fn agent(&self) -> &Text {
        &self.agent
    }

    /// Its agent's place among the definitions.
    pub fn agent_index(&self) -> Option<usize> {
        self.agent_index.map(|index| index as usize)
    }

    /// Its parent, unless it is the lead.
    pub fn parent(&self) -> Option<MemberId> {
        self.parent
    }

    /// Its children, in order of starting.
    pub fn children(&self) -> &[MemberId] {
        &self.children
    }

    /// What it is, beyond its agent.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The tools that its set-up found.
    pub fn found_tools(&self) -> &[ToolDef] {
        self.found_tools.as_deref().unwrap_or_default()
    }

    /// Whether it or a descendant has work, and so whether it needs an actor.
    pub fn is_busy(&self) -> bool {
        self.busy
    }

    /// How it stands.
    pub fn status(&self) -> Status {
        match (self.ended, self.work.as_deref()) {
            (Some(ReportStatus::Failed), _) => Status::Failed,
            (Some(ReportStatus::Blocked), _) => Status::Blocked,
            (Some(ReportStatus::BudgetExhausted), _) => Status::BudgetExhausted,
            (Some(ReportStatus::Cancelled), _) => Status::Cancelled,
            (Some(ReportStatus::Closed | ReportStatus::Completed), _) => Status::Closed,
            (None, Some(work)) if work.doing.is_some() => Status::Running,
            (None, Some(work)) if work.is_parked() => Status::Parked,
            (None, Some(work)) if work.may_call() || work.needs_turn() => Status::Queued,
            (None, _) if self.busy => Status::Waiting,
            (None, _) => Status::Idle,
        }
    }

    /// Its last report. Only a lead can have none, and is then taken to have completed nothing.
    pub(crate) fn last_report(&self) -> (Offset, Arc<Report>) {
        self.report.clone().unwrap_or_else(|| (Offset(0), Arc::new(self.new_report(ReportStatus::Completed, None))))
    }

    pub(crate) fn new_report(&self, status: ReportStatus, error: Option<crate::Failure>) -> Report {
        let typed = self.work.as_ref().and_then(|work| work.output.clone());
        let output = typed.or_else(|| (!self.last_text.is_empty()).then(|| Output::text(self.last_text.clone())));
        let output = output.filter(|output| !output.is_null());
        Report { name: self.name.clone(), status, output, error, note: self.note.clone(), usage: self.account.spent }
    }

    pub(crate) fn doing(&self) -> Option<(Offset, Doing)> {
        self.work.as_ref()?.doing
    }
}
