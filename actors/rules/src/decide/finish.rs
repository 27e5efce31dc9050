//! Finishing a piece of work, with a typed output where the agent has one, and reporting it once.

use serde_json::Value;

use super::{Step, agenda::Want};
use crate::{
    Chore, Event, Failure, MailKind, MemberId, Output, Refusal, ReportStatus, Role, TeamTool, ToolCall, briefing,
};

const CORRECTIONS: u32 = 3;

/// Who is to be mailed a member's next report. Found before the report is made, since making it clears the lists.
pub(super) struct Audience {
    parent: Option<MemberId>,
    monitors: Vec<MemberId>,
}

impl Step<'_> {
    /// The member has answered, and has no mail, open calls or busy children.
    pub(super) fn finish(&mut self, id: MemberId) -> Option<Want> {
        let (agent, work, member) = (self.agent_of(id)?, self.work(id)?, &self[id]);
        let reported = work.owes_report;
        if reported
            && work.output.is_none()
            && TeamTool::Finish.is_offered(&self.definitions, agent, &member.role, false)
        {
            self.correct_output(id, Some("A plain answer is not enough. Call `finish` with your result."));
            return None;
        }
        if reported && agent.hands_over && !work.handed_over && !member.role.is_sub_agent() {
            return Some(Want::Chore(Chore::HandOver));
        }
        let audience = self.audience(id);
        self.emit(id, Event::MemberFinished { reported });
        if reported {
            self.deliver_report(id, audience);
        }
        self.end_if_closed(id);
        None
    }

    /// Takes the value of a `finish` call, which the runtime has checked against the schema.
    pub(super) fn give_output(&mut self, id: MemberId, call: &ToolCall) -> Result<(), Refusal> {
        let mut value: Value = self.parse(id, call)?;
        if self
            .agent_of(id)
            .and_then(|agent| agent.output.as_ref())
            .is_some_and(|schema| briefing::is_wrapped(&schema.to_value()))
        {
            value = value.get_mut(briefing::WRAPPER).map(Value::take).unwrap_or_default();
        }
        let output = Output::from(value);
        self.answer_read_asks(id, output.to_text());
        self.emit(id, Event::OutputGiven { output });
        Ok(())
    }

    /// Uses one of the member's corrections, or fails it if none is left.
    pub(super) fn correct_output(&mut self, id: MemberId, notice: Option<&str>) {
        self.emit(id, Event::OutputCorrected {});
        if let Some(notice) = notice {
            self.notify(id, notice);
        }
        if self.work(id).is_some_and(|work| work.tries.corrections > CORRECTIONS) {
            let message = format!("it gave no output that fits its schema, after {CORRECTIONS} corrections");
            self.fail(id, ReportStatus::Failed, Failure::new("invalid_output", message));
        }
    }

    /// A parent whose wait or plan will return the report is not mailed it too.
    pub(super) fn audience(&self, id: MemberId) -> Audience {
        let member = &self[id];
        let in_plan = |parent| {
            self.work(parent).and_then(|work| work.plan()).is_some_and(|plan| plan.workers.binary_search(&id).is_ok())
        };
        let collects = |parent| {
            member.waiters.iter().any(|(waiter, _)| *waiter == parent)
                || (member.role == Role::Worker && in_plan(parent))
        };
        Audience { parent: member.parent.filter(|parent| !collects(*parent)), monitors: member.monitors.clone() }
    }

    pub(super) fn deliver_report(&mut self, id: MemberId, Audience { parent, monitors }: Audience) {
        // Outside a run nobody is at work to be told, and mail would begin work that no run pays for.
        if self.run.status.has_ended() {
            return;
        }
        let monitors = monitors.into_iter().filter(|monitor| Some(*monitor) != parent).map(|to| (to, MailKind::Notice));
        let readers = parent.map(|to| (to, MailKind::Report)).into_iter().chain(monitors);
        for (to, kind) in readers.filter(|(to, _)| self[*to].ended.is_none()).collect::<Vec<_>>() {
            let (at, report) = self[id].last_report();
            let (from, text) = (report.name.clone(), report.to_mail());
            self.emit(
                to,
                Event::MailQueued {
                    from,
                    kind,
                    text,
                    ask: None,
                    report: Some((at, self[id].ended.unwrap_or(report.status))),
                },
            );
        }
    }
}

impl Audience {
    pub(super) fn without_parent(self) -> Self {
        Self { parent: None, ..self }
    }
}
