//! The operator's calls. Each becomes the same command that a model's tool call does.

use super::Step;
use crate::{Accepted, Call, Digest, Event, MemberId, Order, Refusal, check_key, check_repeat};

/// Who gives a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Caller {
    Operator,
    Member(MemberId),
}

impl Step<'_> {
    pub(super) fn operate(&mut self, Call { principal, key, order }: &Call) -> Result<Accepted, Refusal> {
        check_key(principal, key.as_deref().unwrap_or_default())?;
        let key = key.as_ref().map(|key| (key.clone(), Digest::of(order)));
        if let Some((key, digest)) = &key
            && let Some((first, accepted)) = self.keys.get(&(principal.clone(), key.clone()))
        {
            return check_repeat(key, *first, *digest).map(|()| accepted.clone());
        }
        if self.closed && !matches!(order, Order::Resume(_) | Order::Close { member: None }) {
            self.check_open()?;
        }

        self.principal = Some(principal.clone());
        let accepted = self.carry_out(order)?;
        // A call that found nothing to do is only worth a record if a key must remember it.
        if self.len > self.first || (key.is_some() && !self.closed) {
            let (principal, call) = (principal.clone(), order.name().into());
            self.emit(MemberId::LEAD, Event::OperatorCalled { principal, call, key, accepted: accepted.clone() });
            self.unpark();
        }
        Ok(accepted)
    }

    fn carry_out(&mut self, order: &Order) -> Result<Accepted, Refusal> {
        let caller = Caller::Operator;
        match order {
            Order::Run(prompt) => return self.prompt(prompt).map(Accepted::Run),
            Order::Resume(budget) => return self.resume(*budget).map(Accepted::Run),
            Order::Start(start) => return self.start(caller, start).map(Accepted::Started),
            Order::Send { to, text } => return self.send(caller, to, text).map(Accepted::Sent),
            Order::Ask { to, question, timeout_ms } => {
                return self.open_ask(None, to, question, *timeout_ms).map(Accepted::Asked);
            }
            Order::Cancel { member } => match self.other_than_lead(member.as_deref()) {
                Some(member) => self.cancel(caller, member)?,
                None => self.cancel_run(),
            },
            Order::Close { member } => match self.other_than_lead(member.as_deref()) {
                Some(member) => self.close(caller, member)?,
                None => self.close_team(),
            },
            Order::Decide { id, approved, reason } => self.decide_approval(id, *approved, reason.clone())?,
        }
        Ok(Accepted::Done)
    }

    /// Naming the lead is the same as naming nobody: its subtree is the run, and its end is the team's.
    fn other_than_lead<'n>(&self, member: Option<&'n str>) -> Option<&'n str> {
        member.filter(|name| **name != *self[MemberId::LEAD].name)
    }
}
