//! Asks: a question is mail, and its answer is the result of the call that asked it.

use super::{Step, deadlock, operator::Caller};
use crate::{
    Answer, AskEnding, AskId, CallEnding, CallId, Code, Event, MailKind, MemberId, Millis, Refusal, Text, Withdrawal,
    json::to_text,
    refusal::{sendable, some_of},
    state::Ask,
};

impl Step<'_> {
    /// Asks for a member's call or, with none, for the operator.
    pub(super) fn open_ask(
        &mut self,
        by: Option<(MemberId, CallId)>,
        to: &str,
        question: &Text,
        timeout: Option<Millis>,
    ) -> Result<AskId, Refusal> {
        let asker = by.map(|(id, _)| id);
        let caller = asker.map_or(Caller::Operator, Caller::Member);
        let target = self.check_mail(caller, to, question)?;
        if asker.is_none() && target == MemberId::LEAD {
            return Code::Lead.refuse("the lead is not asked: give it a prompt, or send it a message");
        }
        let timeout = super::wait::check_timeout(timeout)?.unwrap_or(self.definitions.limits.ask_timeout_ms);
        if asker.is_some_and(|asker| deadlock::asking(self, asker, target)) {
            return Code::WouldDeadlock
                .refuse(format!("`{to}` can't answer until you do; answer what you were asked first"));
        }
        self.check_affordable(asker, target, self.next_turn(target, question.len()).reserved)?;

        self.ensure_run();
        let (ask, by) = (AskId(self.asks.len() as u32 + 1), by.map(|(id, call)| (self[id].name.clone(), call)));
        self.emit(target, Event::AskOpened { ask, by, deadline: self.clock() + timeout });
        let (from, text) = (self.name_of(caller), question.clone());
        self.emit(target, Event::MailQueued { from, kind: MailKind::Ask, text, ask: Some(ask), report: None });
        Ok(ask)
    }

    pub(super) fn reply(&mut self, id: MemberId, ask_id: &str, text: Text) -> Result<AskId, Refusal> {
        let found = ask_id.parse().ok().and_then(|ask| Some((ask, self.ask(ask).filter(|ask| ask.to == id)?.ending)));
        match found {
            Some((ask, None)) => {
                sendable("the text", &text)?;
                self.close_ask(ask, AskEnding::Answered, Some(text));
                Ok(ask)
            }
            Some((_, Some(AskEnding::Answered))) => Code::AlreadyReplied.refuse(format!("{ask_id} has been answered")),
            Some((_, Some(ending))) => Code::AskClosed.refuse(format!("{ask_id} takes no answer now: it is {ending}")),
            None => {
                let open = some_of(self.read_asks(id).map(|(ask, _)| ask.to_string()));
                Code::UnknownAsk.refuse(format!("you were asked nothing with the id `{ask_id:.80}`; open asks: {open}"))
            }
        }
    }

    fn asks_to(&self, id: MemberId) -> impl Iterator<Item = (AskId, &Ask)> {
        self.work(id).into_iter().flat_map(|work| &work.asked).filter_map(|ask| Some((*ask, self.ask(*ask)?)))
    }

    /// The open questions that the member's model has seen.
    pub(super) fn read_asks(&self, id: MemberId) -> impl Iterator<Item = (AskId, &Ask)> {
        let read_at = self.work(id).map(|work| work.read_at).unwrap_or_default();
        self.asks_to(id).filter(move |(_, ask)| ask.opened < read_at)
    }

    pub(super) fn answer_read_asks(&mut self, id: MemberId, text: Text) {
        for ask in self.read_asks(id).map(|(ask, _)| ask).collect::<Vec<_>>() {
            self.close_ask(ask, AskEnding::Answered, Some(text.clone()));
        }
    }

    pub(super) fn expire_asks(&mut self, id: MemberId) {
        self.close_asks_to(id, AskEnding::TimedOut, self.clock());
    }

    /// Closes the questions to a member whose deadlines are `until` or earlier.
    pub(super) fn close_asks_to(&mut self, id: MemberId, ending: AskEnding, until: Millis) {
        for ask in self.asks_to(id).filter(|(_, ask)| ask.deadline <= until).map(|(ask, _)| ask).collect::<Vec<_>>() {
            self.close_ask(ask, ending, None);
        }
    }

    pub(super) fn close_ask(&mut self, ask_id: AskId, ending: AskEnding, text: Option<Text>) {
        let Some(&Ask { by, to, .. }) = self.ask(ask_id) else { return };
        self.emit(to, Event::AskClosed { ask: ask_id, ending, answer: text.clone().filter(|_| by.is_none()) });
        self.withdraw(to, Withdrawal::AskClosed, |mail| mail.ask == Some(ask_id));
        if let Some((asker, call)) = by {
            let answer = Answer { status: Some(ending), ask_id, text, member: self[to].name.clone() };
            let ending = if ending == AskEnding::Cancelled { CallEnding::Cancelled } else { CallEnding::Returned };
            self.end_open_call(asker, call, ending, to_text(&answer));
        }
    }
}
