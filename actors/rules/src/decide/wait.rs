//! Waits and monitors: the two ways to hear of a member's work besides being its parent.

use serde::Deserialize;

use super::{
    Step,
    call::{Carried, status},
    deadlock,
};
use crate::{
    CallEnding, CallId, Code, Event, MemberId, Millis, Refusal, TeamTool, Text, ToolCall, WaitMode, Withdrawal,
    json::to_text, state::Open,
};

#[derive(Deserialize)]
struct Request {
    members: Vec<Text>,
    mode: Option<WaitMode>,
    timeout_ms: Option<Millis>,
}

pub(super) fn check_timeout(timeout: Option<Millis>) -> Result<Option<Millis>, Refusal> {
    if timeout == Some(Millis(0)) { Code::InvalidRequest.refuse("a timeout must be positive") } else { Ok(timeout) }
}

pub(super) fn deadline(open: &Open) -> Option<Millis> {
    if let Open::Wait(wait) = open { wait.deadline } else { None }
}

impl Step<'_> {
    pub(super) fn wait(&mut self, id: MemberId, call: &ToolCall) -> Carried {
        let Request { members, mode, timeout_ms } = self.parse(id, call)?;
        let (members, need) = self.wait_targets(&members, mode.unwrap_or_default())?;
        if members.contains(&id) {
            return Code::Oneself.refuse("you can't wait for yourself; name other members");
        }
        let timeout = check_timeout(timeout_ms)?.or(self.definitions.limits.wait_timeout_ms);
        // With an ask unread, the wait returns at once, and so can't be part of a cycle.
        if self.work(id).is_some_and(|work| work.urgent == 0) && deadlock::waiting(self, id, &members, need) {
            return Code::WouldDeadlock.refuse("those members can't finish until you do, or until you answer them");
        }
        let members = members.iter().map(|member| self[*member].name.clone()).collect();
        let deadline = timeout.map(|timeout| self.clock() + timeout);
        self.emit(id, Event::WaitOpened { call: call.id, members, need, deadline });
        // It gives way now, since a later call of this reply could take that ask out of the mailbox.
        if self.work(id).is_some_and(|work| work.urgent > 0) {
            self.end_wait(id, call.id, false);
        }
        Ok(None)
    }

    /// Ends each of a member's waits that is satisfied, is out of time, or must give way to mail, and moves its plan.
    pub(super) fn settle_open_calls(&mut self, id: MemberId) {
        let Some(work) = self.work(id) else { return };
        let (mut due, mut plan) = (Vec::new(), None);
        for (call, open) in &work.open {
            match open {
                Open::Wait(wait) if wait.finished.len() >= wait.need as usize || work.urgent > 0 => {
                    due.push((*call, false))
                }
                Open::Wait(wait) if wait.deadline.is_some_and(|at| at <= self.clock()) => due.push((*call, true)),
                Open::Plan(_) => plan = Some(*call),
                Open::Wait(_) | Open::Ask(_) => {}
            }
        }
        due.into_iter().for_each(|(call, timed_out)| self.end_wait(id, call, timed_out));
        if let Some(call) = plan {
            self.settle_plan(id, call);
        }
    }

    fn end_wait(&mut self, id: MemberId, call: CallId, timed_out: bool) {
        let Some(Open::Wait(wait)) = self.work(id).and_then(|work| work.open.get(&call)) else { return };
        let waited = self.sort_waited(&wait.members, timed_out, |member| Some(wait.finished.get(&member)?.1.brief()));
        let result = match &waited.finished[..] {
            [report] if *wait.tool == *TeamTool::CreateSubAgent.name() => to_text(report),
            _ => to_text(&waited),
        };
        let returned: foldhash::HashSet<_> = wait.finished.values().map(|(report, _)| *report).collect();
        self.withdraw(id, Withdrawal::Waited, |mail| mail.report.is_some_and(|report| returned.contains(&report)));
        self.end_open_call(id, call, CallEnding::Returned, result);
    }

    pub(super) fn monitor(&mut self, id: MemberId, name: &str) -> Result<Text, Refusal> {
        let target = self.find_other(id, name)?;
        if self[target].ended.is_some() {
            let (at, report) = self[target].last_report();
            self.withdraw(id, Withdrawal::Waited, |mail| mail.report == Some(at));
            return Ok(status("ended", "result", report.brief()));
        }
        if !self[target].monitors.contains(&id) {
            self.emit(id, Event::MonitorAdded { target: self[target].name.clone() });
        }
        Ok(status("monitoring", "member", name))
    }
}
