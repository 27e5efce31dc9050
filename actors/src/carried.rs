//! What outlives a team's actor: input that it has taken and not answered, a commit in doubt, and running tools.

use std::ops::Range;

use troupe_rules::Code;
use troupe_store::{Head, Lease, StoreError};

use crate::{
    Error,
    cell::{Input, Watcher},
    errand::Sent,
    keeper,
};

/// What one incarnation of the team's actor leaves to the next.
#[derive(Default)]
pub(crate) struct Carried {
    /// Inputs that have been taken from the inbox, and whose commit is not yet known to be durable.
    pub(crate) batch: Vec<Input>,
    /// The lease before that commit and the head after it, once it has been sent to the store.
    pub(crate) in_doubt: Option<(Lease, Head)>,
    /// Duties at these offsets are durable, but no incarnation has yet sent them out.
    pub(crate) unsent: Option<Range<u64>>,
    /// By member.
    pub(crate) errands: Vec<Option<Sent>>,
    pub(crate) watchers: Vec<Watcher>,
    /// Whether anything has been committed since the keeper last asked.
    pub(crate) progressed: bool,
    /// Why the actor stopped, unless it was killed.
    pub(crate) exit: Option<keeper::Exit>,
}

impl Carried {
    /// Whether all who are waiting are calls that were refused.
    pub(crate) fn only_refuses(&self) -> bool {
        let refused =
            |input: &Input| matches!(input, Input::Call(call) if matches!(call.decision, Some(Ok(Err(_)) | Err(_))));
        self.watchers.is_empty() && self.batch.iter().all(refused)
    }

    /// Answers the calls of a batch that is now durable.
    pub(crate) fn acknowledge(&mut self) {
        self.in_doubt = None;
        for input in self.batch.drain(..) {
            if let Input::Call(call) = input
                && let Some(decision) = call.decision
            {
                if let Ok(Ok(accepted)) = &decision {
                    call.ticket.accepted.get_or_init(|| accepted.clone());
                }
                let _ = call.respond.send(decision);
            }
        }
    }

    /// Settles a commit that the last incarnation never heard back about, by how a new owner finds the log.
    pub(crate) fn settle(&mut self, found: Lease) {
        let Some((before, after)) = self.in_doubt.take().filter(|(before, _)| found.head != before.head) else {
            return;
        };
        if found.head == after && found.written_by.is_none_or(|writer| writer == before.owner) {
            self.unsent.get_or_insert(before.head.len..0).end = after.len;
        } else {
            self.unsent = None;
            for input in &mut self.batch {
                if let Input::Call(call) = input {
                    call.decision = Some(Ok(Err(Code::OutcomeUnknown.because("another owner took the team over"))));
                }
            }
        }
        self.acknowledge();
    }

    /// Gives `error` to everyone who is waiting.
    pub(crate) fn fail(&mut self, error: &Error) {
        // A fenced commit is known not to have been written. Any other that was sent may have been.
        let in_doubt =
            self.in_doubt.take().is_some() && !matches!(error, Error::Store(StoreError::Fenced(_)) | Error::ShutDown);
        self.unsent = None;
        for input in self.batch.drain(..) {
            match input {
                Input::Call(call) if in_doubt && call.decision.is_some() => {
                    let _ = call.respond.send(Ok(Err(Code::OutcomeUnknown.because(format!(
                        "the call may have been recorded, and is safe to retry with the same key: {error}"
                    )))));
                }
                Input::Call(call) => drop(call.respond.send(Err(error.clone()))),
                Input::Watch(watcher) => self.watchers.push(watcher),
                _ => {}
            }
        }
        for mut watcher in self.watchers.drain(..) {
            watcher(Err(error));
        }
    }
}
