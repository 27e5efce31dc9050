//! Terse ways to write what a model does.

use troupe::{testing::*, *};

/// A model that takes these lines in turn, and repeats the last. Each is a reply, an error or a [`Line`].
macro_rules! script {
    ($($line:expr),+ $(,)?) => {
        troupe::testing::Scripted::new([$(troupe::testing::Line::from($line)),+])
    };
}
pub(crate) use script;

/// An agent that always gives this answer.
pub(crate) fn saying(name: &str, text: &str) -> Agent {
    Agent::new(name, &script![say(text)])
}

/// An agent whose model never answers.
pub(crate) fn stuck(name: &str) -> Agent {
    Agent::new(name, &script![Line::hang()])
}

pub(crate) fn say(text: impl Into<Text>) -> Reply {
    Reply::say(text)
}

/// The answer that [`Stage::completes`](super::Stage::completes) expects.
pub(crate) fn end() -> Reply {
    say("End.")
}

pub(crate) fn call(tool: &str, arguments: Value) -> Reply {
    Reply::call(tool, arguments)
}

/// Calls a tool with no arguments.
pub(crate) fn use_tool(tool: &str) -> Reply {
    call(tool, json!({}))
}

/// One reply with the calls of all of these.
pub(crate) fn together(replies: impl IntoIterator<Item = Reply>) -> Reply {
    let mut all = Reply::default();
    all.calls.extend(replies.into_iter().flat_map(|reply| reply.calls));
    all
}

pub(crate) fn start(agent: &str) -> Reply {
    start_on(agent, "Work.")
}

pub(crate) fn start_on(agent: &str, task: &str) -> Reply {
    call("start", json!({ "agent": agent, "task": task }))
}

/// Starts the first member of each of these agents, and waits for them all.
pub(crate) fn delegate(agents: &[&str]) -> Reply {
    let members: Vec<_> = agents.iter().map(|agent| format!("{agent}-1")).collect();
    together(agents.iter().map(|agent| start(agent))).and_call("wait", json!({ "members": members }))
}

pub(crate) fn wait(members: &[&str]) -> Reply {
    call("wait", json!({ "members": members }))
}

pub(crate) fn send(to: &str, text: &str) -> Reply {
    call("send", json!({ "to": to, "text": text }))
}

pub(crate) fn ask(to: &str, question: &str) -> Reply {
    call("ask", json!({ "to": to, "question": question }))
}

pub(crate) fn reply(ask_id: &str, text: &str) -> Reply {
    call("reply", json!({ "ask_id": ask_id, "text": text }))
}

pub(crate) fn monitor(member: &str) -> Reply {
    call("monitor", json!({ "member": member }))
}

pub(crate) fn cancel(member: &str) -> Reply {
    call("cancel", json!({ "member": member }))
}

pub(crate) fn close(member: &str) -> Reply {
    call("close", json!({ "member": member }))
}

/// An error that fails the member.
pub(crate) fn rejected(message: &str) -> ModelError {
    ModelError::new(ModelErrorKind::Rejected, message)
}

/// An error that is retried.
pub(crate) fn passing(message: &str) -> ModelError {
    ModelError::new(ModelErrorKind::Passing, message)
}

/// A line that waits at `gate` first.
pub(crate) fn after(gate: &Gate, line: impl Into<Line>) -> Line {
    Line::after(gate, line)
}
