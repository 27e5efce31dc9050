//! Chores: a member's set-up, the screening of its calls, and its hand-over.

use super::Step;
use crate::{Chore, Event, Failure, MemberId, Outcome, ReportStatus};

const SET_UP_TRIES: u32 = 5;

impl Step<'_> {
    pub(super) fn chore_done(&mut self, id: MemberId, chore: Chore, outcome: &Outcome) {
        let Some(work) = self.work(id) else { return };
        let event = match (chore, outcome, work.call()) {
            (Chore::SetUp, Outcome::SetUp(tools, note), _) => Event::SetUp { tools: tools.clone(), note: note.clone() },
            (Chore::SetUp, Outcome::Failed(message), _) => {
                let failures = work.tries.failures;
                self.emit(
                    id,
                    Event::SetUpFailed { message: message.clone(), retry_at: self.clock() + self.backoff(failures) },
                );
                if failures + 1 >= SET_UP_TRIES {
                    self.fail(id, ReportStatus::Failed, Failure::new("setup_failed", message.clone()));
                }
                return;
            }
            (Chore::HandOver, Outcome::HandedOver(note), _) => Event::HandedOver { note: note.clone() },
            (Chore::HandOver, Outcome::Failed(message), _) => {
                let earlier = self[id].note.as_deref().unwrap_or_default();
                Event::HandedOver { note: Some(format!("{earlier}\nThe hand-over failed: {message}").trim().into()) }
            }
            (Chore::Screen, Outcome::Screened(arguments), Some(call)) => {
                Event::CallScreened { call: call.id, arguments: arguments.clone() }
            }
            _ => return self.tool_done(id, outcome),
        };
        self.emit(id, event);
    }
}
