//! Teams on the OpenAI adapter, against a loopback server: what needs both the adapter and the runtime to be right.

#[path = "../../../runtime/src/openai/tests/chunks.rs"]
mod chunks;
mod history;
mod live;
mod retries;
#[allow(dead_code, reason = "the adapter's own tests use the rest")]
#[path = "../../../runtime/src/openai/tests/server.rs"]
mod server;

use futures_util::StreamExt;
use troupe::openai::{Builder, OpenAi};

use self::{
    chunks::{DONE, call_delta, delta, event, finish, hello, refuse},
    server::{Answer, Seen, Server},
};
use crate::harness::*;

/// A stream of these chunks, sent a byte at a time.
fn stream(chunks: &[String]) -> Answer {
    Answer::ok(chunks.concat() + DONE).bytewise(true)
}

/// A whole call of the tool `work`.
fn work(index: u32, id: &str, arguments: &str) -> String {
    call_delta(json!({ "index": index, "id": id, "function": { "name": "work", "arguments": arguments } }))
}

fn worker(model: &OpenAi, probe: &Probe) -> Agent {
    Agent::new("lead", model).tool(probe.tool("work"))
}

fn messages(request: &Seen, role: &str) -> Vec<Value> {
    request.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role).cloned().collect()
}

/// The outcome of the run, with the clock moved past each backoff.
async fn hurried(stage: &Stage) -> TeamView {
    let hurry = stage.team.follow(None).for_each(async |item| {
        if matches!(item.unwrap().event, Event::AttemptFailed { .. }) {
            stage.advance(MINUTE);
        }
    });
    tokio::select! {
        view = stage.outcome() => view,
        () = hurry => panic!("the team closed"),
    }
}
