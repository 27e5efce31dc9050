//! Beginning a team from earlier messages.

use std::sync::Arc;

use crate::{CallId, Error, Message, Team, api::Address, size};

impl Team {
    /// A handle that begins the lead's conversation with these messages, if its first call makes the team.
    pub fn with_history(&self, messages: impl IntoIterator<Item = Message>) -> Result<Self, Error> {
        Ok(Self {
            link: self.link.clone(),
            address: Address { history: well_formed(messages)?, ..self.address.clone() },
        })
    }
}

/// Checks that earlier messages would make a request that providers accept, and gives their calls ids of our own.
fn well_formed(messages: impl IntoIterator<Item = Message>) -> Result<Arc<[Message]>, Error> {
    let (mut messages, mut bytes) = (Vec::from_iter(messages), 0);
    // Counting down from the top keeps these apart from the ids that the team will make.
    let mut ids = (0..=u32::MAX).rev().map(CallId);
    let mut unanswered = std::collections::VecDeque::new();
    for (number, message) in (1..).zip(&mut messages) {
        bytes += message.bytes();
        let fault = match message {
            _ if bytes > 16 * size::TEXT_BYTES => "takes the history past its limit of 64 MiB",
            Message::Tool { call, .. } => match unanswered.pop_front() {
                Some(id) => {
                    *call = id;
                    continue;
                }
                None => "is a tool result that answers no call",
            },
            _ if !unanswered.is_empty() => "comes before the result of an earlier tool call",
            Message::Assistant(reply) if !reply.calls.is_empty() => {
                for (call, id) in Arc::make_mut(reply).calls.iter_mut().zip(&mut ids) {
                    call.id = id;
                    unanswered.push_back(id);
                }
                continue;
            }
            message if message.text().trim().is_empty() => "is empty",
            _ => continue,
        };
        return Err(Error::Invalid(format!("earlier message {number} {fault}")));
    }
    if unanswered.is_empty() {
        Ok(messages.into())
    } else {
        Err(Error::Invalid("the last earlier tool call has no result".into()))
    }
}
