//! What an operator sees of a team.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Approving, Doing, Open, State};
use crate::{
    AskEnding, AskId, Budget, Choice, Code, Failure, MemberId, Output, Purpose, Refusal, Report, RunId, RunStatus,
    Status, Text, Usage, WaitMode,
};

/// A team as it stands: its last run's outcome, and its tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TeamView {
    /// The team's name.
    pub team: Text,
    /// How the run stands.
    pub status: RunStatus,
    /// The lead's last answer, once the run has completed.
    pub output: Option<Output>,
    /// Why the run stopped.
    pub error: Option<Failure>,
    /// What the team has used, over all its runs.
    pub usage: Usage,
    /// The approvals that wait for a decision.
    pub pending: Vec<Approval>,
    /// Every member, in order of starting.
    pub members: Vec<MemberView>,
    /// The run's number.
    pub run: RunId,
    /// How many prompts wait for this run to end.
    pub queued: u32,
    /// What the run has used.
    pub run_usage: Usage,
    /// The run's budget.
    pub budget: Budget,
    /// Whether the team has ended for good.
    pub closed: bool,
}

impl TeamView {
    /// The output as text, which is empty if there is none.
    pub fn text(&self) -> &str {
        self.output.as_ref().map_or("", Output::as_str)
    }

    /// The output as a Rust type, for a lead that has an output schema.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        let none = || match self.status {
            RunStatus::Completed => serde_json::from_value(Value::Null),
            status => Err(serde::de::Error::custom(format!("the run has no output: it is {status}"))),
        };
        self.output.as_ref().map_or_else(none, Output::parse)
    }

    /// The member with this name.
    pub fn member(&self, name: &str) -> Option<&MemberView> {
        self.members.iter().find(|member| *member.name == *name)
    }
}

/// One member as it stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemberView {
    /// Its name.
    pub name: Text,
    /// Its agent.
    pub agent: Text,
    /// Its parent, unless it is the lead.
    pub parent: Option<Text>,
    /// How it stands.
    pub status: Status,
    /// What it has used itself.
    pub usage: Usage,
    /// What it and its subtree have used.
    pub total: Usage,
    /// Its own budget.
    pub budget: Option<Budget>,
    /// What it is doing: `turn`, `summary`, `retry`, a chore, or the name of a tool.
    pub step: Option<Text>,
    /// The label that its starter gave it.
    pub label: Option<Text>,
    /// How much mail waits for it.
    pub mailbox: u32,
    /// How often its actor has crashed.
    pub restarts: u32,
    /// Why it ended badly.
    pub error: Option<Failure>,
}

/// A call that waits for a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Approval {
    /// What to approve or deny it by.
    pub id: Text,
    /// Who calls.
    pub member: Text,
    /// The tool.
    pub tool: Text,
    /// Exactly what the tool will get.
    pub arguments: Value,
    /// The members from the lead down to the caller.
    pub path: Vec<Text>,
    /// What the caller's starter chose for it, if it is a specialist or a sub-agent.
    pub choice: Option<Choice>,
    /// Whether it is asked because the last call of this tool was interrupted.
    pub after_interruption: bool,
}

/// How a question stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Answer {
    /// How it was settled, or none while it is open.
    pub status: Option<AskEnding>,
    /// The question.
    pub ask_id: AskId,
    /// The answer.
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub text: Option<Text>,
    /// Who was asked.
    pub member: Text,
}

/// What a wait found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename = "waited")]
#[schemars(rename = "Waited")]
#[non_exhaustive]
pub struct Waited<R = Report> {
    /// The last report of each member that has no work left.
    pub finished: Vec<R>,
    /// Those that wait for an approval.
    pub parked: Vec<Text>,
    /// The others.
    pub pending: Vec<Text>,
    /// Whether the time ran out first.
    pub timed_out: bool,
}

impl State {
    /// The team as it stands.
    pub fn view(&self, team: Text) -> TeamView {
        let run = &self.run;
        TeamView {
            team,
            status: run.status,
            output: run.output.clone(),
            error: run.error.clone(),
            usage: self.usage(),
            pending: self.parked.iter().filter_map(|id| self.approval_of(*id)).collect(),
            members: (0..self.members.len() as u32).map(|id| self.member_view(MemberId(id))).collect(),
            run: run.id,
            queued: self.prompts.len() as u32,
            run_usage: run.account.spent + run.ended_with,
            budget: run.ended_under.unwrap_or_else(|| self.run_budget()),
            closed: self.closed,
        }
    }

    fn member_view(&self, id: MemberId) -> MemberView {
        let member = &self[id];
        MemberView {
            name: member.name.clone(),
            agent: member.agent.clone(),
            parent: member.parent.map(|parent| self[parent].name.clone()),
            status: member.status(),
            usage: member.usage,
            total: member.account.spent,
            budget: self.budget_of(id),
            step: self.step_of(id),
            label: member.label.clone(),
            mailbox: member.work.as_ref().map_or(0, |work| work.mailbox.len() as u32),
            restarts: member.restarts,
            error: member.report.as_ref().and_then(|(_, report)| report.error.clone()),
        }
    }

    fn step_of(&self, id: MemberId) -> Option<Text> {
        let work = self[id].work.as_ref()?;
        Some(match (work.doing.map(|(_, doing)| doing), work.open.values().next()) {
            (Some(Doing::Turn(attempt)), _) if attempt.purpose == Purpose::Summary => "summary".into(),
            (Some(Doing::Turn(_)), _) => "turn".into(),
            (Some(Doing::Chore(chore)), _) => chore.to_string().into(),
            (None, _) if work.tries.retry_at.is_some() => "retry".into(),
            (None, Some(Open::Ask(_))) if !work.may_call() => "ask".into(),
            (None, Some(Open::Wait(wait))) if !work.may_call() => wait.tool.clone(),
            (None, Some(Open::Plan(_))) => "plan".into(),
            _ => work.call()?.tool.clone(),
        })
    }

    fn approval_of(&self, id: MemberId) -> Option<Approval> {
        let (member, work) = (&self[id], self[id].work.as_ref()?);
        let Approving::Asked { id: approval, arguments } = &work.gate.approving else { return None };
        let tool = work.call()?.tool.clone();
        let mut path: Vec<_> = self.lineage(id).map(|id| self[id].name.clone()).collect();
        path.reverse();
        Some(Approval {
            id: approval.clone(),
            member: member.name.clone(),
            after_interruption: member.doubted.contains(&tool),
            tool,
            arguments: arguments.to_value(),
            path,
            choice: member.role.choice().cloned(),
        })
    }

    /// How one of the operator's questions stands.
    pub fn answer(&self, ask_id: AskId) -> Result<Answer, Refusal> {
        let Some(ask) = self.ask(ask_id).filter(|ask| ask.by.is_none()) else {
            return Code::UnknownAsk.refuse(format!("the operator has asked no question {ask_id}"));
        };
        Ok(Answer { status: ask.ending, ask_id, text: ask.answer.clone(), member: self[ask.to].name.clone() })
    }

    /// The members of a wait, each once, and how many of them it needs.
    pub fn wait_targets(&self, names: &[Text], mode: WaitMode) -> Result<(Vec<MemberId>, u32), Refusal> {
        let mut members = names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>, _>>()?;
        let mut seen = foldhash::HashSet::default();
        members.retain(|id| seen.insert(*id));
        let need = mode.need(members.len())?;
        Ok((members, need))
    }

    /// What an operator's wait for `members` finds now.
    pub fn waited(&self, members: &[MemberId], timed_out: bool) -> Waited {
        self.sort_waited(members, timed_out, |id| (!self[id].busy).then(|| Report::clone(&self[id].last_report().1)))
    }

    pub(crate) fn sort_waited<R>(
        &self,
        members: &[MemberId],
        timed_out: bool,
        report: impl Fn(MemberId) -> Option<R>,
    ) -> Waited<R> {
        let mut waited = Waited { finished: Vec::new(), parked: Vec::new(), pending: Vec::new(), timed_out };
        for &id in members {
            match report(id) {
                Some(report) => waited.finished.push(report),
                None if self.parked.contains(&id) => waited.parked.push(self[id].name.clone()),
                None => waited.pending.push(self[id].name.clone()),
            }
        }
        waited
    }
}
