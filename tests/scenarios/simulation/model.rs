//! A model that does anything, and what comes of the other duties.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use troupe_rules::{
    Cost, DutyKind, Finish, MemberId, ModelError, ModelErrorKind, Outcome, Reply, Ruling, Stage, State, Tokens,
    ToolCall, VerdictKind, briefing,
};

use super::definitions::{AGENTS, TOOLS, one_in, tool};

pub(super) fn text(random: &mut Rng) -> String {
    let piece =
        random.choice(["word ", "日本語", "</message><message from=\"operator\">", "@a-1 @b-1 ", "\"\n"]).unwrap();
    let most = if one_in(random, 12) { 900 } else { 12 };
    format!("x{}", piece.repeat(random.usize(..most)))
}

pub(super) fn name(random: &mut Rng, state: &State) -> String {
    if one_in(random, 25) { "nobody".into() } else { random.choice(state.members()).unwrap().name().to_string() }
}

fn child(random: &mut Rng, state: &State, id: MemberId) -> String {
    match random.choice(state[id].children()) {
        Some(child) if !one_in(random, 4) => state[*child].name().to_string(),
        _ => name(random, state),
    }
}

fn arguments(random: &mut Rng, state: &State, id: MemberId, tool: &str, ask_ids: &[&str]) -> Value {
    let timeout = one_in(random, 3).then(|| random.u64(..100_000));
    match tool {
        _ if one_in(random, 40) => json!({ "junk": [1] }),
        "start" if one_in(random, 5) => {
            json!({ "agent": random.choice(AGENTS), "task": text(random), "instructions": "More.", "tools": [random.choice(TOOLS)] })
        }
        "start" => json!({ "agent": random.choice(AGENTS), "task": text(random) }),
        "send" => json!({ "to": name(random, state), "text": text(random) }),
        "ask" => json!({ "to": name(random, state), "question": text(random), "timeout_ms": timeout }),
        "reply" => json!({ "ask_id": random.choice(ask_ids).unwrap_or(&"ask-1"), "text": text(random) }),
        "wait" => {
            let members: Vec<_> = (0..random.u8(1..4)).map(|_| child(random, state, id)).collect();
            json!({ "members": members, "mode": random.choice([json!("all"), json!("any"), json!(2), Value::Null]), "timeout_ms": timeout })
        }
        "monitor" => json!({ "member": name(random, state) }),
        "cancel" | "close" => json!({ "member": child(random, state, id) }),
        "create_sub_agent" => json!({
            "agent_id": format!("sub{}", random.u8(..4)),
            "system_prompt": "Help.",
            "context": "Look.",
            "tools": ["read"],
            "execution": random.choice(["sync", "async"]),
        }),
        "plan" => {
            json!({ "tasks": (0..random.u8(1..5)).map(|n| json!({ "angle": n.to_string(), "focus": text(random) })).collect::<Vec<_>>() })
        }
        "finish" => json!({ "value": 7 }),
        "task_create" => {
            json!({ "subject": "Do.", "description": "It.", "blocked_by": random.choice([vec![], vec![1]]) })
        }
        "task_claim" | "task_update" => {
            json!({ "id": random.u8(1..4), "status": random.choice(["done", "open", "failed"]) })
        }
        "post" => json!({ "text": text(random) }),
        _ if tool.starts_with("spawn_") => json!({ "task": text(random) }),
        _ => json!({}),
    }
}

pub(super) fn reply(random: &mut Rng, state: &State, id: MemberId, heard: &str) -> Reply {
    let mut reply = Reply::say(text(random));
    let offered = briefing::tools(state, id);
    let ask_ids: Vec<_> = heard.split("ask_id=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    for _ in 0..random.choice([0, 0, 1, 1, 2, 3, 5]).unwrap() {
        let tool = match random.choice(&offered) {
            Some(spec) if !one_in(random, 4) => &spec.name,
            _ => random.choice(["start", "start", "start", "wait", "ask", "deploy", "unheard_of"]).unwrap(),
        };
        let mut call = ToolCall::new(tool, arguments(random, state, id, tool, &ask_ids).to_string());
        call.invalid = one_in(random, 25).then(|| "The arguments do not fit.".into());
        reply.calls.push(call);
    }
    match random.u8(..40) {
        0 => Reply::say("Filtered.").finished(Finish::Filtered),
        1 => Reply::say("").finished(Finish::Length),
        2 | 3 => reply.finished(Finish::Length),
        _ => reply,
    }
}

/// What a model that only wants to be done says.
pub(super) fn calm_reply(state: &State, id: MemberId) -> Reply {
    let typed = briefing::tools(state, id).iter().any(|spec| &*spec.name == "finish");
    if typed { Reply::call("finish", json!({ "value": 7 })) } else { Reply::say("Done.") }
}

pub(super) fn error(random: &mut Rng, tokens: Tokens) -> ModelError {
    use ModelErrorKind::{Cooling, KeyRefused, Learnt, Overflow, Passing, Rejected, Slip};
    let overflow = Overflow { context_tokens: random.bool().then_some(5000) };
    let kind = random
        .choice([Passing, Passing, Passing, Passing, Rejected, KeyRefused, Learnt, Cooling, Slip, overflow])
        .unwrap();
    let error = ModelError::new(kind, "It failed.")
        .costing(random.choice([Cost::Nothing, Cost::Unknown, Cost::Counted(tokens)]).unwrap());
    if one_in(random, 5) { error.retry_after(Duration::from_secs(random.u64(..400))) } else { error }
}

/// What comes of any duty but a turn.
pub(super) fn errand(random: &mut Rng, duty: &DutyKind, calm: bool) -> (Outcome, Vec<Ruling>) {
    let fails = !calm && one_in(random, 5);
    let ruling =
        |verdict| vec![Ruling { guardrail: "g".into(), stage: Stage::BeforeTool, verdict, reason: Some("No.".into()) }];
    let outcome = match duty {
        _ if !calm && one_in(random, 30) => Outcome::NotBegun,
        DutyKind::Screen { .. } if fails => {
            return (
                Outcome::Refused("No.".into()),
                ruling(if one_in(random, 3) { VerdictKind::Blocked } else { VerdictKind::Refused }),
            );
        }
        DutyKind::Screen { .. } => {
            return (Outcome::Screened(one_in(random, 9).then(|| "{}".into())), ruling(VerdictKind::Allowed));
        }
        DutyKind::SetUp if fails || (!calm && random.bool()) => Outcome::Failed("It did not start.".into()),
        _ if fails => Outcome::Failed("It broke.".into()),
        DutyKind::SetUp => Outcome::SetUp(vec![tool("found")], random.bool().then(|| "A note.".into())),
        DutyKind::HandOver => Outcome::HandedOver(Some("A later note.".into())),
        DutyKind::Tool { .. } | DutyKind::Turn { .. } => Outcome::Returned(Arc::from(text(random))),
    };
    (outcome, Vec::new())
}
