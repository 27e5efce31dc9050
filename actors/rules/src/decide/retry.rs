//! The one retry layer: what follows an attempt that failed.

use super::Step;
use crate::{
    Cost, Event, Failure, MemberId, Millis, ModelError, ModelErrorKind, ReportStatus, RunStatus, Usage, state::Attempt,
};

/// How often one turn may be retried because a refusal taught something.
const LESSONS: u32 = 8;
/// A server that asks for a longer pause than this stops the run.
const LONGEST_PAUSE: Millis = Millis(5 * 60_000);

impl Step<'_> {
    pub(super) fn attempt_failed(&mut self, id: MemberId, attempt: Attempt, error: &ModelError, blocked: bool) {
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
}
