//! The queues that spare a step from looking at every member. They are derived from state, and never stored.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{Chore, MemberId, Millis, State, state::Payer};

/// What a member needs from outside the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Want {
    Turn,
    Tool,
    Chore(Chore),
    /// Only for its backoff to pass.
    Time,
}

/// A place in a queue. It lapses when its member's want changes, which saves searching the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    number: u64,
    pub(super) member: MemberId,
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    woken: bool,
    want: Option<Want>,
    ticket: u64,
    timer: Option<Millis>,
}

#[derive(Debug, Default)]
pub(super) struct Agenda {
    entries: Vec<Entry>,
    woken: VecDeque<MemberId>,
    tickets: u64,
    wanting: usize,
    chores: VecDeque<Ticket>,
    tools: VecDeque<Ticket>,
    turns: VecDeque<Ticket>,
    /// Turns that only others' reservations hold back, by the budget that is short.
    held: BTreeMap<Payer, BTreeSet<Ticket>>,
    timers: BTreeSet<(Millis, MemberId)>,
    /// Members whose next worker waits for room under `max_active`.
    pub(super) crowded: BTreeSet<MemberId>,
}

impl Agenda {
    /// An agenda that will look at every busy member.
    pub(super) fn of(state: &State) -> Self {
        let mut agenda = Self::default();
        (0..).zip(&state.members).filter(|(_, member)| member.busy).for_each(|(id, _)| agenda.wake(MemberId(id)));
        agenda
    }

    pub(super) fn wake(&mut self, id: MemberId) {
        if self.entries.len() <= id.index() {
            self.entries.resize(id.index() + 1, Entry::default());
        }
        if !std::mem::replace(&mut self.entries[id.index()].woken, true) {
            self.woken.push_back(id);
        }
    }

    pub(super) fn wake_due(&mut self, clock: Millis) {
        while let Some(&(at, id)) = self.timers.first().filter(|(at, _)| *at <= clock) {
            self.timers.remove(&(at, id));
            self.entries[id.index()].timer = None;
            self.wake(id);
        }
    }

    pub(super) fn next_woken(&mut self) -> Option<MemberId> {
        let id = self.woken.pop_front()?;
        self.entries[id.index()].woken = false;
        Some(id)
    }

    /// When a member must next be looked at. A refused command can leave one that is already due.
    pub(super) fn next_timer(&self) -> Option<Millis> {
        if self.woken.is_empty() { self.timers.first().map(|(at, _)| *at) } else { Some(Millis(0)) }
    }

    /// Whether any member needs a slot, a reservation, a chore or a retry.
    pub(super) fn has_wants(&self) -> bool {
        self.wanting > 0
    }

    /// Notes what a member needs, and when to look at it again. It keeps its place while its need is the same.
    pub(super) fn note(&mut self, id: MemberId, want: Option<Want>, timer: Option<Millis>) {
        self.want(id, want);
        let earlier = std::mem::replace(&mut self.entries[id.index()].timer, timer);
        if earlier != timer {
            earlier.map(|at| self.timers.remove(&(at, id)));
            self.timers.extend(timer.map(|at| (at, id)));
        }
    }

    fn want(&mut self, member: MemberId, want: Option<Want>) {
        let entry = &mut self.entries[member.index()];
        if entry.want == want {
            return;
        }
        self.wanting = self.wanting + usize::from(want.is_some()) - usize::from(entry.want.is_some());
        self.tickets += 1;
        (entry.want, entry.ticket) = (want, self.tickets);
        let ticket = Ticket { number: self.tickets, member };
        match want {
            Some(Want::Turn) => self.turns.push_back(ticket),
            Some(Want::Tool) => self.tools.push_back(ticket),
            Some(Want::Chore(_)) => self.chores.push_back(ticket),
            Some(Want::Time) | None => {}
        }
    }

    pub(super) fn next_chore(&mut self) -> Option<(MemberId, Chore)> {
        let id = front(&mut self.chores, &self.entries)?.member;
        let Some(Want::Chore(chore)) = self.entries[id.index()].want else { return None };
        self.serve(id);
        Some((id, chore))
    }

    pub(super) fn next_tool(&mut self) -> Option<MemberId> {
        let id = front(&mut self.tools, &self.entries)?.member;
        self.serve(id);
        Some(id)
    }

    pub(super) fn serve(&mut self, id: MemberId) {
        self.want(id, None);
    }

    /// The oldest turn that no budget is known to hold back.
    pub(super) fn first_turn(&mut self) -> Option<Ticket> {
        front(&mut self.turns, &self.entries)
    }

    /// The oldest turn that each budget holds back, oldest first.
    pub(super) fn first_held(&mut self) -> Vec<(Ticket, Payer)> {
        let mut firsts = Vec::new();
        self.held.retain(|payer, held| {
            while held.first().is_some_and(|ticket| !is_valid(*ticket, &self.entries)) {
                held.pop_first();
            }
            held.first().map(|ticket| firsts.push((*ticket, *payer))).is_some()
        });
        firsts.sort_unstable();
        firsts
    }

    /// Whether an older turn is waiting for this budget.
    pub(super) fn is_behind(&self, ticket: Ticket, payer: Payer) -> bool {
        self.held.get(&payer).and_then(BTreeSet::first).is_some_and(|first| *first < ticket)
    }

    /// Moves a turn, from the queue or from the budget that held it, to wait for `payer`.
    pub(super) fn hold(&mut self, ticket: Ticket, from: Option<Payer>, payer: Payer) {
        match from {
            Some(from) => drop(self.held.entry(from).or_default().remove(&ticket)),
            None => drop(self.turns.pop_front()),
        }
        self.held.entry(payer).or_default().insert(ticket);
    }
}

fn is_valid(ticket: Ticket, entries: &[Entry]) -> bool {
    entries[ticket.member.index()].ticket == ticket.number
}

fn front(queue: &mut VecDeque<Ticket>, entries: &[Entry]) -> Option<Ticket> {
    while !is_valid(*queue.front()?, entries) {
        queue.pop_front();
    }
    queue.front().copied()
}
