//! Applying the events of a turn, and what they cost.

use super::{Account, Attempt, Broken, Doing, Payer, State, member::Size};
use crate::{
    Event, Finish, MailKind, MemberId, ModelErrorKind, Offset, Output, Purpose, Record, TeamTool, Usage, conversation,
    message::FRAME_BYTES,
};

impl State {
    pub(super) fn apply_turn(&mut self, record: &Record) -> Result<(), Broken> {
        let id = record.member;
        match record.event {
            Event::TurnStarted { purpose, context_tokens, reserved, .. } => {
                self.begin_duty(id, record.offset, Doing::Turn(Attempt { purpose, context_tokens, reserved }))?;
                self.each_account(id, |account| account.reserved += reserved);
                if purpose == Purpose::Work {
                    let answer = self.plain_answer(id);
                    let work = self.work_mut(id)?;
                    let bytes = work.mail_bytes;
                    let more_work = work.take_mail().iter().any(|mail| mail.kind != MailKind::Ask && !is_aside(mail));
                    // A question that comes with the work's last turn must not put its answer in the result's place.
                    work.output = work.output.take().or(answer).filter(|_| !more_work);
                    work.owes_report |= more_work;
                    (work.read_at, work.wants_turn, work.handed_over) = (record.offset, true, false);
                    let size = &mut self.member_mut(id).size;
                    (size.added, size.cut_away) = (size.added + bytes, 0);
                }
            }
            Event::Replied { ref reply, usage } => {
                self.end_attempt(id, usage)?;
                self.calls = self.calls.wrapping_add(reply.calls.len() as u32);
                let work = self.work_mut(id)?;
                let continued = work.tries.cut_offs > 0;
                let cut_off = reply.finish == Finish::Length && reply.calls.is_empty();
                work.tries.cut_offs = if cut_off { work.tries.cut_offs + 1 } else { 0 };
                (work.tries.failures, work.tries.lessons, work.tries.overflowed) = (0, 0, false);
                let malformed = !reply.calls.is_empty() && reply.calls.iter().all(|call| call.invalid.is_some());
                work.tries.malformed = if malformed { work.tries.malformed + 1 } else { 0 };
                work.wants_turn = !reply.calls.is_empty() || reply.finish != Finish::Stop;
                if reply.calls.iter().any(|call| *call.tool != *TeamTool::Reply.name()) {
                    work.output = None;
                }
                let can_block = |call: &crate::ToolCall| TeamTool::named(&call.tool).is_some_and(TeamTool::can_block);
                work.together = reply.calls.iter().rposition(can_block).map_or(0, |last| last + 1);
                (work.reply, work.next_call) = ((!reply.calls.is_empty()).then(|| reply.clone()), 0);

                let member = self.member_mut(id);
                if continued && reply.calls.is_empty() {
                    member.last_text = [&*member.last_text, &reply.text].concat().into();
                } else if !reply.text.is_empty() || cut_off {
                    member.last_text = reply.text.clone();
                }
                if let Some(tokens) = reply.tokens.filter(|tokens| tokens.input > 0) {
                    member.size = Size { tokens: tokens.input, added: 0, briefed: true, ..member.size };
                }
                // A reply that stops the run is followed by a word from the runtime when it is resumed.
                member.size.added +=
                    (reply.bytes() + if reply.finish == Finish::Stop { 0 } else { 2 * FRAME_BYTES }) as u64;
                (member.size.compactable, member.size.results, member.crashes) = (true, 0, 0);
            }
            Event::AttemptFailed { kind, usage, retry_at, fallback, .. } => {
                let attempt = self.end_attempt(id, usage)?;
                if let ModelErrorKind::Overflow { context_tokens } = kind {
                    self.learn_window(id, attempt, context_tokens);
                }
                let tries = &mut self.work_mut(id)?.tries;
                match kind {
                    _ if fallback != tries.fallback => (tries.fallback, tries.failures) = (fallback, 0),
                    ModelErrorKind::Overflow { .. } => (tries.lessons, tries.overflowed) = (tries.lessons + 1, true),
                    ModelErrorKind::Learnt => tries.lessons += 1,
                    ModelErrorKind::Passing | ModelErrorKind::Slip => tries.failures += 1,
                    _ => {}
                }
                tries.retry_at = retry_at;
            }
            Event::AttemptLost { usage } => drop(self.end_attempt(id, usage)?),
            Event::Compacted { ref summary, ref standing, usage } => {
                self.end_attempt(id, usage)?;
                let tries = &mut self.work_mut(id)?.tries;
                (tries.failures, tries.overflowed) = (0, false);
                let added =
                    summary.kept_bytes + conversation::opening(summary, standing).len() as u64 + FRAME_BYTES as u64;
                let member = self.member_mut(id);
                (member.size, member.crashes) =
                    (Size { added, results: 0, tokens: 0, briefed: false, compactable: false, ..member.size }, 0);
            }
            Event::BudgetWarned { ref payer } | Event::BudgetEased { ref payer } => {
                let payer =
                    payer.as_ref().map_or(Ok(Payer::Run(self.run.id)), |name| self.id_of(name).map(Payer::Member))?;
                let warned = &mut self.member_mut(id).warned;
                warned.retain(|earlier| !earlier.is_like(payer));
                warned.extend(matches!(record.event, Event::BudgetWarned { .. }).then_some(payer));
            }
            Event::OutputCorrected {} => {
                let work = self.work_mut(id)?;
                (work.tries.corrections, work.wants_turn) = (work.tries.corrections + 1, true);
            }
            Event::OutputGiven { ref output } => {
                let work = self.work_mut(id)?;
                (work.output, work.wants_turn) = (Some(output.clone()), false);
            }
            _ => {}
        }
        Ok(())
    }

    /// The text that the member has ended its work with, unless only `finish` can end it.
    fn plain_answer(&self, id: MemberId) -> Option<Output> {
        let member = &self[id];
        let answered = member.work.as_ref().is_some_and(|work| work.owes_report && !work.wants_turn);
        let typed = TeamTool::Finish.is_offered(&self.definitions, self.agent_of(id)?, &member.role, false);
        (answered && !typed && !member.last_text.is_empty()).then(|| Output::text(member.last_text.clone()))
    }

    pub(super) fn begin_duty(&mut self, id: MemberId, offset: Offset, doing: Doing) -> Result<(), Broken> {
        let work = self.work_mut(id)?;
        work.tries.retry_at = None;
        if work.doing.replace((offset, doing)).is_some() {
            return Err(Broken("its member is already in a call"));
        }
        *self.count_of(doing) += 1;
        Ok(())
    }

    pub(super) fn end_duty(&mut self, id: MemberId) -> Result<Doing, Broken> {
        let (_, doing) = self.work_mut(id)?.doing.take().ok_or(Broken("its member is in no call"))?;
        *self.count_of(doing) -= 1;
        Ok(doing)
    }

    fn count_of(&mut self, doing: Doing) -> &mut u32 {
        if matches!(doing, Doing::Chore(_)) { &mut self.in_chore } else { &mut self.in_call }
    }

    fn end_attempt(&mut self, id: MemberId, usage: Usage) -> Result<Attempt, Broken> {
        let Doing::Turn(attempt) = self.end_duty(id)? else { return Err(Broken("its member is in no turn")) };
        self.member_mut(id).usage += usage;
        self.each_account(id, |account| {
            account.reserved -= attempt.reserved;
            account.spent += usage;
        });
        Ok(attempt)
    }

    fn each_account(&mut self, id: MemberId, change: impl Fn(&mut Account)) {
        change(&mut self.run.account);
        let mut next = Some(id);
        while let Some(id) = next {
            change(&mut self.member_mut(id).account);
            next = self[id].parent;
        }
    }

    /// A server that names its window is believed, for every member. Otherwise this member makes do with less.
    fn learn_window(&mut self, id: MemberId, attempt: Attempt, named: Option<u64>) {
        match (named.filter(|named| attempt.context_tokens.is_none_or(|assumed| *named < assumed)), self.model_of(id)) {
            (Some(window), Some(model)) => {
                // It only ever shrinks, because unread text has been measured against it.
                let least = self.window_of(model).map_or(window, |known| known.min(window));
                self.windows.insert(model.name.clone(), least);
            }
            _ => {
                let tried = self.likely_input(id).saturating_add(attempt.reserved.output_tokens);
                self.member_mut(id).size.window = Some(tried.min(attempt.context_tokens.unwrap_or(tried)) / 4 * 3);
            }
        }
    }

    /// The most bytes that `text` takes in the conversation, whichever of the member's models reads it.
    pub(super) fn bytes_once_cut(&self, id: MemberId, text: &str) -> u64 {
        let cuts = self.models_of(id).iter().map(|model| conversation::cut_bytes(self.window_for(id, model)));
        text.len().min(cuts.max().unwrap_or(usize::MAX)) as u64
    }
}

/// Whether the mail is the runtime's word on work in hand, and so no new work of its own.
fn is_aside(mail: &super::Mail) -> bool {
    mail.kind == MailKind::Notice && mail.report.is_none()
}
