//! Replay: a log's inputs, decided again under other definitions. It calls nothing.
//!
//! Each step of a log was caused by one command, which its records give away. The rules are deterministic, so under the
//! same definitions the same commands give the same requests, and the first that differs shows what an edit changes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Budget, Call, CallEnding, Command, Conversation, Definitions, Event, MailKind, MemberId, Message, ModelError,
    Offset, Order, Outcome, Prompt, Record, ReportStatus, RunStatus, Start, State, Team, Text, Tokens, Usage, briefing,
    size::prefix,
};

/// What a replay found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replayed {
    /// How many requests were the same, before any that was not.
    pub requests: u64,
    /// The first that was not.
    pub difference: Option<Difference>,
}

/// A request that today's definitions would not make as it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// Whose request it is.
    pub member: Text,
    /// Which of that member's requests, from 1.
    pub request: u64,
    /// The record of the request, or of the step where the two part.
    pub at: Offset,
    /// What differs.
    pub what: String,
}

/// A log, as it was or as it would be now.
#[derive(Default)]
struct Side {
    state: State,
    /// Each member's conversation, and how many requests it has made.
    members: Vec<(Conversation, u64)>,
}

struct Request {
    member: MemberId,
    name: Text,
    number: u64,
    at: Offset,
    model: (Text, u64),
    instructions: String,
    tools: Vec<crate::ToolSpec>,
    /// From the last reply on. The earlier ones were compared with the request before.
    messages: Vec<Message>,
}

impl Side {
    fn take(&mut self, records: &[Record]) -> Vec<Request> {
        let mut requests = Vec::new();
        for record in records {
            if self.state.apply(record).is_err() || !self.state.exists() {
                continue;
            }
            self.members.resize_with(self.state.members.len(), Default::default);
            let (id, (conversation, count)) = (record.member, &mut self.members[record.member.index()]);
            conversation.apply(record.offset, &record.event);
            if let Event::TurnStarted { model, max_output_tokens, .. } = &record.event {
                let messages = conversation.messages();
                let new = messages.iter().rposition(|message| matches!(message, Message::Assistant(_))).unwrap_or(0);
                *count += 1;
                requests.push(Request {
                    member: id,
                    name: self.state[id].name.clone(),
                    number: *count,
                    at: record.offset,
                    model: (model.clone(), *max_output_tokens),
                    instructions: [briefing::instructions(&self.state, id), briefing::introduction(&self.state, id)]
                        .concat(),
                    tools: briefing::tools(&self.state, id),
                    messages: messages[new..].to_vec(),
                });
            }
        }
        requests
    }
}

/// Decides the inputs of `log`, a team's whole log, again under `today`.
pub fn replay(log: &[Record], today: &Definitions) -> Replayed {
    let last = defined_in(log);
    let define = |then: &Definitions| Arc::new(as_of(then, last.unwrap_or(then), today));
    let (mut then, mut now, mut team) = (Side::default(), Side::default(), Team::new(State::default(), true));
    let mut requests = 0;
    for step in log.chunk_by(|_, next| !next.opens_step) {
        let mut records = Vec::new();
        team.set_driving(step.iter().any(|record| needs_driving(&record.event)));
        match command_of(step, &then.state, team.state(), &define) {
            Ok(command) => drop(team.decide(&command, step[0].at, &mut records)),
            Err(what) => {
                let (id, at) = (step[0].member, step[0].offset);
                let member = then.state.members.get(id.index()).map(|member| member.name.clone()).unwrap_or_default();
                let request = then.members.get(id.index()).map_or(0, |(_, count)| *count) + 1;
                return Replayed { requests, difference: Some(Difference { member, request, at, what }) };
            }
        }
        let (was, mut is) = (then.take(step), now.take(&records));
        let differs = |request: &Request, at, what| Replayed {
            requests: 0,
            difference: Some(Difference { member: request.name.clone(), request: request.number, at, what }),
        };
        for was in &was {
            let found =
                is.iter().position(|is| (is.member, &is.name) == (was.member, &was.name)).map(|place| is.remove(place));
            match found.map_or(Some("it would not be made here".into()), |is| compare(was, &is)) {
                Some(what) => return Replayed { requests, ..differs(was, was.at, what) },
                None => requests += 1,
            }
        }
        if let Some(extra) = is.first() {
            return Replayed {
                requests,
                ..differs(extra, step[0].offset, "it would be made here, and was not".into())
            };
        }
    }
    Replayed { requests, difference: None }
}

/// The last definitions that `records` took up.
fn defined_in(records: &[Record]) -> Option<&Definitions> {
    records
        .iter()
        .rev()
        .find_map(|record| if let Event::Defined { definitions } = &record.event { Some(&**definitions) } else { None })
}

/// Today's definitions, as they would have stood when `then` was taken up.
///
/// A budget or limit that was raised along the way, and not edited since, keeps its history. What only user code can
/// decide, such as a guardrail's verdict, is as it was recorded.
fn as_of(then: &Definitions, last: &Definitions, today: &Definitions) -> Definitions {
    let mut merged = Definitions { origin: then.origin.clone(), ..today.clone() };
    if today.budget == last.budget {
        merged.budget = then.budget;
    }
    if today.limits == last.limits {
        merged.limits = then.limits;
    }
    for agent in &mut merged.agents {
        let Some(earlier) = then.agent(&agent.name) else { continue };
        (agent.guarded, agent.sets_up, agent.hands_over) = (earlier.guarded, earlier.sets_up, earlier.hands_over);
        if last.agent(&agent.name).is_some_and(|last| last.budget == agent.budget) {
            agent.budget = earlier.budget;
        }
    }
    merged
}

/// Whether only a team that begins duties, and not one that merely records calls, could have emitted this.
fn needs_driving(event: &Event) -> bool {
    matches!(event, Event::TurnStarted { .. } | Event::ToolStarted { .. } | Event::ChoreStarted { .. })
        || exhausts(event)
}

fn exhausts(event: &Event) -> bool {
    matches!(
        event,
        Event::RunStopped { status: RunStatus::BudgetExhausted, .. }
            | Event::MemberEnded { status: ReportStatus::BudgetExhausted, .. }
    )
}

fn compare(was: &Request, is: &Request) -> Option<String> {
    let names = |request: &Request| request.tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", ");
    let texts = |request: &Request| request.messages.iter().map(Message::text).collect::<Vec<_>>().join("\n");
    if was.model != is.model {
        let show = |(model, cap): &(Text, u64)| format!("{model} with an output cap of {cap}");
        Some(format!("its model was {}, and would be {}", show(&was.model), show(&is.model)))
    } else if was.instructions != is.instructions {
        Some(contrast("its instructions", &was.instructions, &is.instructions))
    } else if names(was) != names(is) {
        Some(format!("its tools were [{}], and would be [{}]", names(was), names(is)))
    } else if let Some((tool, _)) = was.tools.iter().zip(&is.tools).find(|(was, is)| was != is) {
        Some(format!("the description or parameters of its tool `{}` differ", tool.name))
    } else {
        (was.messages != is.messages).then(|| contrast("its messages", &texts(was), &texts(is)))
    }
}

/// Quotes both texts from a little before where they part.
fn contrast(what: &str, was: &str, is: &str) -> String {
    let same = was.bytes().zip(is.bytes()).take_while(|(was, is)| was == is).count();
    let from = was.floor_char_boundary(same.saturating_sub(30));
    format!("{what} had {:?}, and would have {:?}", prefix(&was[from..], 120), prefix(&is[from..], 120))
}

/// The command that caused `step`, for the team as it is `now`. An error says why that team could not be given it.
fn command_of(
    step: &[Record],
    then: &State,
    now: &State,
    define: &impl Fn(&Definitions) -> Arc<Definitions>,
) -> Result<Command, String> {
    if let Some(end) = step.iter().position(|record| matches!(record.event, Event::OperatorCalled { .. })) {
        return Ok(order_of(&step[..=end], then).map_or(Command::Tick, |call| Command::Operator(Box::new(call))));
    }
    let member = step[0].member;
    let ruled = step.iter().map_while(|record| {
        if let Event::GuardrailRuled { ruling } = &record.event { Some(ruling.clone()) } else { None }
    });
    let rulings: Vec<_> = ruled.collect();
    let Some(Record { event, .. }) = step.get(rulings.len()) else { return Ok(Command::Tick) };
    let doing = then.members.get(member.index()).and_then(|_| then.duty(member)).map(|duty| duty.kind);
    let tokens = |usage: Usage| Tokens {
        input: usage.input_tokens,
        cached_input: usage.cached_input_tokens,
        output: usage.output_tokens,
    };
    let outcome = match event {
        Event::TeamCreated { uid } if then.exists() => return Ok(Command::Fork { uid: uid.clone() }),
        Event::TeamCreated { uid } => {
            let definitions = defined_in(step).map(define);
            let history = step.iter().find_map(|record| {
                if let Event::HistoryAdded { messages } = &record.event { Some(messages.clone()) } else { None }
            });
            return Ok(Command::Create {
                uid: uid.clone(),
                definitions: definitions.unwrap_or_default(),
                history: history.unwrap_or_default(),
            });
        }
        Event::Recovered {} | Event::Defined { .. } => {
            let is_loss = |event: &Event| {
                matches!(
                    event,
                    Event::AttemptLost { .. }
                        | Event::CallDropped {}
                        | Event::ToolEnded { ending: CallEnding::Interrupted, .. }
                )
            };
            let lost: foldhash::HashSet<_> =
                step[1..].iter().take_while(|record| is_loss(&record.event)).map(|record| record.member).collect();
            let kept = (0..now.members.len() as u32).map(MemberId).filter(|id| !lost.contains(id));
            return Ok(Command::Recover {
                alive: kept.filter_map(|id| now.duty_id(id)).collect(),
                definitions: defined_in(step).map(define),
            });
        }
        Event::MemberCrashed {} if member.index() < now.members.len() => return Ok(Command::Crashed(member)),
        _ if doing.is_none() => return Ok(Command::Tick),
        Event::Replied { reply, .. } => Outcome::Replied(reply.clone()),
        Event::Compacted { summary, usage, .. } => {
            Outcome::Summarised(summary.clone(), (!usage.estimated).then(|| tokens(*usage)))
        }
        Event::AttemptFailed { kind, message, usage, retry_after_ms, .. } => {
            let cost = match usage {
                Usage { estimated: true, .. } => crate::Cost::Unknown,
                _ if usage.tokens() == 0 => crate::Cost::Nothing,
                _ => crate::Cost::Counted(tokens(*usage)),
            };
            Outcome::AttemptFailed(Box::new(ModelError {
                kind: *kind,
                message: message.clone(),
                retry_after_ms: *retry_after_ms,
                cost,
            }))
        }
        Event::AttemptLost { usage } if *usage == Usage::default() => Outcome::NotBegun,
        // A run that is out of time drops its chores too, and then stops in the same step.
        Event::CallDropped {} if !step.iter().any(|record| exhausts(&record.event)) => Outcome::NotBegun,
        Event::ToolEnded { call, ending, result, .. }
            if Some(*call) == doing.as_ref().and_then(crate::DutyKind::call) =>
        {
            let message =
                || serde_json::from_str::<serde_json::Value>(result).ok()?["message"].as_str().map(Text::from);
            match ending {
                CallEnding::Returned => Outcome::Returned(result.clone()),
                CallEnding::Error => Outcome::Failed(message().unwrap_or_default()),
                CallEnding::Refused => Outcome::Refused(message().unwrap_or_default()),
                CallEnding::Interrupted | CallEnding::Cancelled => return Ok(Command::Tick),
            }
        }
        Event::CallScreened { arguments, .. } => Outcome::Screened(arguments.clone()),
        Event::SetUp { tools, note } => Outcome::SetUp(tools.clone(), note.clone()),
        Event::SetUpFailed { message, .. } => Outcome::Failed(message.clone()),
        Event::HandedOver { note } => Outcome::HandedOver(note.clone()),
        _ => return Ok(Command::Tick),
    };
    match now.members.get(member.index()).and_then(|_| now.duty(member)) {
        Some(duty)
            if doing.as_ref().is_some_and(|doing| {
                doing.call() == duty.kind.call() && std::mem::discriminant(doing) == std::mem::discriminant(&duty.kind)
            }) =>
        {
            Ok(Command::Done { member, duty: duty.id, rulings, outcome })
        }
        _ => {
            Err("the call before it would not be made: it would be refused, wait for an approval, or come later".into())
        }
    }
}

/// The operator's call that caused `step`, which ends with the record of that call.
fn order_of(step: &[Record], then: &State) -> Option<Call> {
    let Event::OperatorCalled { principal, call, .. } = &step.last()?.event else { return None };
    let name = |record: &Record| then.members.get(record.member.index()).map(|member| member.name.clone());
    let mail = step.iter().find_map(|record| match &record.event {
        Event::MailQueued { text, kind, .. } if *kind != MailKind::Report => Some((name(record), text.clone())),
        _ => None,
    });
    let found = step.iter().rev().find_map(|record| {
        Some(match (&**call, &record.event) {
            ("run", Event::PromptQueued { prompt, .. }) => Order::Run(*prompt.clone()),
            ("run", Event::RunStarted { data, budget, .. }) => {
                Order::Run(Prompt { text: mail.clone()?.1, data: data.clone(), budget: **budget })
            }
            ("resume", Event::RunResumed { budget }) => Order::Resume(**budget),
            ("start", Event::MemberStarted { agent, role, label, .. }) => {
                let crate::Choice { instructions, tools, model } = role.choice().cloned().unwrap_or_default();
                Order::Start(Start {
                    agent: agent.clone(),
                    task: mail.clone()?.1,
                    label: label.clone(),
                    instructions,
                    tools,
                    model,
                })
            }
            ("send", Event::MailQueued { text, .. }) => Order::Send { to: name(record)?, text: text.clone() },
            ("ask", Event::AskOpened { deadline, .. }) => Order::Ask {
                to: name(record)?,
                question: mail.clone()?.1,
                timeout_ms: Some(deadline.since(then.clock_at(record.at))),
            },
            ("cancel", Event::RunEnded { .. }) => Order::Cancel { member: None },
            ("cancel", Event::MemberEnded { error: Some(_), .. }) => Order::Cancel { member: name(record) },
            ("close", Event::MemberClosing {}) => Order::Close { member: name(record) },
            ("approve" | "deny", Event::ApprovalDecided { id, approved, reason, .. }) => {
                Order::Decide { id: id.clone(), approved: *approved, reason: reason.clone() }
            }
            _ => return None,
        })
    });
    // What is left is a call that found nothing to do, and was recorded only for its key.
    let order = found.unwrap_or(Order::Resume(Budget::new()));
    Some(Call { principal: principal.clone(), key: Some(format!("replayed-{}", step[0].offset).into()), order })
}
