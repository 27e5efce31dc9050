//! Sub-agents: children that their parent defines, with some of its own tools.

use serde::{Deserialize, Serialize};

use super::{
    Step,
    call::{Carried, started},
    spawn::check_choice,
};
use crate::{
    Choice, Code, Digest, Event, MemberId, OPERATOR, Refusal, Role, Started, SubAgents, Text, ToolCall,
    refusal::{sendable, some_of},
    size,
};

#[derive(Serialize, Deserialize)]
struct Request {
    agent_id: Text,
    system_prompt: Text,
    context: Text,
    tools: Option<Vec<Text>>,
    execution: Option<Execution>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Execution {
    Sync,
    Async,
}

impl Step<'_> {
    pub(super) fn create_sub_agent(&mut self, parent: MemberId, call: &ToolCall) -> Carried {
        let mut request: Request = self.parse(parent, call)?;
        let execution = *request.execution.get_or_insert(Execution::Sync);
        request.tools.get_or_insert_default().sort();
        let digest = Digest::of(&request);
        let child = Started { name: request.agent_id.clone(), agent: self[parent].agent.clone() };
        match self.names.get(&child.name).map(|id| &self[*id]) {
            Some(member)
                if member.parent == Some(parent)
                    && matches!(member.role, Role::SubAgent(_, first) if first == digest) => {}
            Some(_) => {
                return Code::Conflict
                    .refuse(format!("`{}` already names another member; choose another agent_id", child.name));
            }
            None => {
                let choice = Choice { instructions: Some(request.system_prompt), tools: request.tools, model: None };
                self.check_sub_agent(parent, &child.name, &choice, &request.context)?;
                let (role, from) = (Role::SubAgent(Box::new(choice), digest), self[parent].name.clone());
                self.add_member(parent, &child, role, None, from, request.context);
            }
        }
        // A child that has ended is not running, so it gives its last report instead.
        if execution == Execution::Async && self.find(&child.name).is_ok_and(|id| self[id].ended.is_none()) {
            return Ok(Some(started(&child)));
        }
        self.emit(parent, Event::WaitOpened { call: call.id, members: vec![child.name], need: 1, deadline: None });
        Ok(None)
    }

    fn check_sub_agent(&self, parent: MemberId, name: &str, choice: &Choice, context: &str) -> Result<(), Refusal> {
        let numbered =
            name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(agent, _)| agent);
        let reserved = name.eq_ignore_ascii_case(OPERATOR)
            || numbered.is_some_and(|agent| self.definitions.agent(agent).is_some());
        if reserved || !size::is_name(name, size::NAME_BYTES) {
            return Code::InvalidDefinition.refuse(format!(
                "an agent_id is 1 to {} letters, digits, `_` and `-`, and is neither `{OPERATOR}` nor an agent's name with a number",
                size::NAME_BYTES
            ));
        }
        sendable("the context", context)?;
        let own = || self.tools_of(parent).map(|tool| &tool.spec.name);
        check_choice(choice, |name| own().any(|own| own == name), || some_of(own()))?;
        self.check_place(parent)?;

        let Some(agent) = self.agent_of(parent) else { return Ok(()) };
        let SubAgents { max_active, max_retained } = agent.subagents.unwrap_or_default();
        let siblings = || self[parent].children.iter().map(|id| &self[*id]).filter(|child| child.role.is_sub_agent());
        if siblings().filter(|child| child.ended.is_none()).count() >= max_retained as usize {
            return Code::InstanceLimit.refuse(format!("you may keep {max_retained} sub-agents; close one first"));
        }
        if siblings().filter(|child| child.busy).count() >= max_active as usize {
            return Code::ConcurrencyCap
                .refuse(format!("{max_active} sub-agents may work at once; wait for one to finish"));
        }
        self.check_active()?;
        self.check_affordable(Some(parent), parent, self.first_turn(agent, None, context.len()))
    }
}
