//! Making a team, and taking it up again after a crash, an edit or a fork.

use std::sync::Arc;

use super::Step;
use crate::{
    CallEnding, Definitions, Event, Failure, MemberId, Message, Offset, ReportStatus, Role, RunStatus, TeamTool, Text,
    Usage, state::Doing,
};

const LEAD: MemberId = MemberId::LEAD;

impl Step<'_> {
    pub(super) fn create(&mut self, uid: &Text, definitions: &Arc<Definitions>, history: &[Message]) {
        let name = definitions.agents.first().map(|lead| lead.name.clone()).unwrap_or_default();
        self.emit(LEAD, Event::TeamCreated { uid: uid.clone() });
        self.emit(LEAD, Event::Defined { definitions: definitions.clone() });
        self.emit(
            LEAD,
            Event::MemberStarted { agent: name.clone(), name, parent: None, role: Role::Member, label: None },
        );
        if !history.is_empty() {
            self.emit(LEAD, Event::HistoryAdded { messages: history.to_vec() });
        }
    }

    pub(super) fn define(&mut self, definitions: &Arc<Definitions>) {
        if self.definitions != *definitions && !self.closed {
            self.emit(LEAD, Event::Defined { definitions: definitions.clone() });
            self.unpark();
        }
    }

    pub(super) fn recover(&mut self, alive: &[Offset]) {
        if !self.is_running() && !self.has_duties() {
            return;
        }
        self.emit(LEAD, Event::Recovered {});
        let alive: foldhash::HashSet<_> = alive.iter().collect();
        for id in self.subtree(LEAD) {
            match self[id].doing() {
                Some((duty, _)) if alive.contains(&duty) => {}
                Some((_, Doing::Tool)) if !self.may_repeat(id) => self.interrupt(id),
                Some(_) => self.drop_duty(id, false),
                None => {}
            }
        }
    }

    pub(super) fn fork(&mut self, uid: &Text) {
        self.emit(LEAD, Event::TeamCreated { uid: uid.clone() });
        for id in self.subtree(LEAD) {
            if matches!(self[id].doing(), Some((_, Doing::Tool))) {
                self.interrupt(id);
            }
        }
        if !self.run.status.has_ended() {
            self.stop_run(
                RunStatus::Failed,
                Failure::new("forked", "the team was forked in the middle of this run; resume it to go on"),
            );
        }
    }

    /// The member's actor died, and so did its descendants'. Only their model calls are lost.
    pub(super) fn crashed(&mut self, id: MemberId) {
        if !self[id].busy {
            return;
        }
        self.emit(id, Event::MemberCrashed {});
        for each in self.subtree(id) {
            if matches!(self[each].doing(), Some((_, Doing::Turn(_)))) {
                self.drop_duty(each, false);
            }
        }
        let crashes = self[id].crashes;
        if crashes > self.definitions.limits.max_crashes {
            let message = format!("its actor crashed {crashes} times with no progress between");
            self.fail(id, ReportStatus::Failed, Failure::new("crash_loop", message));
        }
    }

    /// Gives up a member's duty. An attempt is charged at its worst case, which is all that keeps a budget a ceiling.
    ///
    /// It counts as a turn only if it is the `last`, since otherwise its retry will.
    pub(super) fn drop_duty(&mut self, id: MemberId, last: bool) {
        let event = match self[id].doing() {
            Some((_, Doing::Turn(attempt))) => {
                Event::AttemptLost { usage: Usage { turns: last.into(), estimated: true, ..attempt.reserved } }
            }
            Some(_) => Event::CallDropped {},
            None => return,
        };
        self.emit(id, event);
    }

    fn may_repeat(&self, id: MemberId) -> bool {
        self.work(id).and_then(|work| work.call()).is_some_and(|call| {
            *call.tool == *TeamTool::ReadOutput.name()
                || self.tools_of(id).any(|tool| tool.spec.name == call.tool && tool.repeatable)
        })
    }

    fn interrupt(&mut self, id: MemberId) {
        let message = "The call was interrupted, and was not run again. Its effect may have happened.";
        self.end_next_call(id, CallEnding::Interrupted, super::call::status("interrupted", "message", message));
    }
}
