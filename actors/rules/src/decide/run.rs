//! Runs: opening, queueing, parking, stopping, resuming and ending them.
//!
//! | From | On | To |
//! |---|---|---|
//! | ended | a prompt, or an operator's start, send or ask | running |
//! | running | a quiet tree | completed |
//! | running | nothing left but approvals | parked |
//! | running | a failed lead, a refused key, a spent quota or budget | stopped |
//! | parked | any operator's call | running |
//! | stopped | a resume or a new prompt | running |
//! | any unfinished | a cancel | cancelled |

use super::Step;
use crate::{
    AskEnding, Budget, Code, Event, Failure, MailKind, MemberId, OPERATOR, Prompt, Refusal, ReportStatus, RunId,
    RunStatus, Text,
    refusal::{sendable, within},
    size,
    state::Doing,
};

const LEAD: MemberId = MemberId::LEAD;

impl Step<'_> {
    pub(super) fn prompt(&mut self, prompt: &Prompt) -> Result<RunId, Refusal> {
        self.check_open()?;
        sendable("the prompt", &prompt.text)?;
        within("the run's data", prompt.data.as_ref().map_or("", |data| data.as_str()), size::TEXT_BYTES)?;
        self.check_budget(prompt.budget)?;
        let principal = self.principal.clone().unwrap_or_default();
        if self.run.status.has_ended() {
            self.begin_run(principal, Some(prompt));
            return Ok(self.run.id);
        }
        if self.prompts.len() >= self.definitions.limits.mailbox as usize {
            return Code::MailboxFull.refuse(format!("{} prompts are already queued", self.prompts.len()));
        }
        self.emit(LEAD, Event::PromptQueued { prompt: Box::new(prompt.clone()), principal });
        self.resume(Budget::new())
    }

    /// Returns the last run that has a prompt, since resuming goes on through the queued ones.
    pub(super) fn resume(&mut self, budget: Budget) -> Result<RunId, Refusal> {
        self.check_budget(budget)?;
        if !self.run.status.has_ended() && (!self.is_running() || !budget.is_empty()) {
            self.emit(LEAD, Event::RunResumed { budget: Box::new(budget) });
        }
        Ok(self.last_prompted_run())
    }

    fn check_budget(&self, budget: Budget) -> Result<(), Refusal> {
        let fault = self.definitions.agents.first().and_then(|lead| self.definitions.budget_fault(lead, budget));
        fault.map_or(Ok(()), |(_, why)| Code::InvalidRequest.refuse(why))
    }

    /// Refuses new work once the team is closing.
    pub(super) fn check_open(&self) -> Result<(), Refusal> {
        if self[LEAD].closing { Code::TeamClosed.refuse("the team has been closed") } else { Ok(()) }
    }

    /// Opens a run for an operator's call that comes outside one. Call it after the checks, and before the effects.
    pub(super) fn ensure_run(&mut self) {
        if self.run.status.has_ended() {
            self.begin_run(self.principal.clone().unwrap_or_default(), None);
        }
    }

    fn begin_run(&mut self, principal: Text, prompt: Option<&Prompt>) {
        let (data, budget) = prompt.map(|prompt| (prompt.data.clone(), prompt.budget)).unwrap_or_default();
        self.emit(LEAD, Event::RunStarted { principal, data, budget: Box::new(budget) });
        if let Some(prompt) = prompt {
            self.post(LEAD, OPERATOR.into(), MailKind::Prompt, prompt.text.clone());
        }
    }

    /// Between runs, begins the next or closes the team. Says whether a run is running.
    pub(super) fn begin_next_run(&mut self) -> bool {
        if self.run.status.has_ended() && !self.closed {
            if let Some((prompt, principal)) = self.prompts.front().cloned() {
                self.begin_run(principal, Some(&prompt));
            } else if self[LEAD].closing {
                self.end_subtree(LEAD, ReportStatus::Closed, None);
                self.emit(LEAD, Event::TeamClosed {});
            }
        }
        self.is_running()
    }

    pub(super) fn complete_run(&mut self) {
        // A run that only asked a member leaves the lead's last report as it was, and has no output.
        let began = self.ended_runs.last().copied().unwrap_or_default();
        let output =
            self[LEAD].report.as_ref().filter(|(at, _)| *at > began).and_then(|(_, report)| report.output.clone());
        self.emit(LEAD, Event::RunEnded { status: RunStatus::Completed, output, usage: self.run.account.spent });
    }

    pub(super) fn park_if_stuck(&mut self) {
        if !self.parked.is_empty() && !self.has_duties() && !self.agenda.has_wants() {
            self.emit(LEAD, Event::RunStopped { status: RunStatus::Parked, error: None });
        }
    }

    /// Lets a parked run try again. If nothing can move, it parks again in the same step.
    pub(super) fn unpark(&mut self) {
        if self.run.status == RunStatus::Parked {
            self.emit(LEAD, Event::RunResumed { budget: Box::default() });
        }
    }

    /// Stops every member where it is. Tools that are running finish, and are recorded.
    pub(super) fn stop_run(&mut self, status: RunStatus, error: Failure) {
        if self.run.status.is_stopped() {
            return;
        }
        for id in self.subtree(LEAD) {
            if self[id].doing().is_some_and(|(_, doing)| doing != Doing::Tool) {
                self.drop_duty(id, false);
            }
        }
        self.emit(LEAD, Event::RunStopped { status, error: Some(error) });
    }

    /// Cancels every member but the lead, which is left idle.
    pub(super) fn cancel_run(&mut self) {
        if self.run.status.has_ended() {
            return;
        }
        let members = self.subtree(LEAD);
        members.iter().for_each(|id| self.abandon_calls(*id));
        members.iter().for_each(|id| self.abandon_mail(*id, AskEnding::Cancelled));
        members[1..].iter().for_each(|id| self.end_one(*id, ReportStatus::Cancelled, None));
        if self.work(LEAD).is_some() {
            self.emit(LEAD, Event::MemberFinished { reported: false });
        }
        self.emit(LEAD, Event::RunEnded { status: RunStatus::Cancelled, output: None, usage: self.run.account.spent });
    }

    /// Takes no new work, and ends the team once the work in hand is done. A stopped run would never be, so it is cancelled.
    pub(super) fn close_team(&mut self) {
        if !self.closed {
            self.emit(LEAD, Event::MemberClosing {});
        }
        if self.run.status.is_stopped() {
            self.cancel_run();
        }
    }
}
