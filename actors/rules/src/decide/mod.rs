//! Deciding: what a command causes, and all that follows from it without the outside world.
//!
//! One command is one step. Its checks only read state, so a refusal changes nothing. After them it emits events, each
//! applied at once so that the next decision sees it, and then every member that they touched is moved as far as it
//! can go. The records of a step therefore depend only on the commands before it, never on how commits were batched.

mod agenda;
mod approval;
mod ask;
mod board;
mod budget;
mod call;
mod chore;
mod deadlock;
mod end;
mod fan_out;
mod finish;
mod mail;
mod operator;
mod recover;
mod retry;
mod run;
mod spawn;
mod sub_agent;
mod turn;
mod wait;

use std::ops::Deref;

use self::agenda::{Agenda, Want};
use crate::{
    Accepted, Command, Event, Failure, MemberId, Millis, Offset, Outcome, Record, Refusal, ReportStatus, Ruling, RunId,
    RunStatus, State, Text, VerdictKind,
    state::{Doing, Work},
};

/// A team's state, with the queues that are derived from it.
#[derive(Debug)]
pub struct Team {
    state: State,
    agenda: Agenda,
    driving: bool,
}

impl Team {
    /// Takes up `state`. Unless the team is new, the first command must be [`Command::Recover`].
    ///
    /// A team that is not `driving` records decisions, but begins no duty.
    pub fn new(state: State, driving: bool) -> Self {
        Self { agenda: Agenda::of(&state), state, driving }
    }

    /// Its state.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Its state, to keep.
    pub fn into_state(self) -> State {
        self.state
    }

    /// Whether it begins duties.
    pub fn is_driving(&self) -> bool {
        self.driving
    }

    /// Sets whether it begins duties. Those that have begun go on.
    pub fn set_driving(&mut self, driving: bool) {
        self.driving = driving;
    }

    /// Carries out `command` at the wall time `now`, and adds what it caused to `records`.
    ///
    /// # Panics
    /// If the rules contradict themselves. The team must then be dropped and rebuilt from its log.
    pub fn decide(&mut self, command: &Command, now: Millis, records: &mut Vec<Record>) -> Result<Accepted, Refusal> {
        let Self { state, agenda, driving } = self;
        let mut step = Step { first: state.len, state, agenda, driving: *driving, now, records, principal: None };
        // Timers go first, so the order is the same whether or not a tick came between.
        step.agenda.wake_due(step.state.clock_at(now));
        let mut accepted = Accepted::Done;
        match command {
            Command::Create { uid, definitions, history } => step.create(uid, definitions, history),
            Command::Recover { alive, definitions } => {
                step.recover(alive);
                definitions.iter().for_each(|definitions| step.define(definitions));
            }
            Command::Fork { uid } => step.fork(uid),
            Command::Operator(call) => accepted = step.operate(call)?,
            Command::Done { member, duty, rulings, outcome } => step.done(*member, *duty, rulings, outcome),
            Command::Crashed(member) => step.crashed(*member),
            Command::Tick => {}
        }
        step.advance();
        Ok(accepted)
    }

    /// The wall time at which the team needs a [`Command::Tick`], if nothing else happens first.
    pub fn next_deadline(&self) -> Option<Millis> {
        let state = &self.state;
        let deadline = [self.agenda.next_timer(), state.run_deadline()].into_iter().flatten().min()?;
        (self.driving && state.run.status == RunStatus::Running).then(|| state.at + deadline.since(state.clock))
    }
}

/// One command being decided. It can read the state, but changes it only through [`Step::emit`].
struct Step<'a> {
    state: &'a mut State,
    agenda: &'a mut Agenda,
    driving: bool,
    now: Millis,
    first: u64,
    records: &'a mut Vec<Record>,
    /// The operator, if the command is theirs.
    principal: Option<Text>,
}

impl Deref for Step<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

impl Step<'_> {
    fn emit(&mut self, member: MemberId, event: Event) -> Offset {
        let (offset, opens_step) = (Offset(self.len), self.len == self.first);
        let run = RunId(self.run.id.0 + u32::from(matches!(event, Event::RunStarted { .. })));
        let record = Record { offset, at: self.now, run, member, opens_step, event };
        if let Err(broken) = self.state.apply_waking(&record, &mut |id| self.agenda.wake(id)) {
            panic!("the rules decided on record {offset}, but {broken}");
        }
        // The team may have been unloaded before either, so the queues start afresh whether or not it was.
        if matches!(record.event, Event::Recovered {} | Event::RunResumed { .. }) {
            *self.agenda = Agenda::of(self.state);
        }
        self.records.push(record);
        offset
    }

    /// The team's own clock.
    fn clock(&self) -> Millis {
        self.clock_at(self.now)
    }

    fn work(&self, id: MemberId) -> Option<&Work> {
        self[id].work.as_deref()
    }

    fn is_running(&self) -> bool {
        self.run.status == RunStatus::Running
    }

    /// Moves everything that can move.
    fn advance(&mut self) {
        while self.begin_next_run() {
            let clock = self.clock();
            if self.driving && self.run_deadline().is_some_and(|deadline| deadline <= clock) {
                return self.out_of_time(None);
            }
            self.agenda.wake_due(clock);
            if let Some(id) = self.agenda.next_woken() {
                let want = self.settle(id);
                let timer = self.timer_of(id);
                self.agenda.note(id, want, timer);
            } else if !self[MemberId::LEAD].busy {
                self.complete_run();
            } else if !(self.uncrowd() || (self.driving && self.admit())) {
                return self.park_if_stuck();
            }
        }
    }

    /// Takes one member as far as the rules alone can, and says what it then needs.
    ///
    /// Whatever is emitted here wakes the member again, so each part only has to take one step.
    fn settle(&mut self, id: MemberId) -> Option<Want> {
        if !self[id].busy || self[id].ended.is_some() {
            self.end_if_closed(id);
            return None;
        }
        if self.driving && self.time_deadline(id).is_some_and(|deadline| deadline <= self.clock()) {
            self.out_of_time(Some(id));
            return None;
        }
        self.work(id)?;
        if self.agent_of(id).is_none() {
            let message = format!("the agent `{}` is no longer defined", self[id].agent);
            self.fail(id, ReportStatus::Failed, Failure::new("definition_missing", message));
            return None;
        }
        self.expire_asks(id);
        self.settle_open_calls(id);
        let work = self.work(id).filter(|work| work.doing.is_none() && self.is_running())?;
        if work.tries.retry_at.is_some_and(|at| at > self.clock()) {
            Some(Want::Time)
        } else if self[id].found_tools.is_none() && self.agent_of(id)?.sets_up {
            Some(Want::Chore(crate::Chore::SetUp))
        } else if work.may_call() {
            self.make_calls(id)
        } else if work.needs_turn() {
            Some(Want::Turn)
        } else if work.open.is_empty() && self[id].busy_children.is_empty() {
            self.finish(id)
        } else {
            None
        }
    }

    /// The next reading of the team's clock at which a member must be looked at again.
    fn timer_of(&self, id: MemberId) -> Option<Millis> {
        let own = self.work(id).into_iter().flat_map(|work| {
            let asks = work.asked.iter().filter_map(|ask| Some(self.ask(*ask)?.deadline));
            asks.chain(work.open.values().filter_map(wait::deadline)).chain(work.tries.retry_at)
        });
        // What is already due has just been dealt with, or must wait until the team is driven.
        own.chain(self.time_deadline(id)).filter(|at| *at > self.clock()).min()
    }

    /// Begins one duty, if any can begin. Tools go before turns: they need no reservation, and finish a turn's work.
    fn admit(&mut self) -> bool {
        if let Some((id, chore)) = self.agenda.next_chore() {
            self.emit(id, Event::ChoreStarted { chore });
            true
        } else if self.in_call >= self.definitions.limits.max_concurrent {
            false
        } else if let Some(id) = self.agenda.next_tool() {
            self.start_tool(id);
            true
        } else {
            self.admit_turn()
        }
    }

    fn done(&mut self, id: MemberId, duty: Offset, rulings: &[Ruling], outcome: &Outcome) {
        let Some((_, doing)) = self[id].doing().filter(|(current, _)| *current == duty) else { return };
        for ruling in rulings {
            self.emit(id, Event::GuardrailRuled { ruling: ruling.clone() });
        }
        let block = rulings.iter().find(|ruling| ruling.verdict == VerdictKind::Blocked);
        match (doing, outcome) {
            (Doing::Turn(attempt), _) => self.turn_done(id, attempt, outcome, block.is_some()),
            (_, Outcome::NotBegun) => drop(self.emit(id, Event::CallDropped {})),
            (Doing::Tool, _) => self.tool_done(id, outcome),
            (Doing::Chore(chore), _) => self.chore_done(id, chore, outcome),
        }
        if let Some(Ruling { guardrail, reason, .. }) = block {
            let message = format!("the guardrail `{guardrail}` blocked it: {}", reason.as_deref().unwrap_or_default());
            self.fail(id, ReportStatus::Blocked, Failure::new("blocked", message));
        }
    }
}
