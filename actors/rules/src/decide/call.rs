//! Tool calls: each passes its permission, its guardrails and its approval, in that order, and then is carried out.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Step, agenda::Want, operator::Caller};
use crate::{
    CallEnding, CallId, Chore, Code, Event, MemberId, Millis, NO_SUCH_TOOL, Outcome, Refusal, Start, StartTools,
    Started, TeamTool, Text, ToolCall, definition::listed, json::to_text, refusal::some_of, size, state::Open,
    team_tool::SPAWN_PREFIX,
};

/// What a team tool gave: its result, or nothing while its call stays open.
pub(super) type Carried = Result<Option<Text>, Refusal>;

enum Callee {
    Team(TeamTool),
    Outside { needs_approval: bool },
}

/// A result with one field besides its status.
pub(super) fn status(status: &str, field: &str, value: impl Serialize) -> Text {
    format!(r#"{{"status":"{status}","{field}":{}}}"#, to_text(&value)).into()
}

pub(super) fn started(member: &Started) -> Text {
    status("started", "member", member)
}

/// A schema's parameters in brief: `to (string), timeout_ms (integer, optional)`.
fn outline(schema: &Value) -> String {
    let required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    some_of(schema["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let (kind, optional) =
            (schema["type"].as_str().unwrap_or("any"), if required(name) { "" } else { ", optional" });
        format!("{name} ({kind}{optional})")
    }))
}

impl Step<'_> {
    /// A team tool's arguments.
    pub(super) fn parse<T: DeserializeOwned>(&self, id: MemberId, call: &ToolCall) -> Result<T, Refusal> {
        serde_json::from_str(&call.arguments).map_err(|error| {
            let spec = crate::briefing::tools(self, id).into_iter().find(|spec| spec.name == call.tool);
            let takes = spec.map(|spec| format!("; it takes {}", outline(&spec.parameters.to_value())));
            // The error quotes what was written, which must not crowd out what is allowed.
            let (tool, error) = (&call.tool, error.to_string());
            Code::InvalidRequest
                .because(format!("the arguments do not fit `{tool}`: {error:.200}{}", takes.unwrap_or_default()))
        })
    }

    /// Takes a member's calls in order, until one needs something from outside the rules.
    pub(super) fn make_calls(&mut self, id: MemberId) -> Option<Want> {
        while let Some(work) = self.work(id).filter(|work| work.may_call() && self.is_running()) {
            let (gate, next) = (&work.gate, work.call()?);
            let callee = match self.callee(id, next) {
                Ok(callee) => callee,
                Err((ending, result)) => {
                    // A reply uses one correction at most, since the model has read none of its errors yet.
                    let finishes = |call: &ToolCall| *call.tool == *TeamTool::Finish.name();
                    let bad_output = finishes(next) && next.invalid.is_some() && !work.later_calls().any(finishes);
                    self.end_next_call(id, ending, result);
                    if bad_output {
                        self.correct_output(id, None);
                    }
                    continue;
                }
            };
            let agent = self.agent_of(id)?;
            if agent.guarded && !gate.screened {
                return Some(Want::Chore(Chore::Screen));
            }
            let (needs_approval, tool) = match callee {
                Callee::Outside { needs_approval } => (needs_approval, None),
                Callee::Team(tool) => {
                    let lists = [&agent.approve, &self.definitions.approve];
                    (lists.iter().any(|list| listed(list, tool.name()) || listed(list, &next.tool)), Some(tool))
                }
            };
            if !self.is_approved(id, needs_approval) {
                return None;
            }
            let Some(tool) = tool.filter(|tool| *tool != TeamTool::ReadOutput) else { return Some(Want::Tool) };
            let work = self.work(id)?;
            let call = ToolCall { arguments: work.arguments()?.clone(), ..work.call()?.clone() };
            match self.use_team_tool(id, tool, &call) {
                Ok(Some(result)) => self.end_next_call(id, CallEnding::Returned, result),
                Ok(None) => {}
                Err(refusal) => self.end_next_call(id, CallEnding::Refused, to_text(&refusal)),
            }
        }
        None
    }

    /// What a call calls, if the member may. Permission is checked here, whatever the model was offered.
    fn callee(&self, id: MemberId, call: &ToolCall) -> Result<Callee, (CallEnding, Text)> {
        let error = |message: &str| Err((CallEnding::Error, status("error", "message", message)));
        let refuse = |refusal: Refusal| Err((CallEnding::Refused, to_text(&refusal)));
        let (name, Some(agent)) = (&*call.tool, self.agent_of(id)) else { return error("the agent is gone") };
        if let Some(invalid) = &call.invalid {
            return error(invalid);
        }
        if let Some(tool) = self.tools_of(id).find(|tool| *tool.spec.name == *name) {
            let listed = tool.is_in(&agent.approve) || tool.is_in(&self.definitions.approve);
            let doubted = !tool.repeatable && self[id].doubted.contains(&call.tool);
            return Ok(Callee::Outside { needs_approval: listed || doubted || tool.needs_approval });
        }
        let per_agent = agent.start_tools == StartTools::PerAgent;
        let spawns = per_agent && name.starts_with(SPAWN_PREFIX);
        let denied = listed(&self.definitions.deny, name)
            || agent
                .tools
                .iter()
                .chain(self[id].found_tools())
                .any(|tool| *tool.spec.name == *name && tool.is_in(&self.definitions.deny));
        let offered = || some_of(crate::briefing::tools(self, id).into_iter().map(|spec| spec.name));
        let forbid =
            || refuse(Code::Forbidden.because(format!("you may not call `{name}`; your tools are {}", offered())));
        match TeamTool::named(name).or(spawns.then_some(TeamTool::Start)) {
            _ if denied => refuse(Code::Forbidden.because(format!("nobody in this team may call `{name}`"))),
            // Lists of approvals and denials can name one spawn tool, so `start` must not stand in for it.
            Some(TeamTool::Start) if per_agent && !spawns => forbid(),
            Some(tool) if tool.is_offered(&self.definitions, agent, &self[id].role, id == MemberId::LEAD) => {
                Ok(Callee::Team(tool))
            }
            Some(TeamTool::Start) => refuse(Code::UnknownAgent.because("you may start no agents")),
            Some(_) => forbid(),
            None => error(&format!("{NO_SUCH_TOOL} `{name:.80}`; your tools are {}", offered())),
        }
    }

    fn use_team_tool(&mut self, id: MemberId, tool: TeamTool, call: &ToolCall) -> Carried {
        #[derive(Deserialize)]
        struct Send {
            to: Text,
            text: Text,
        }
        #[derive(Deserialize)]
        struct Ask {
            to: Text,
            question: Text,
            timeout_ms: Option<Millis>,
        }
        #[derive(Deserialize)]
        struct Reply {
            ask_id: Text,
            text: Text,
        }
        #[derive(Deserialize)]
        struct Target {
            member: Text,
        }

        let caller = Caller::Member(id);
        let result = match tool {
            TeamTool::Start => {
                let mut start: Start = self.parse(id, call).map_err(|refusal| self.explain_start(id, refusal))?;
                if let Some(agent) = call.tool.strip_prefix(SPAWN_PREFIX) {
                    start.agent = agent.into();
                }
                started(&self.start(caller, &start)?)
            }
            TeamTool::Send => {
                let Send { to, text } = self.parse(id, call)?;
                status("sent", "id", self.send(caller, &to, &text)?.to_string())
            }
            TeamTool::Ask => {
                let Ask { to, question, timeout_ms } = self.parse(id, call)?;
                return self.open_ask(Some((id, call.id)), &to, &question, timeout_ms).map(|_| None);
            }
            TeamTool::Reply => {
                let Reply { ask_id, text } = self.parse(id, call)?;
                status("sent", "id", self.reply(id, &ask_id, text)?)
            }
            TeamTool::Monitor => self.monitor(id, &self.parse::<Target>(id, call)?.member)?,
            TeamTool::Cancel => {
                let Target { member } = self.parse(id, call)?;
                self.cancel(caller, &member).map(|()| status("cancel_requested", "member", member))?
            }
            TeamTool::Close => {
                let Target { member } = self.parse(id, call)?;
                self.close(caller, &member).map(|()| status("closed", "member", member))?
            }
            TeamTool::Finish => {
                self.give_output(id, call)?;
                to_text(&json!({ "status": "finished" }))
            }
            TeamTool::Wait => return self.wait(id, call),
            TeamTool::CreateSubAgent => return self.create_sub_agent(id, call),
            TeamTool::Plan => return self.plan(id, call),
            TeamTool::TaskCreate => self.create_task(id, call)?,
            TeamTool::TaskClaim => self.claim_task(id, call)?,
            TeamTool::TaskUpdate => self.update_task(id, call)?,
            TeamTool::TaskList => self.list_tasks(),
            TeamTool::Post => self.post_to_board(id, call)?,
            TeamTool::ReadOutput => unreachable!("the runtime carries out read_output"),
        };
        Ok(Some(result))
    }

    pub(super) fn start_tool(&mut self, id: MemberId) {
        if let Some(call) = self.work(id).and_then(|work| work.call()) {
            self.emit(id, Event::ToolStarted { call: call.id, tool: call.tool.clone() });
        }
    }

    /// Records what came of running a tool, or of a screening that did not let it through.
    pub(super) fn tool_done(&mut self, id: MemberId, outcome: &Outcome) {
        let (ending, result) = match outcome {
            Outcome::Returned(result) => (CallEnding::Returned, result.clone()),
            Outcome::Refused(reason) => (CallEnding::Refused, to_text(&Code::Guardrail.because(reason))),
            Outcome::Failed(message) => (CallEnding::Error, status("error", "message", message)),
            _ => unreachable!("a tool call can't come out as {outcome:?}"),
        };
        self.end_next_call(id, ending, result);
    }

    pub(super) fn end_next_call(&mut self, id: MemberId, ending: CallEnding, result: Text) {
        if let Some(call) = self.work(id).and_then(|work| work.call()) {
            self.end_call(id, call.id, call.tool.clone(), ending, result);
        }
    }

    pub(super) fn end_open_call(&mut self, id: MemberId, call: CallId, ending: CallEnding, result: Text) {
        let tool = match self.work(id).and_then(|work| work.open.get(&call)) {
            Some(Open::Wait(wait)) => wait.tool.clone(),
            Some(Open::Ask(_)) => TeamTool::Ask.name().into(),
            Some(Open::Plan(_)) => TeamTool::Plan.name().into(),
            None => return,
        };
        self.end_call(id, call, tool, ending, result);
    }

    fn end_call(&mut self, id: MemberId, call: CallId, tool: Text, ending: CallEnding, mut result: Text) {
        if result.len() > size::RESULT_BYTES {
            let mark =
                format!("\n[cut: the result has {} bytes, and the limit is {}]", result.len(), size::RESULT_BYTES);
            result = [size::prefix(&result, size::RESULT_BYTES - mark.len()), &mark].concat().into();
        }
        self.emit(id, Event::ToolEnded { call, tool, ending, result });
    }
}
