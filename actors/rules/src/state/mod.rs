//! A team's state, and the questions that can be put to it. Only [`State::apply`] changes it.
//!
//! It holds no conversation, only sizes, so a step costs the same however long the conversations are.

mod apply;
mod apply_call;
mod apply_team;
mod apply_turn;
mod duty;
mod member;
mod view;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Index,
    sync::Arc,
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use self::{
    apply::Broken,
    duty::{Duty, DutyKind},
    member::Member,
    view::{Answer, Approval, MemberView, TeamView, Waited},
};
pub(crate) use self::{
    duty::BYTES_PER_TOKEN,
    member::{Approving, Attempt, Doing, Mail, Open, Plan, Wait, Work},
};
use crate::{
    Accepted, AgentDef, AskEnding, AskId, Budget, CallId, Code, Definitions, Digest, Failure, Json, MemberId, Millis,
    ModelInfo, Offset, Output, Prompt, Refusal, RunId, RunStatus, TaskStatus, Text, ToolDef, Usage, refusal::some_of,
};

/// All that the rules know of one team.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub(crate) uid: Text,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) len: u64,
    /// The wall time of the last record.
    pub(crate) at: Millis,
    /// The team's own clock at the last record. It runs only while a run does.
    pub(crate) clock: Millis,
    #[allow(clippy::vec_box, reason = "a member is large, and a growing team would copy them all")]
    pub(crate) members: Vec<Box<Member>>,
    pub(crate) names: HashMap<Text, MemberId>,
    /// How many members of each agent have been named.
    pub(crate) counts: HashMap<Text, u32>,
    pub(crate) run: Run,
    /// Where each ended run's `RunEnded` is.
    pub(crate) ended_runs: Vec<Offset>,
    pub(crate) prompts: VecDeque<(Prompt, Text)>,
    pub(crate) closed: bool,
    /// Members that are in a model or tool call.
    pub(crate) in_call: u32,
    pub(crate) in_chore: u32,
    /// Members other than the lead that have work.
    pub(crate) active: u32,
    pub(crate) calls: u32,
    pub(crate) asks: Vec<Ask>,
    /// Every approval that was asked for, and whether it has been decided.
    pub(crate) approvals: HashMap<Text, (MemberId, bool)>,
    pub(crate) parked: BTreeSet<MemberId>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) posts: VecDeque<(MemberId, Text)>,
    /// The outcome of each keyed call, by principal and key.
    pub(crate) keys: HashMap<(Text, Text), (Digest, Accepted)>,
    /// The real windows that servers have named, by model.
    pub(crate) windows: BTreeMap<Text, u64>,
}

/// The last run. Once it has ended, its counts are already those that the next run begins with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) id: RunId,
    pub(crate) status: RunStatus,
    pub(crate) principal: Text,
    pub(crate) data: Option<Json>,
    pub(crate) budget: Budget,
    pub(crate) account: Account,
    pub(crate) started: u32,
    pub(crate) output: Option<Output>,
    pub(crate) error: Option<Failure>,
    /// What it had used when it ended.
    pub(crate) ended_with: Usage,
    /// The budget that it had when it ended.
    pub(crate) ended_under: Option<Budget>,
}

/// What is set against one budget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) spent: Usage,
    pub(crate) reserved: Usage,
    time: Millis,
    /// The team's clock when this account's last began to run, while it does.
    pub(crate) since: Option<Millis>,
}

impl Account {
    pub(crate) fn time(&self, clock: Millis) -> Millis {
        self.time + self.since.map_or(Millis(0), |since| clock.since(since))
    }

    fn run_clock(&mut self, running: bool, clock: Millis) {
        if running != self.since.is_some() {
            (self.time, self.since) = (self.time(clock), running.then_some(clock));
        }
    }
}

/// Whose budget it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Payer {
    Run(RunId),
    Member(MemberId),
}

impl Payer {
    /// Whether a notice would call both by one name, as it does the budgets of all runs.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Run(_), Self::Run(_)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ask {
    pub(crate) by: Option<(MemberId, CallId)>,
    pub(crate) to: MemberId,
    pub(crate) opened: Offset,
    pub(crate) deadline: Millis,
    pub(crate) ending: Option<AskEnding>,
    pub(crate) answer: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) subject: Text,
    pub(crate) description: Text,
    pub(crate) blocked_by: Vec<u32>,
    pub(crate) status: TaskStatus,
    pub(crate) creator: MemberId,
    pub(crate) owner: Option<MemberId>,
}

impl Index<MemberId> for State {
    type Output = Member;

    fn index(&self, id: MemberId) -> &Member {
        &self.members[id.index()]
    }
}

impl State {
    /// Names the layout of this type. A checkpoint of any other layout is ignored, and the log is replayed instead.
    pub const LAYOUT: &str = concat!(env!("CARGO_PKG_VERSION"), "/5");

    /// Whether the team has been created.
    pub fn exists(&self) -> bool {
        !self.members.is_empty()
    }

    /// What makes the team's idempotency keys unique.
    pub fn uid(&self) -> &Text {
        &self.uid
    }

    /// The definitions that it last took up.
    pub fn definitions(&self) -> &Arc<Definitions> {
        &self.definitions
    }

    /// The offset of the next record.
    pub fn next_offset(&self) -> Offset {
        Offset(self.len)
    }

    /// The members, in order of starting.
    pub fn members(&self) -> &[Box<Member>] {
        &self.members
    }

    /// The last run, and how it stands.
    pub fn run(&self) -> (RunId, RunStatus) {
        (self.run.id, self.run.status)
    }

    /// The last run that has a prompt, whether it has begun or is queued.
    pub fn last_prompted_run(&self) -> RunId {
        RunId(self.run.id.0 + self.prompts.len() as u32)
    }

    /// The budgets that were given to the unfinished run and the queued prompts, in place of the lead's.
    pub fn given_budgets(&self) -> impl Iterator<Item = Budget> {
        let run = (!self.run.status.has_ended()).then_some(self.run.budget);
        run.into_iter().chain(self.prompts.iter().map(|(prompt, _)| prompt.budget))
    }

    /// Who opened the last run, and its data.
    pub fn run_origin(&self) -> (&Text, Option<&Json>) {
        (&self.run.principal, self.run.data.as_ref())
    }

    /// Where the record of a run's end is, once it has ended.
    pub fn end_of(&self, run: RunId) -> Option<Offset> {
        self.ended_runs.get((run.0 as usize).checked_sub(1)?).copied()
    }

    /// Whether the team has ended for good.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// How many approvals wait for a decision.
    pub fn pending_approvals(&self) -> usize {
        self.parked.len()
    }

    /// What the team has used, over all its runs.
    pub fn usage(&self) -> Usage {
        self.members.first().map(|lead| lead.account.spent).unwrap_or_default()
    }

    /// Whether any member has a duty.
    pub fn has_duties(&self) -> bool {
        self.in_call + self.in_chore > 0
    }

    /// The member with this name.
    pub fn find(&self, name: &str) -> Result<MemberId, Refusal> {
        self.names.get(name).copied().ok_or_else(|| {
            let known = some_of(self.members.iter().map(|member| &member.name));
            Code::UnknownMember.because(format!("no member is named `{name:.80}`; the members are {known}"))
        })
    }

    /// A member, then each of its ancestors.
    pub fn lineage(&self, id: MemberId) -> impl Iterator<Item = MemberId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    /// A member and those under it that have not ended, parents first.
    pub fn subtree(&self, root: MemberId) -> Vec<MemberId> {
        let (mut found, mut next) = (vec![root], 0);
        while let Some(&id) = found.get(next) {
            found.extend(self[id].children.iter().filter(|child| self[**child].ended.is_none()));
            next += 1;
        }
        found
    }

    /// A member's agent, unless it is no longer defined.
    pub(crate) fn agent_of(&self, id: MemberId) -> Option<&AgentDef> {
        self.definitions.agents.get(self[id].agent_index? as usize)
    }

    /// The place of a member's model among its agent's.
    pub(crate) fn model_index(&self, id: MemberId) -> usize {
        let chosen = self[id].role.choice().and_then(|choice| choice.model.as_ref());
        let position = |name| self.agent_of(id)?.models.iter().position(|model| &model.name == name);
        chosen.and_then(position).unwrap_or(0)
    }

    /// A member's model, then its fallbacks.
    pub(crate) fn models_of(&self, id: MemberId) -> &[ModelInfo] {
        let choice = self.agent_of(id).and_then(|agent| agent.models.get(self.model_index(id)));
        choice.map_or(&[], |choice| &choice.chain)
    }

    /// The tools that a member may call, apart from team tools.
    pub fn tools_of(&self, id: MemberId) -> impl Iterator<Item = &ToolDef> {
        let member = &self[id];
        let chosen = member.role.choice().and_then(|choice| choice.tools.as_deref());
        let all =
            self.agent_of(id).into_iter().flat_map(|agent| &agent.tools).chain(member.found_tools.iter().flatten());
        all.filter(move |tool| chosen.is_none_or(|chosen| tool.is_in(chosen)) && !tool.is_in(&self.definitions.deny))
    }

    /// The budget of the last run, or of the next once that has ended.
    pub(crate) fn run_budget(&self) -> Budget {
        self.run.budget.or(self.definitions.budget).or_default_turns()
    }

    /// A member's own budget. A sub-agent has none: it spends its parent's.
    pub(crate) fn budget_of(&self, id: MemberId) -> Option<Budget> {
        self.agent_of(id).map(|agent| agent.budget).filter(|budget| !budget.is_empty() && !self[id].role.is_sub_agent())
    }

    /// The team's clock at the wall time `now`.
    pub(crate) fn clock_at(&self, now: Millis) -> Millis {
        if self.run.status == RunStatus::Running { self.clock + now.since(self.at) } else { self.clock }
    }

    pub(crate) fn ask(&self, id: AskId) -> Option<&Ask> {
        self.asks.get((id.0 as usize).checked_sub(1)?)
    }

    pub(crate) fn task(&self, id: u32) -> Option<&Task> {
        self.tasks.get((id as usize).checked_sub(1)?)
    }
}
