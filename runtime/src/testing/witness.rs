//! What a harness sees from outside the log: the live state, the requests that were sent and the tools that ran.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use troupe_actors::{Host, Injection, Observer, TeamKey};
use troupe_rules::{CallId, Message, Offset, Purpose, Record, State, ToolDef};
use troupe_store::Head;

use super::Fault;
use crate::{Request, Text};

#[derive(Default)]
pub(super) struct Witness(pub(super) Mutex<Seen>);

#[derive(Default)]
pub(super) struct Seen {
    pub(super) host: Weak<Host>,
    pub(super) steps: u64,
    pub(super) planned: BTreeMap<u64, Fault>,
    /// The members that had an actor after each step.
    pub(super) busy: BTreeMap<u64, Vec<Text>>,
    /// By the name of their log.
    pub(super) teams: HashMap<Text, Observed>,
}

#[derive(Default)]
pub(super) struct Observed {
    /// The step that is being committed, and its fault.
    step: (u64, Option<Fault>),
    epoch: u32,
    /// How many records are in the store.
    durable: u64,
    /// The state that the records seen so far give.
    pub(super) state: State,
    pub(super) requests: HashMap<Offset, Arc<Vec<Message>>>,
    ran: HashSet<CallId>,
    pub(super) breach: Option<String>,
}

impl Observed {
    fn require(&mut self, holds: bool, breach: impl FnOnce() -> String) {
        if !holds {
            self.breach.get_or_insert_with(breach);
        }
    }
}

impl Witness {
    fn with<T>(&self, log: &Text, look: impl FnOnce(&mut Observed) -> T) -> T {
        look(self.0.lock().teams.entry(log.clone()).or_default())
    }

    /// Counts a commit that is about to be written, and returns the fault that is planned for it.
    pub(super) fn next_step(&self, log: &Text) -> Option<Fault> {
        let mut seen = self.0.lock();
        seen.steps += 1;
        let step = seen.steps;
        let fault = seen.planned.remove(&step);
        seen.teams.entry(log.clone()).or_default().step = (step, fault.clone());
        fault
    }

    pub(super) fn written(&self, log: &Text, head: Head) {
        self.with(log, |team| {
            if team.epoch != 0 && team.epoch != head.epoch {
                *team = Observed { breach: team.breach.take(), ..Observed::default() };
            }
            (team.epoch, team.durable) = (head.epoch, head.len);
        });
    }

    pub(super) fn kill_process(&self) {
        let host = self.0.lock().host.upgrade();
        host.inspect(|host| host.begin_halt());
    }
}

impl Observer for Witness {
    fn committed(&self, key: &TeamKey, live: &State, records: &[Record]) -> Injection {
        let (step, fault) = self.with(key.log(), |team| {
            // After a commit whose acknowledgement was lost, there is a gap to jump. The final check covers it.
            if records.first().is_some_and(|first| first.offset != team.state.next_offset()) {
                team.state = live.clone();
            } else {
                let same = records.iter().all(|record| team.state.apply(record).is_ok()) && team.state == *live;
                team.require(same, || {
                    format!("the live state differs from what its {} records give", live.next_offset())
                });
            }
            std::mem::take(&mut team.step)
        });
        let busy = live.members().iter().filter(|member| member.is_busy()).map(|member| member.name().clone());
        self.0.lock().busy.insert(step, busy.collect());
        match fault {
            Some(Fault::KillMember(member)) => Injection::KillMembers(live.find(&member).into_iter().collect()),
            Some(Fault::KillTeam) => Injection::KillTeam,
            Some(Fault::KillProcessAfter) => Injection::Halt,
            _ => Injection::None,
        }
    }

    fn requesting(&self, key: &TeamKey, attempt: Offset, request: &Request) {
        self.with(key.log(), |team| {
            team.require(attempt.0 < team.durable, || {
                format!("the request at record {attempt} was sent before it was on disk")
            });
            let messages =
                Arc::new(if request.purpose() == Purpose::Work { request.messages().to_vec() } else { Vec::new() });
            let first = team.requests.insert(attempt, messages).is_none();
            team.require(first, || format!("the request at record {attempt} was sent twice, and charged once"));
        });
    }

    fn running(&self, key: &TeamKey, duty: Offset, call: CallId, tool: &ToolDef) {
        self.with(key.log(), |team| {
            let name = &tool.spec.name;
            team.require(duty.0 < team.durable, || {
                format!("`{name}` ran for call {call} before its intent was on disk")
            });
            let allowed = team.ran.insert(call) || tool.repeatable;
            team.require(allowed, || format!("`{name}`, which is not repeatable, ran twice for call {call}"));
        });
    }
}
