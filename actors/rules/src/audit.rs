//! Checking a team's log against what Troupe promises.
//!
//! The audit keeps its own ledgers, from the records alone, so that it does not share the mistakes of what it checks.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Accepted, Budget, CallEnding, CallId, Conversation, Event, MailKind, MemberId, Message, Offset, Purpose, Record,
    ReportStatus, Role, State, TeamTool, Text, Usage, Withdrawal, listed,
};

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at record {at}, for {member}: {what}")]
pub struct Violation {
    /// Where in the log.
    pub at: Offset,
    /// Whose record that is.
    pub member: Text,
    /// What was broken.
    pub what: String,
}

/// Follows one team's records, from the first.
#[derive(Debug, Default)]
pub struct Audit {
    state: State,
    members: Vec<Ledger>,
    run: Tally,
    started: u32,
    in_call: BTreeSet<MemberId>,
    /// Reports made in this step that their parent has been neither mailed nor is waiting for.
    owed: BTreeMap<Offset, MemberId>,
    /// Messages queued in this step, with their senders, that no result has yet called sent.
    sent: BTreeMap<Offset, Text>,
    recovering: bool,
}

#[derive(Debug, Default)]
struct Ledger {
    conversation: Conversation,
    /// The messages of the last request, but for its last, which later mail may join.
    sent: Vec<Message>,
    mail: BTreeMap<Offset, (MailKind, Option<Offset>)>,
    /// Reports that have entered its conversation as mail.
    heard: BTreeSet<Offset>,
    waits: BTreeMap<CallId, BTreeSet<Text>>,
    /// Calls whose tool may have run.
    ran: BTreeSet<CallId>,
    running: Option<(CallId, bool)>,
    asked: Option<CallId>,
    approved: Option<CallId>,
    interrupted: BTreeSet<Text>,
    reserved: Usage,
    subtree: Tally,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    spent: Usage,
    reserved: Usage,
}

type Checked = Result<(), String>;

fn require(holds: bool, what: &str) -> Checked {
    if holds { Ok(()) } else { Err(what.into()) }
}

impl Audit {
    /// The state that the records so far give.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// A member's conversation so far.
    pub fn conversation(&self, id: MemberId) -> &Conversation {
        &self.members[id.index()].conversation
    }

    /// Takes in whole steps.
    pub fn check(&mut self, records: &[Record]) -> Result<(), Violation> {
        for (place, record) in records.iter().enumerate() {
            let ends_step = records.get(place + 1).is_none_or(|next| next.opens_step);
            self.take(record, ends_step).map_err(|what| {
                let member = self.state.members.get(record.member.index()).map(|member| member.name.clone());
                Violation { at: record.offset, member: member.unwrap_or_default(), what }
            })?;
        }
        Ok(())
    }

    fn take(&mut self, record: &Record, ends_step: bool) -> Checked {
        let id = record.member;
        self.recovering = matches!(record.event, Event::Recovered {}) || (self.recovering && !record.opens_step);
        let had_ended = self.state.members.get(id.index()).is_some_and(|member| member.ended.is_some());
        require(
            !had_ended || matches!(record.event, Event::TeamClosed {}),
            "a member that has ended has a new record",
        )?;
        require(!self.state.closed, "a closed team has a new record")?;
        self.state.apply(record).map_err(|broken| broken.to_string())?;
        self.members.resize_with(self.state.members.len(), Ledger::default);
        if self.state.exists() {
            self.members[id.index()].conversation.apply(record.offset, &record.event);
            self.check_tree(record)?;
            self.check_mail(record)?;
            self.check_sends(record)?;
            self.check_reports(record)?;
            self.settle_waits(id);
            self.check_calls(record)?;
            self.check_team_calls(record)?;
            self.check_spending(record)?;
        }
        require(!ends_step || self.owed.is_empty(), "a report was made, and its living parent was not told")
    }

    fn check_tree(&mut self, record: &Record) -> Checked {
        let (state, member) = (&self.state, &self.state[record.member]);
        let limits = &state.definitions.limits;
        match (&record.event, member.parent) {
            (Event::MemberStarted { role, agent, .. }, Some(parent)) => {
                let starter = state.agent_of(parent).ok_or("a member was started by one with no agent")?;
                let permitted = match role {
                    Role::SubAgent(..) => starter.subagents.is_some(),
                    _ => starter.children().any(|child| child == agent),
                };
                require(permitted && state[parent].role == Role::Member, "a member was started without permission")?;
                require(state[parent].ended.is_none(), "a member was started under one that has ended")?;
                require(state.lineage(parent).count() <= limits.max_depth as usize, "max_depth was exceeded")?;
                self.started += u32::from(!role.is_sub_agent());
                require(role.is_sub_agent() || self.started < limits.max_instances, "max_instances was exceeded")?;
                let active = || state.members[1..].iter().filter(|member| member.work.is_some()).count();
                require(limits.max_active.is_none_or(|most| active() < most as usize), "max_active was exceeded")
            }
            (Event::RunEnded { .. }, _) => {
                self.started = 0;
                require(self.in_call.is_empty() && !state.has_duties(), "a run ended with a slot held")?;
                require(state.members.iter().all(|member| !member.busy), "a run ended with work left")?;
                require(self.members.iter().all(|ledger| ledger.mail.is_empty()), "a run ended with mail unread")
            }
            _ => Ok(()),
        }
    }

    fn check_mail(&mut self, record: &Record) -> Checked {
        let ledger = &mut self.members[record.member.index()];
        match &record.event {
            Event::MailQueued { kind, report, .. } => {
                ledger.mail.insert(record.offset, (*kind, report.map(|(at, _)| at)));
                let bounded = |kind: &MailKind| matches!(kind, MailKind::Message | MailKind::Ask | MailKind::Mention);
                let held = || ledger.mail.values().filter(|(kind, _)| bounded(kind)).count();
                require(
                    !bounded(kind) || held() <= self.state.definitions.limits.mailbox as usize,
                    "a mailbox overflowed",
                )?;
                require(!self.state.run.status.has_ended(), "mail was queued outside a run")
            }
            Event::MailWithdrawn { mail, reason } => mail.iter().try_for_each(|id| {
                let (kind, report) = ledger.mail.remove(id).ok_or("mail was withdrawn that was not waiting")?;
                let fits = match reason {
                    Withdrawal::Waited => report.is_some(),
                    Withdrawal::AskClosed => kind == MailKind::Ask,
                    Withdrawal::Undeliverable => true,
                };
                require(fits, "mail was withdrawn for a reason that does not apply to it")
            }),
            Event::Compacted { .. } => {
                ledger.sent.clear();
                Ok(())
            }
            Event::TurnStarted { purpose: Purpose::Work, .. } => ledger.check_request(),
            _ => Ok(()),
        }
    }

    fn check_sends(&mut self, record: &Record) -> Checked {
        if record.opens_step {
            self.sent.clear();
        }
        let queued = match &record.event {
            Event::MailQueued { kind: MailKind::Message, from, .. } => {
                self.sent.insert(record.offset, from.clone());
                return Ok(());
            }
            Event::OperatorCalled { accepted: Accepted::Sent(at), .. } => self.sent.remove(at),
            Event::ToolEnded { tool, ending: CallEnding::Returned, .. } if **tool == *TeamTool::Send.name() => {
                self.sent.pop_last().map(|(_, from)| from).filter(|from| *from == self.state[record.member].name)
            }
            _ => return Ok(()),
        };
        require(queued.is_some(), "a message was accepted, and never queued")
    }

    fn check_reports(&mut self, record: &Record) -> Checked {
        let (id, member) = (record.member, &self.state[record.member]);
        match &record.event {
            Event::WaitOpened { call, members, .. } => {
                let pending = members.iter().filter(|name| self.state.find(name).is_ok_and(|id| self.state[id].busy));
                self.members[id.index()].waits.insert(*call, pending.cloned().collect());
            }
            Event::ToolEnded { call, .. } => drop(self.members[id.index()].waits.remove(call)),
            Event::MemberFinished { reported: true } | Event::MemberEnded { .. } => {
                let closed = matches!(record.event, Event::MemberEnded { status: ReportStatus::Closed, .. });
                let Some(parent) = member.parent.filter(|parent| self.state[*parent].ended.is_none()) else {
                    return Ok(());
                };
                let waits = self.members[parent.index()].waits.values_mut();
                let waited = waits.filter_map(|pending| pending.take(&member.name)).count() > 0;
                let planned = self.state[parent]
                    .work
                    .as_ref()
                    .and_then(|work| work.plan())
                    .is_some_and(|plan| plan.workers.contains(&id));
                if !waited && !planned && !closed && !self.state.run.status.has_ended() {
                    self.owed.insert(record.offset, parent);
                }
            }
            Event::MailQueued { kind: MailKind::Report, report, .. } => {
                let owed = report.and_then(|(at, _)| self.owed.remove(&at));
                return require(owed == Some(id), "a report was mailed twice, or to a member that was not owed it");
            }
            // A cancelled run tells nobody.
            Event::RunEnded { status: crate::RunStatus::Cancelled, .. } => self.owed.clear(),
            _ => {}
        }
        Ok(())
    }

    /// A wait is done with a member once that is quiet, even if its work was only an ask and made no report.
    fn settle_waits(&mut self, id: MemberId) {
        for quiet in self.state.lineage(id).map(|id| &self.state[id]).take_while(|member| !member.busy) {
            let Some(parent) = quiet.parent else { return };
            self.members[parent.index()]
                .waits
                .values_mut()
                .for_each(|pending| pending.retain(|name| *name != quiet.name));
        }
    }

    fn check_calls(&mut self, record: &Record) -> Checked {
        let (id, state) = (record.member, &self.state);
        let ledger = &mut self.members[id.index()];
        match &record.event {
            Event::TeamCreated { .. } => self.members.iter_mut().for_each(|ledger| ledger.approved = None),
            Event::ApprovalAsked { call, .. } => ledger.asked = Some(*call),
            Event::ApprovalDecided { approved, .. } => {
                let call = ledger.asked.take().ok_or("an approval was decided twice")?;
                ledger.approved = approved.then_some(call);
            }
            Event::ToolStarted { call, tool } => {
                let definition = state.tools_of(id).find(|each| each.spec.name == *tool);
                require(
                    definition.is_some() || **tool == *TeamTool::ReadOutput.name(),
                    "a tool ran that its member may not call",
                )?;
                let repeatable = definition.is_none_or(|tool| tool.repeatable);
                let lists =
                    [&state.definitions.approve].into_iter().chain(state.agent_of(id).map(|agent| &agent.approve));
                let listed =
                    lists.into_iter().any(|list| definition.map_or(listed(list, tool), |tool| tool.is_in(list)));
                let doubted = ledger.interrupted.remove(tool) && !repeatable;
                let needed = listed || doubted || definition.is_some_and(|tool| tool.needs_approval);
                require(!needed || ledger.approved == Some(*call), "a tool ran without the approval that it needs")?;
                require(
                    ledger.ran.insert(*call) || repeatable,
                    "a tool that is not repeatable ran twice for one call",
                )?;
                ledger.running = Some((*call, repeatable));
            }
            Event::CallDropped {} => {
                self.in_call.remove(&id);
                // Outside recovery, a tool is only dropped if it never began.
                if let Some((call, _)) = ledger.running.take().filter(|_| !self.recovering) {
                    ledger.ran.remove(&call);
                }
            }
            Event::ToolEnded { call, tool, ending, .. }
                if ledger.running.is_some_and(|(running, _)| running == *call) =>
            {
                ledger.running = None;
                ledger.interrupted.extend((*ending == CallEnding::Interrupted).then(|| tool.clone()));
                self.in_call.remove(&id);
            }
            _ => {}
        }
        if matches!(record.event, Event::ToolStarted { .. } | Event::TurnStarted { .. }) {
            require(self.in_call.insert(id), "a member is in two calls at once")?;
            require(state.run.status == crate::RunStatus::Running, "a call began while the run was not running")?;
            require(
                self.in_call.len() <= state.definitions.limits.max_concurrent as usize,
                "max_concurrent was exceeded",
            )?;
        }
        Ok(())
    }

    /// A team tool has no `ToolStarted`. It takes effect where it opens an ask or a plan, or else where it returns.
    fn check_team_calls(&self, record: &Record) -> Checked {
        let (caller, call, tool) = match &record.event {
            Event::AskOpened { by: Some((name, call)), .. } => (self.state.find(name).ok(), call, TeamTool::Ask),
            Event::Planned { call, .. } => (Some(record.member), call, TeamTool::Plan),
            Event::ToolEnded { call, tool, ending: CallEnding::Returned, .. } => match TeamTool::named(tool) {
                Some(tool) if !tool.can_block() && tool != TeamTool::ReadOutput => (Some(record.member), call, tool),
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        let caller = caller.ok_or("a question was asked by no member")?;
        let own = self.state.agent_of(caller).map(|agent| &agent.approve);
        let needed = own.into_iter().chain([&self.state.definitions.approve]).any(|list| listed(list, tool.name()));
        let approved = self.members[caller.index()].approved == Some(*call);
        require(approved || !needed, "a team tool was carried out without the approval that it needs")
    }

    fn check_spending(&mut self, record: &Record) -> Checked {
        let id = record.member;
        let (reserved, spent) = match record.event {
            Event::TurnStarted { reserved, .. } => (reserved, Usage::default()),
            Event::Replied { usage, .. }
            | Event::Compacted { usage, .. }
            | Event::AttemptFailed { usage, .. }
            | Event::AttemptLost { usage } => {
                self.in_call.remove(&id);
                (Usage::default(), usage)
            }
            Event::RunEnded { usage, .. } => {
                let run = std::mem::take(&mut self.run);
                require(run.reserved == Usage::default(), "a run ended with a reservation open")?;
                return require(run.spent == usage, "a run's usage does not add up");
            }
            _ => return Ok(()),
        };
        let released = std::mem::replace(&mut self.members[id.index()].reserved, reserved);
        let settle = |tally: &mut Tally, budget: Option<Budget>| {
            tally.reserved -= released;
            tally.reserved += reserved;
            tally.spent += spent;
            let within = budget.is_none_or(|budget| budget.covers(tally.spent + tally.reserved));
            require(within || reserved.turns == 0, "a turn began that could take a budget past its ceiling")
        };
        settle(&mut self.run, Some(self.state.run_budget()))?;
        self.state.lineage(id).try_for_each(|each| {
            let tally = &mut self.members[each.index()].subtree;
            settle(tally, self.state.budget_of(each))?;
            require(tally.spent == self.state[each].account.spent, "a subtree's usage does not add up")
        })
    }
}

impl Ledger {
    fn check_request(&mut self) -> Checked {
        let messages = &self.conversation.messages()[..];
        let known = self.sent.len();
        require(
            messages.len() > known && self.sent.last() == known.checked_sub(1).map(|last| &messages[last]),
            "a request does not begin with the one before it",
        )?;
        let from = messages[..known].iter().rposition(|message| !matches!(message, Message::Tool { .. })).unwrap_or(0);
        let mut open = std::collections::VecDeque::new();
        for message in &messages[from..] {
            match message {
                Message::Tool { call, .. } => {
                    require(open.pop_front() == Some(*call), "a tool result answers no open call")?
                }
                _ if !open.is_empty() => return Err("a tool call has no result".into()),
                Message::Assistant(reply) => open.extend(reply.calls.iter().map(|call| call.id)),
                Message::User(text) => require(!text.is_empty(), "a request holds an empty message")?,
            }
        }
        require(open.is_empty(), "a tool call has no result")?;
        let last = &messages[messages.len() - 1];
        require(!matches!(last, Message::Assistant(_)), "a request ends with the model's own words")?;

        let mail = std::mem::take(&mut self.mail);
        let enveloped = mail.values().filter(|(kind, _)| !matches!(kind, MailKind::Prompt | MailKind::Task)).count();
        let envelopes = if let Message::User(text) = last { text.matches("<message from=\"").count() } else { 0 };
        require(
            mail.is_empty() || (matches!(last, Message::User(_)) && envelopes >= enveloped),
            "mail was taken, and is not in the request",
        )?;
        let reports = mail.values().filter(|(kind, _)| *kind == MailKind::Report).filter_map(|(_, report)| *report);
        require(reports.into_iter().all(|report| self.heard.insert(report)), "a report was heard twice")?;
        self.sent.extend_from_slice(&messages[known..messages.len() - 1]);
        Ok(())
    }
}
