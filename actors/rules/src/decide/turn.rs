//! Turns: admitting them, and recording their replies.

use std::{fmt::Write, sync::Arc};

use super::{Step, agenda::Ticket, budget::Fit};
use crate::{
    AgentDef, CallId, Event, Failure, Finish, MemberId, ModelInfo, Outcome, Purpose, Reply, ReportStatus, State, Text,
    Tokens, Usage, conversation, envelope,
    state::{Attempt, BYTES_PER_TOKEN, Payer},
};

/// A cut-off answer is continued this many times.
const CONTINUATIONS: u32 = 2;
/// How many replies in a row may have only malformed calls.
const MALFORMED: u32 = 5;

/// The next turn of a member, before it is reserved.
pub(super) struct Turn {
    purpose: Purpose,
    context_tokens: Option<u64>,
    pub(super) reserved: Usage,
}

impl State {
    /// What a member's next turn would be, with `extra` more bytes of mail.
    pub(super) fn next_turn(&self, id: MemberId, extra: usize) -> Turn {
        let Some(model) = self.model_of(id) else {
            return Turn { purpose: Purpose::Work, context_tokens: None, reserved: Usage::default() };
        };
        let size = &self[id].size;
        let context_tokens = self.context_tokens(id);
        let output = output_cap(model, context_tokens);
        let (tokens, bytes) = self.request_size(id);
        let (mut purpose, mut input) = (Purpose::Work, tokens.saturating_add(bytes + extra as u64));
        let overflowed = self[id].work.as_ref().is_some_and(|work| work.tries.overflowed);
        if let Some(window) = context_tokens
            && size.compactable
            && (overflowed || self.likely_input(id).saturating_add(output) > window / 10 * 9)
        {
            // The summary's request holds the same text in other frames, and is cut to fit the window.
            let whole = input.saturating_add(input / 8).saturating_add(conversation::SUMMARY_FRAME_BYTES);
            (purpose, input) = (
                Purpose::Summary,
                whole.min(conversation::summary_bytes(window, output).saturating_add(self.briefing_bytes(id))),
            );
        }
        Turn { purpose, context_tokens, reserved: model.price.unwrap_or_default().worst(input, output) }
    }

    /// The worst case of the first turn of a new member of `agent`, on a task of `bytes`.
    pub(super) fn first_turn(&self, agent: &AgentDef, model: Option<&Text>, bytes: usize) -> Usage {
        let choice = agent.models.iter().find(|choice| model.is_none_or(|name| choice.name == *name));
        choice.and_then(|choice| choice.chain.first()).map_or_else(Usage::default, |model| {
            let output = output_cap(model, self.window_of(model));
            model.price.unwrap_or_default().worst(agent.briefing_bytes + bytes as u64, output)
        })
    }
}

/// A cap that would leave little of the window for input is lowered.
fn output_cap(model: &ModelInfo, window: Option<u64>) -> u64 {
    match window {
        Some(window) if model.max_output_tokens > window / 2 => (window / 4).max(1),
        _ => model.max_output_tokens,
    }
}

impl Step<'_> {
    /// Begins the oldest turn that fits, or deals with a spent budget. Says whether anything changed.
    pub(super) fn admit_turn(&mut self) -> bool {
        if self.agenda.first_held().into_iter().any(|(ticket, payer)| self.try_turn(ticket, Some(payer))) {
            return true;
        }
        self.agenda.first_turn().is_some_and(|ticket| self.try_turn(ticket, None))
    }

    fn try_turn(&mut self, ticket: Ticket, held_by: Option<Payer>) -> bool {
        let id = ticket.member;
        let news = self.budget_news(id);
        let turn =
            self.next_turn(id, news.iter().map(|(_, notice)| notice.len() + envelope::FRAME_BYTES as usize).sum());
        match self.fit(ticket, turn.reserved) {
            Fit::Held(payer) if held_by == Some(payer) => return false,
            Fit::Held(payer) => self.agenda.hold(ticket, held_by, payer),
            Fit::Spent(payer) => self.out_of_budget(id, payer, turn.reserved),
            Fit::Yes => {
                self.agenda.serve(id);
                for (event, notice) in news {
                    self.emit(id, event);
                    self.notify(id, notice);
                }
                let Turn { purpose, context_tokens, reserved } = turn;
                let model = self.model_of(id).map(|model| model.name.clone()).unwrap_or_default();
                let max_output_tokens = reserved.output_tokens;
                self.emit(id, Event::TurnStarted { purpose, model, context_tokens, max_output_tokens, reserved });
            }
        }
        true
    }

    pub(super) fn turn_done(&mut self, id: MemberId, attempt: Attempt, outcome: &Outcome, blocked: bool) {
        match outcome {
            Outcome::Replied(reply) => self.replied(id, attempt, reply),
            Outcome::Summarised(summary, tokens) => {
                let usage = self.charge(id, attempt, *tokens, summary.text.len());
                self.emit(id, Event::Compacted { summary: summary.clone(), standing: self.standing(id), usage });
            }
            Outcome::AttemptFailed(error) => self.attempt_failed(id, attempt, error, blocked),
            _ => drop(self.emit(id, Event::AttemptLost { usage: Usage::default() })),
        }
    }

    /// What a finished turn cost: what the provider counted, or else an estimate from its size.
    pub(super) fn charge(&self, id: MemberId, attempt: Attempt, tokens: Option<Tokens>, bytes: usize) -> Usage {
        let price = self.model_of(id).and_then(|model| model.price).unwrap_or_default();
        tokens.map(|tokens| price.charge(tokens)).unwrap_or_else(|| {
            let input = self.likely_input(id).min(attempt.reserved.input_tokens);
            let output = (bytes as u64).div_ceil(BYTES_PER_TOKEN).min(attempt.reserved.output_tokens);
            Usage { estimated: true, ..price.charge(Tokens::new(input, output)) }
        })
    }

    fn replied(&mut self, id: MemberId, attempt: Attempt, reply: &Arc<Reply>) {
        let usage = self.charge(id, attempt, reply.tokens, reply.bytes());
        let mut reply = reply.clone();
        if !reply.calls.is_empty() {
            let calls = &mut Arc::make_mut(&mut reply).calls;
            (1..).zip(calls).for_each(|(n, call)| call.id = CallId(self.calls.wrapping_add(n)));
        }
        let (finish, plain) = (reply.finish, reply.calls.is_empty());
        self.emit(id, Event::Replied { reply, usage });
        let (cut_offs, malformed) = self.work(id).map_or((0, 0), |work| (work.tries.cut_offs, work.tries.malformed));
        match finish {
            Finish::Filtered => {
                let error = Failure::new("content_filtered", "the provider's content filter stopped the answer");
                self.fail(id, ReportStatus::Failed, error);
            }
            _ if malformed > MALFORMED => {
                let message = format!(
                    "{malformed} replies in a row had only tool calls whose arguments were cut off or did not fit"
                );
                self.fail(id, ReportStatus::Failed, Failure::new("malformed_calls", message));
            }
            Finish::Length if cut_offs > CONTINUATIONS => {
                let message =
                    format!("the answer was cut off at the output cap {cut_offs} times; raise `max_output_tokens`");
                self.fail(id, ReportStatus::Failed, Failure::new("output_cut_off", message));
            }
            Finish::Length if plain => self.notify(id, "Your answer was cut off. Go on from exactly where it stopped."),
            Finish::Stop if plain => self.answer_read_asks(id, self[id].last_text.clone()),
            Finish::Stop | Finish::Length => {}
        }
    }

    /// What a member must not forget in a summary: its members, and the questions that it owes an answer.
    fn standing(&self, id: MemberId) -> Text {
        const SHOWN: usize = 200;
        let (mut text, children) = (String::new(), &self[id].children);
        let (busy, quiet): (Vec<MemberId>, Vec<MemberId>) = children.iter().rev().partition(|child| self[**child].busy);
        for (n, child) in busy.iter().chain(&quiet).take(SHOWN).enumerate() {
            let heading = if n == 0 { "Members that you started:\n" } else { "" };
            let _ = writeln!(text, "{heading}- {}: {}", self[*child].name, self[*child].status());
        }
        if children.len() > SHOWN {
            let _ = writeln!(text, "- and {} more", children.len() - SHOWN);
        }
        for (ask, question) in self.read_asks(id) {
            let by = question.by.map_or(crate::OPERATOR, |(asker, _)| &self[asker].name);
            let _ = writeln!(
                text,
                "{by} still waits for your answer to ask_id=\"{ask}\" (read_output id \"{}\").",
                question.opened.0 + 1
            );
        }
        text.into()
    }
}
