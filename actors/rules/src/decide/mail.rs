//! Mail: who may send it, and the bound on a mailbox.

use super::{Step, operator::Caller};
use crate::{
    Code, Event, MailKind, MemberId, OPERATOR, Offset, RUNTIME, Refusal, Talk, Text, Withdrawal, refusal::sendable,
    state::Mail,
};

impl Step<'_> {
    pub(super) fn send(&mut self, caller: Caller, to: &str, text: &Text) -> Result<Offset, Refusal> {
        let to = self.check_mail(caller, to, text)?;
        self.ensure_run();
        Ok(self.post(to, self.name_of(caller), MailKind::Message, text.clone()))
    }

    /// The recipient, if it can take this mail from this sender now.
    pub(super) fn check_mail(&self, caller: Caller, to: &str, text: &str) -> Result<MemberId, Refusal> {
        let id = match caller {
            Caller::Operator => self.check_open().and_then(|()| self.find(to))?,
            Caller::Member(from) => {
                let id = self.find_other(from, to)?;
                let kin = self[id].parent == Some(from) || self[from].parent == Some(id);
                let strict = self.definitions.limits.talk == Talk::Tree
                    || [from, id].iter().any(|end| self[*end].role.is_sub_agent());
                if strict && !kin {
                    return Code::Forbidden
                        .refuse(format!("mail for `{to}` may only pass between a parent and its child"));
                }
                id
            }
        };
        // A closing lead is a closing team, whose members must still be able to finish their work with it.
        if self[id].ended.is_some() || (self[id].closing && id != MemberId::LEAD) {
            return Code::MemberEnded.refuse(format!(
                "`{to}` takes no more mail: it is {}",
                if self[id].closing { "closed".into() } else { self[id].status().to_string() }
            ));
        }
        sendable("the text", text)?;
        let most = self.definitions.limits.mailbox;
        if self.work(id).is_some_and(|work| work.refusable >= most) {
            return Code::MailboxFull
                .refuse(format!("`{to}` has {most} unread messages; try again after its next turn"));
        }
        Ok(id)
    }

    /// The member named `name`, which must not be the caller.
    pub(super) fn find_other(&self, caller: MemberId, name: &str) -> Result<MemberId, Refusal> {
        match self.find(name)? {
            id if id == caller => Code::Oneself.refuse(format!("`{name}` is you; name another member")),
            id => Ok(id),
        }
    }

    pub(super) fn name_of(&self, caller: Caller) -> Text {
        match caller {
            Caller::Operator => OPERATOR.into(),
            Caller::Member(id) => self[id].name.clone(),
        }
    }

    /// Queues mail that has passed its checks, or needs none.
    pub(super) fn post(&mut self, to: MemberId, from: Text, kind: MailKind, text: Text) -> Offset {
        self.emit(to, Event::MailQueued { from, kind, text, ask: None, report: None })
    }

    /// Queues a word from the runtime about the work in hand.
    pub(super) fn notify(&mut self, to: MemberId, text: impl Into<Text>) {
        self.post(to, RUNTIME.into(), MailKind::Notice, text.into());
    }

    pub(super) fn withdraw(&mut self, id: MemberId, reason: Withdrawal, which: impl Fn(&Mail) -> bool) {
        let waiting = self.work(id).into_iter().flat_map(|work| &work.mailbox);
        let mail: Vec<_> = waiting.filter(|mail| which(mail)).map(|mail| mail.id).collect();
        if !mail.is_empty() {
            self.emit(id, Event::MailWithdrawn { mail, reason });
        }
    }
}
