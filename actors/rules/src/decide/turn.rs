//! Turns: admitting them, recording their replies, and the one retry layer.

use std::{fmt::Write, sync::Arc};

use super::{Step, agenda::Ticket, budget::Fit};
use crate::{
    AgentDef, CallId, Cost, Event, Failure, Finish, MemberId, Millis, ModelError, ModelErrorKind, ModelInfo, Outcome,
    Purpose, Reply, ReportStatus, RunStatus, State, Text, Tokens, Usage, conversation, envelope,
    state::{Attempt, BYTES_PER_TOKEN, Payer},
};

/// A cut-off answer is continued this many times.
const CONTINUATIONS: u32 = 2;
/// How many replies in a row may have only malformed calls.
const MALFORMED: u32 = 5;
/// How often one turn may be retried because a refusal taught something.
const LESSONS: u32 = 8;
/// A server that asks for a longer pause than this stops the run.
const LONGEST_PAUSE: Millis = Millis(5 * 60_000);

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
        let warnings = self.warnings(id);
        let turn =
            self.next_turn(id, warnings.iter().map(|(_, notice)| notice.len() + envelope::FRAME_BYTES as usize).sum());
        match self.fit(ticket, turn.reserved) {
            Fit::Held(payer) if held_by == Some(payer) => return false,
            Fit::Held(payer) => self.agenda.hold(ticket, held_by, payer),
            Fit::Spent(payer) => self.out_of_budget(id, payer, turn.reserved),
            Fit::Yes => {
                self.agenda.serve(id);
                warnings.into_iter().for_each(|(payer, notice)| self.warn(id, payer, notice));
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
    fn charge(&self, id: MemberId, attempt: Attempt, tokens: Option<Tokens>, bytes: usize) -> Usage {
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

    fn attempt_failed(&mut self, id: MemberId, attempt: Attempt, error: &ModelError, blocked: bool) {
        use ModelErrorKind as Kind;
        let Some(tries) = self.work(id).map(|work| work.tries.clone()) else { return };
        let (kind, message, mut fallback) = (error.kind, error.message.clone(), self.fallback_of(id) as u32);
        let has_fallback = (fallback as usize + 1) < self.models_of(id).len();
        let has_retries = self.model_of(id).is_some_and(|model| tries.failures < model.retries);
        let hint = error.retry_after_ms.unwrap_or_default();
        let mut retry_at = None;
        // The code of a failure that is not retried, and whether it stops the whole run.
        let verdict = match kind {
            Kind::Passing | Kind::Slip if has_retries && hint <= LONGEST_PAUSE => {
                let pause = if kind == Kind::Slip { Millis(0) } else { self.backoff(tries.failures) };
                // Members that were given the same hint must not all come back at once.
                retry_at = Some(self.clock() + pause.max(hint + Millis(pause.0 / 4)));
                None
            }
            Kind::Cooling => {
                retry_at = Some(self.clock() + hint.min(LONGEST_PAUSE) + self.backoff(0));
                None
            }
            Kind::Passing | Kind::Slip if has_fallback => {
                fallback += 1;
                None
            }
            Kind::Passing if hint > LONGEST_PAUSE => Some(("rate_limited", true)),
            Kind::Learnt if tries.lessons < LESSONS => None,
            Kind::Overflow { .. } if tries.lessons < LESSONS && (self[id].size.compactable || tries.lessons == 0) => {
                None
            }
            Kind::Overflow { .. } => Some(("context_overflow", false)),
            Kind::KeyRefused => Some(("key_refused", true)),
            Kind::QuotaSpent => Some(("quota_spent", true)),
            Kind::Passing | Kind::Slip | Kind::Learnt | Kind::Rejected => Some(("model_error", false)),
        };
        let usage = match error.cost {
            Cost::Nothing => Usage::default(),
            Cost::Unknown => Usage { turns: 0, estimated: true, ..attempt.reserved },
            Cost::Counted(tokens) => Usage { turns: 0, ..self.charge(id, attempt, Some(tokens), 0) },
        };
        self.emit(
            id,
            Event::AttemptFailed {
                kind,
                message: message.clone(),
                usage,
                retry_after_ms: error.retry_after_ms,
                retry_at,
                fallback,
            },
        );
        match verdict {
            _ if blocked => {}
            None if kind == Kind::Slip => self.notify(id, format!("Your last reply was not used: {message}")),
            None => {}
            Some((code @ "rate_limited", _)) => {
                let message =
                    format!("{message} (the server asks for a pause of {} s; resume after it)", hint.0 / 1000);
                self.stop_run(RunStatus::Failed, Failure::new(code, message));
            }
            Some((code, true)) => self.stop_run(RunStatus::Failed, Failure::new(code, message)),
            Some((code, false)) => self.fail(id, ReportStatus::Failed, Failure::new(code, message)),
        }
    }

    /// About half a second, doubling with each failure up to half a minute. The jitter is a hash, so it can be replayed.
    pub(super) fn backoff(&self, failures: u32) -> Millis {
        let middle = (500u64 << failures.min(6)).min(30_000);
        let noise = xxhash_rust::xxh3::xxh3_64_with_seed(self.uid.as_bytes(), self.len);
        Millis(middle * 3 / 4 + noise % (middle / 2))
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
