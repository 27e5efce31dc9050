//! Ending members for good: failure, cancellation and closing. A whole subtree ends in one step.

use super::{Step, call::status, operator::Caller};
use crate::{
    AskEnding, CallEnding, Code, Event, Failure, MemberId, Millis, Refusal, ReportStatus, RunStatus, Withdrawal,
    state::{Doing, Open},
};

impl Step<'_> {
    pub(super) fn cancel(&mut self, caller: Caller, name: &str) -> Result<(), Refusal> {
        let id = self.check_child(caller, name)?;
        let by = format!("{} cancelled it", self.name_of(caller));
        self.end(id, ReportStatus::Cancelled, Some(Failure::new("cancelled", by)));
        Ok(())
    }

    pub(super) fn close(&mut self, caller: Caller, name: &str) -> Result<(), Refusal> {
        let id = self.check_child(caller, name)?;
        self.emit(id, Event::MemberClosing {});
        self.end_if_closed(id);
        Ok(())
    }

    /// Ends a closing member once neither it nor a descendant has work.
    pub(super) fn end_if_closed(&mut self, id: MemberId) {
        let member = &self[id];
        if member.closing && !member.busy && member.ended.is_none() && id != MemberId::LEAD {
            self.end(id, ReportStatus::Closed, None);
        }
    }

    /// The member named `name`, if the caller may end it. The operator may end any.
    fn check_child(&self, caller: Caller, name: &str) -> Result<MemberId, Refusal> {
        let id = match caller {
            Caller::Operator => self.find(name)?,
            Caller::Member(caller) => match self.names.get(name).filter(|id| self[**id].parent == Some(caller)) {
                Some(id) => *id,
                None => {
                    let own = crate::refusal::some_of(self[caller].children.iter().map(|id| &self[*id].name));
                    return Code::Forbidden
                        .refuse(format!("`{name:.80}` is not a member that you started; yours are {own}"));
                }
            },
        };
        match self[id].ended {
            Some(ended) => Code::MemberEnded.refuse(format!("`{name}` has already ended: it is {ended}")),
            None => Ok(id),
        }
    }

    /// A member can't go on. The lead never ends that way: the run stops instead, and can be resumed.
    pub(super) fn fail(&mut self, id: MemberId, status: ReportStatus, error: Failure) {
        match (id, status) {
            (MemberId::LEAD, ReportStatus::BudgetExhausted) => self.stop_run(RunStatus::BudgetExhausted, error),
            (MemberId::LEAD, _) => self.stop_run(RunStatus::Failed, error),
            _ => self.end(id, status, Some(error)),
        }
    }

    /// Ends a subtree. Only its root reports, and a closed one has reported already.
    pub(super) fn end(&mut self, root: MemberId, status: ReportStatus, error: Option<Failure>) {
        let mut audiences: Vec<_> = self.subtree(root).into_iter().map(|id| (id, self.audience(id))).collect();
        self.end_subtree(root, status, error);
        for (id, audience) in audiences.drain(..) {
            let reports = id == root && status != ReportStatus::Closed;
            self.deliver_report(id, if reports { audience } else { audience.without_parent() });
        }
    }

    /// Ends a subtree, parents first, and tells nobody.
    pub(super) fn end_subtree(&mut self, root: MemberId, status: ReportStatus, error: Option<Failure>) {
        let members = self.subtree(root);
        // All calls go first, so that the root's report counts what its descendants' lost attempts cost.
        members.iter().for_each(|id| self.abandon_calls(*id));
        members.iter().for_each(|id| self.abandon_mail(*id, AskEnding::MemberEnded));
        self.end_one(root, status, error);
        let status = if status == ReportStatus::Closed { status } else { ReportStatus::Cancelled };
        members[1..].iter().for_each(|id| self.end_one(*id, status, None));
    }

    pub(super) fn end_one(&mut self, id: MemberId, status: ReportStatus, error: Option<Failure>) {
        self.release_tasks(id);
        self.emit(id, Event::MemberEnded { status, error });
    }

    /// Drops a member's duty, and gives each of its calls a result, so that its conversation stays well-formed.
    pub(super) fn abandon_calls(&mut self, id: MemberId) {
        let cancelled = |message| status("cancelled", "message", message);
        if matches!(self[id].doing(), Some((_, Doing::Tool))) {
            let message = "The call was cancelled while it ran. Its effect may have happened.";
            self.end_next_call(id, CallEnding::Cancelled, status("interrupted", "message", message));
        }
        self.drop_duty(id, true);
        while let Some((&call, open)) = self.work(id).and_then(|work| work.open.first_key_value()) {
            match open {
                Open::Ask(ask) => self.close_ask(*ask, AskEnding::Cancelled, None),
                Open::Wait(_) | Open::Plan(_) => {
                    self.end_open_call(id, call, CallEnding::Cancelled, cancelled("The call was cancelled."))
                }
            }
        }
        while self.work(id).is_some_and(|work| work.call().is_some()) {
            self.end_next_call(id, CallEnding::Cancelled, cancelled("The call was cancelled before it started."));
        }
    }

    /// Closes the questions to a member, and records its unread mail as undeliverable.
    pub(super) fn abandon_mail(&mut self, id: MemberId, ending: AskEnding) {
        self.close_asks_to(id, ending, Millis(u64::MAX));
        self.withdraw(id, Withdrawal::Undeliverable, |_| true);
    }
}
