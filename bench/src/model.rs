//! A model that answers at once, and a tool that does nothing.
//!
//! A member's task is its whole job, `WIDTH DEPTH STEPS`. Above depth 0 it starts `WIDTH` members and waits for them,
//! in one reply. At depth 0 it calls the tool `STEPS` times, or never answers if `STEPS` is negative.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use serde::Deserialize;
use troupe::{JsonSchema, Model, ModelError, ModelInfo, Reply, Request, Tokens, Tool, ToolCall, json};

/// What every reply and every tool result says: 200 bytes.
pub(crate) fn text() -> String {
    "lorem ipsum dolor si".repeat(10)
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) turns: AtomicU64,
    pub(crate) tools: AtomicU64,
    pub(crate) parked: AtomicU64,
}

/// Counts a call for as long as it is parked.
struct Parked<'a>(&'a Counts);

impl Drop for Parked<'_> {
    fn drop(&mut self) {
        self.0.parked.fetch_sub(1, Relaxed);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Instant(pub(crate) Arc<Counts>);

impl Model for Instant {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new("instant");
        info.context_tokens = None;
        info
    }

    async fn call(&self, request: Request) -> Result<Reply, ModelError> {
        self.0.turns.fetch_add(1, Relaxed);
        let mut job = request.task().split(' ').map(|number| number.parse::<i64>().unwrap_or(0));
        let [width, depth, steps] = std::array::from_fn(|_| job.next().unwrap_or(0));
        let turn = request.messages().len() as i64 / 2;
        let mut reply = Reply::say(text()).using(Tokens::new(100, 50));
        if depth > 0 && turn == 0 {
            // Each parent has an agent of its own for its children, so it knows their names before they start.
            let agent = child_agent(request.member());
            let start = json!({ "agent": agent, "task": format!("{width} {} {steps}", depth - 1) }).to_string();
            reply.calls.extend((0..width).map(|_| ToolCall::new("start", start.as_str())));
            let members: Vec<_> = (1..=width).map(|number| format!("{agent}-{number}")).collect();
            reply = reply.and_call("wait", json!({ "members": members }));
        } else if depth == 0 && steps < 0 {
            self.0.parked.fetch_add(1, Relaxed);
            let _parked = Parked(&self.0);
            std::future::pending::<()>().await;
        } else if depth == 0 && turn < steps {
            reply.calls.push(ToolCall::new("noop", "{}"));
        }
        Ok(reply)
    }
}

/// The agent of the children of the member with this name.
pub(crate) fn child_agent(member: &str) -> String {
    format!("{}m", member.replace('-', ""))
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "troupe::schemars")]
struct Nothing {}

pub(crate) fn noop(counts: &Arc<Counts>) -> Tool {
    let counts = counts.clone();
    Tool::new("noop", "Does nothing.", move |_, Nothing {}| {
        counts.tools.fetch_add(1, Relaxed);
        async { Ok(text()) }
    })
}
