//! Fan-out: a committed roster, workers admitted one by one, and one result for the synthesis.

use serde::{Deserialize, Serialize};

use super::{
    Step,
    call::{Carried, status},
};
use crate::{
    Angle, CallEnding, CallId, Code, Event, Failure, FanOut, MemberId, OnFailure, Refusal, ReportStatus, Role, Started,
    ToolCall,
    refusal::{sendable, within},
    report::Brief,
    size,
    state::Plan,
};

#[derive(Deserialize)]
struct Roster {
    tasks: Vec<Angle>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Line<'a> {
    Ran {
        angle: &'a str,
        #[serde(flatten)]
        report: Brief<'a>,
    },
    NeverRan {
        angle: &'a str,
        status: &'static str,
        reason: &'a str,
    },
}

impl Step<'_> {
    pub(super) fn plan(&mut self, id: MemberId, call: &ToolCall) -> Carried {
        let Roster { tasks } = self.parse(id, call)?;
        if self.work(id).is_some_and(|work| work.planned) {
            return Code::Conflict.refuse("this work already has a plan; write the synthesis from its results");
        }
        if tasks.is_empty() {
            return Code::InvalidRequest.refuse("a plan needs at least one task");
        }
        for task in &tasks {
            within("an angle", &task.angle, size::KEY_BYTES)?;
            sendable("a focus", &task.focus)?;
        }
        self.check_place(id)?;
        self.check_instances(id, tasks.len())?;
        self.emit(id, Event::Planned { call: call.id, tasks });
        Ok(None)
    }

    /// Starts the next worker if there is room for it, or ends the plan if nothing more will come of it.
    pub(super) fn settle_plan(&mut self, id: MemberId, call: CallId) {
        let Some(plan) = self.work(id).and_then(|work| work.plan()) else { return };
        let fan_out = self.agent_of(id).and_then(|agent| agent.fan_out.clone());
        if let Some(failed) =
            plan.failed.filter(|_| fan_out.as_ref().is_some_and(|it| it.on_failure == OnFailure::Fail))
        {
            return self.fail_plan(id, call, failed);
        }
        let working = self[id].busy_children.len();
        let hindrance = match (plan.tasks.get(plan.workers.len()).cloned(), fan_out) {
            (Some(_), Some(fan_out)) if working >= fan_out.max_parallel as usize => return,
            (Some(task), Some(fan_out)) => match self.start_worker(id, &fan_out, task) {
                Ok(()) => return self.agenda.wake(id),
                Err(refusal) if refusal.code == Code::ConcurrencyCap => {
                    self.agenda.crowded.insert(id);
                    return;
                }
                Err(refusal) => refusal.message,
            },
            (Some(_), None) => "the agent no longer fans out".into(),
            (None, _) => String::new(),
        };
        // While others work, a hindrance may pass.
        if working == 0 {
            self.end_plan(id, call, &hindrance);
        }
    }

    /// Moves a plan that `max_active` holds back: on if there is room, or to its end if there never will be.
    pub(super) fn uncrowd(&mut self) -> bool {
        let Some(&id) = self.agenda.crowded.first() else { return false };
        let call = self.work(id).and_then(|work| work.open.keys().next().copied());
        match (self.check_active(), call) {
            (Err(_), Some(_)) if self.has_duties() || self.agenda.has_wants() || !self.parked.is_empty() => {
                return false;
            }
            (Err(refusal), Some(call)) if self[id].busy_children.is_empty() => {
                self.end_plan(id, call, &refusal.message)
            }
            (Ok(()), _) => self.agenda.wake(id),
            (Err(_), _) => {}
        }
        self.agenda.crowded.remove(&id)
    }

    fn start_worker(&mut self, id: MemberId, fan_out: &FanOut, Angle { angle, focus }: Angle) -> Result<(), Refusal> {
        self.check_place(id)?;
        self.check_instances(id, 1)?;
        self.check_active()?;
        // A worker is only worth starting if the synthesis can still be paid for after its first turn.
        let first = self.definitions.agent(&fan_out.worker).map(|agent| self.first_turn(agent, None, focus.len()));
        self.check_affordable(None, id, first.unwrap_or_default() + self.next_turn(id, 0).reserved)?;
        let worker = Started { name: self.next_name(&fan_out.worker), agent: fan_out.worker.clone() };
        let task = format!("Angle: {angle}\n\n{focus}").into();
        self.add_member(id, &worker, Role::Worker, Some(angle), self[id].name.clone(), task);
        Ok(())
    }

    fn fail_plan(&mut self, id: MemberId, call: CallId, failed: MemberId) {
        for worker in self[id].busy_children.clone() {
            self.end(worker, ReportStatus::Cancelled, None);
        }
        let report = self[failed].last_report().1;
        let cause = report.error.as_ref().map_or_else(|| report.status.to_string(), Failure::to_string);
        let message = format!("the worker {} ended badly: {cause}", report.name);
        self.end_plan(id, call, &message);
        self.fail(id, ReportStatus::Failed, Failure::new("worker_failed", message));
    }

    fn end_plan(&mut self, id: MemberId, call: CallId, reason: &str) {
        let Some(Plan { tasks, workers, .. }) = self.work(id).and_then(|work| work.plan()) else { return };
        let reports: Vec<_> = workers.iter().map(|worker| self[*worker].last_report().1).collect();
        let lines = tasks.iter().enumerate().map(|(n, Angle { angle, .. })| match reports.get(n) {
            Some(report) => Line::Ran { angle, report: report.brief() },
            None => Line::NeverRan { angle, status: "never_ran", reason },
        });
        let result = status("gathered", "results", lines.collect::<Vec<_>>());
        self.end_open_call(id, call, CallEnding::Returned, result);
    }
}
