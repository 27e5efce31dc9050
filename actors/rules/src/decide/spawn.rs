//! Starting members: permissions, limits, and what a specialist's starter may choose.

use super::{Step, operator::Caller};
use crate::{
    AgentDef, Choice, Code, Definitions, Event, MailKind, MemberId, OPERATOR, Refusal, Role, Start, Started, Text,
    briefing,
    definition::listed,
    envelope,
    refusal::{sendable, some_of, within},
    size,
};

impl Step<'_> {
    pub(super) fn start(&mut self, caller: Caller, start: &Start) -> Result<Started, Refusal> {
        let (parent, from, member) = match caller {
            Caller::Operator => (MemberId::LEAD, OPERATOR.into(), None),
            Caller::Member(id) => (id, self[id].name.clone(), Some(id)),
        };
        let allowed = self.agent_of(parent).map_or(&[][..], |agent| &agent.starts);
        let Some(agent) = self.definitions.agent(&start.agent).filter(|agent| allowed.contains(&agent.name)) else {
            let message =
                format!("`{:.80}` is not an agent that you may start; you may start {}", start.agent, some_of(allowed));
            return Code::UnknownAgent.refuse(message);
        };
        sendable("the task", &start.task)?;
        within("the label", start.label.as_deref().unwrap_or_default(), size::KEY_BYTES)?;
        let role = role_for(&self.definitions, agent, start)?;
        self.check_place(parent)?;
        self.check_instances(parent, 1)?;
        self.check_active()?;
        let bytes = start.task.len() + start.instructions.as_ref().map_or(0, |text| text.len());
        self.check_affordable(member, parent, self.first_turn(agent, start.model.as_ref(), bytes))?;

        let started = Started { name: self.next_name(&agent.name), agent: agent.name.clone() };
        self.ensure_run();
        self.add_member(parent, &started, role, start.label.clone(), from, start.task.clone());
        Ok(started)
    }

    /// The one way that a member other than the lead comes to be.
    pub(super) fn add_member(
        &mut self,
        parent: MemberId,
        new: &Started,
        role: Role,
        label: Option<Text>,
        from: Text,
        task: Text,
    ) -> MemberId {
        let (id, parent) = (MemberId(self.members.len() as u32), Some(self[parent].name.clone()));
        self.emit(id, Event::MemberStarted { name: new.name.clone(), agent: new.agent.clone(), parent, role, label });
        self.post(id, from, MailKind::Task, task);
        id
    }

    pub(super) fn next_name(&self, agent: &str) -> Text {
        let mut number = self.counts.get(agent).copied().unwrap_or(0);
        loop {
            number += 1;
            let name = format!("{agent}-{number}");
            if !self.names.contains_key(name.as_str()) {
                return name.into();
            }
        }
    }

    /// Whether the team takes new members, and the tree may go one deeper under `parent`.
    pub(super) fn check_place(&self, parent: MemberId) -> Result<(), Refusal> {
        self.check_open()?;
        let own =
            self.lineage(parent).filter_map(|id| Some(self[id].depth.saturating_add(self.agent_of(id)?.max_depth?)));
        let deepest = own.fold(self.definitions.limits.max_depth, u32::min);
        if self[parent].depth >= deepest {
            return Code::DepthLimit
                .refuse(format!("the tree may go no deeper than {deepest} here; do this work yourself"));
        }
        Ok(())
    }

    /// Whether this run may start `count` more members under `parent`.
    pub(super) fn check_instances(&self, parent: MemberId, count: usize) -> Result<(), Refusal> {
        let room = |most: u32, started: u32| (most.saturating_sub(started + 1), most);
        let own =
            self.lineage(parent).filter_map(|id| Some(room(self.agent_of(id)?.max_instances?, self.started_below(id))));
        let (room, most) = own.fold(room(self.definitions.limits.max_instances, self.run.started), Ord::min);
        if count > room as usize {
            return Code::InstanceLimit
                .refuse(format!("a run may have {most} members here, which leaves room for {room} more"));
        }
        Ok(())
    }

    pub(super) fn check_active(&self) -> Result<(), Refusal> {
        match self.definitions.limits.max_active {
            Some(most) if self.active >= most => {
                Code::ConcurrencyCap.refuse(format!("{most} members may have work at once; wait for one to finish"))
            }
            _ => Ok(()),
        }
    }

    /// Adds what may be chosen to a refusal of `start`'s arguments, if they tried to choose something else.
    pub(super) fn explain_start(&self, id: MemberId, refusal: Refusal) -> Refusal {
        let starts = self.agent_of(id).map_or(&[][..], |agent| &agent.starts);
        let code = if refusal.message.contains("unknown field") { Code::InvalidDefinition } else { refusal.code };
        code.because(format!("{}; you may start {}", refusal.message, some_of(starts)))
    }
}

fn role_for(definitions: &Definitions, agent: &AgentDef, start: &Start) -> Result<Role, Refusal> {
    // Models often fill every optional field with something empty.
    let given = |text: &Option<Text>| text.clone().filter(|text| !text.trim().is_empty());
    let choice =
        Choice { instructions: given(&start.instructions), tools: start.tools.clone(), model: given(&start.model) };
    if !agent.dynamic {
        if choice.instructions.is_some()
            || choice.model.is_some()
            || choice.tools.is_some_and(|tools| !tools.is_empty())
        {
            return Code::InvalidDefinition.refuse(format!("`{}` takes only a task and a label", agent.name));
        }
        return Ok(Role::Member);
    }
    if let Some(model) = choice.model.as_ref().filter(|name| !agent.models.iter().any(|model| model.name == **name)) {
        let models = some_of(agent.models.iter().map(|model| &model.name));
        return Code::InvalidDefinition
            .refuse(format!("`{model:.80}` is not a model of `{}`; choose from {models}", agent.name));
    }
    let own = || definitions.permitted_tools(agent);
    let has = |name: &Text| own().any(|own| own == name) || listed(&agent.toolsets, name);
    check_choice(&choice, has, || some_of(own().chain(&agent.toolsets)))?;
    Ok(Role::Specialist(Box::new(choice)))
}

/// Checks the instructions and tools that a starter chose.
pub(super) fn check_choice(
    choice: &Choice,
    has: impl Fn(&Text) -> bool,
    allowed: impl Fn() -> String,
) -> Result<(), Refusal> {
    let instructions = choice.instructions.as_deref().unwrap_or_default();
    within("the instructions", instructions, size::TEXT_BYTES)?;
    if envelope::tags(instructions, briefing::BLOCK).next().is_some() {
        return Code::InvalidDefinition
            .refuse(format!("instructions may be any text without a <{}> tag", briefing::BLOCK));
    }
    match choice.tools.iter().flatten().find(|name| !has(name)) {
        Some(tool) => {
            Code::InvalidDefinition.refuse(format!("the tool `{tool:.80}` can't be given; choose from {}", allowed()))
        }
        None => Ok(()),
    }
}
