//! Approvals: bound to one call's exact arguments, and decided once, by the operator alone.

use super::{Step, call::status};
use crate::{
    CallEnding, Code, Event, MemberId, Refusal, Text,
    refusal::{some_of, within},
    size,
    state::Approving,
};

impl Step<'_> {
    /// Whether the member's next call may go ahead. If it needs an approval that has not been asked for, this asks.
    pub(super) fn is_approved(&mut self, id: MemberId, needed: bool) -> bool {
        let Some(work) = self.work(id) else { return false };
        match (&work.gate.approving, work.call(), work.arguments()) {
            (Approving::NotAsked, Some(call), Some(arguments)) if needed => {
                // The uid is in the id so that a decision meant for a fork, or for a deleted team, finds nothing.
                let approval = format!("{}-{}", size::prefix(&self.uid, 6), self.approvals.len() + 1).into();
                let arguments = serde_json::from_str::<serde_json::Value>(arguments).unwrap_or_default().into();
                self.emit(id, Event::ApprovalAsked { id: approval, call: call.id, tool: call.tool.clone(), arguments });
                false
            }
            _ => !work.is_parked(),
        }
    }

    pub(super) fn decide_approval(
        &mut self,
        approval: &Text,
        approved: bool,
        reason: Option<Text>,
    ) -> Result<(), Refusal> {
        within("the reason", reason.as_deref().unwrap_or_default(), size::TEXT_BYTES)?;
        let id = match self.approvals.get(approval) {
            Some(&(id, false)) if self.pending_approval(id) == Some(approval) => id,
            Some((_, false)) => {
                return Code::ApprovalClosed.refuse(format!("the call that needed `{approval}` was cancelled"));
            }
            Some((_, true)) => return Code::AlreadyDecided.refuse(format!("`{approval}` has already been decided")),
            None => {
                let pending = some_of(self.parked.iter().filter_map(|id| self.pending_approval(*id)));
                return Code::UnknownApproval
                    .refuse(format!("no approval has the id `{approval:.80}`; pending: {pending}"));
            }
        };
        let by = self.principal.clone().unwrap_or_default();
        self.emit(id, Event::ApprovalDecided { id: approval.clone(), approved, by, reason: reason.clone() });
        if !approved {
            let reason = reason.unwrap_or_else(|| "The operator denied the call.".into());
            self.end_next_call(id, CallEnding::Refused, status("denied", "reason", reason));
        }
        Ok(())
    }

    fn pending_approval(&self, id: MemberId) -> Option<&Text> {
        if let Approving::Asked { id, .. } = &self.work(id)?.gate.approving { Some(id) } else { None }
    }
}
