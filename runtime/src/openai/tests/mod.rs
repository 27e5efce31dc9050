//! The adapter against a loopback server that sends and refuses what real ones do.

mod calls;
mod chunks;
mod echoes;
mod errors;
mod limits;
mod live;
mod prices;
mod requests;
mod responses;
mod server;
mod settings;
mod streams;
mod traces;

use serde_json::{Value, json};
use troupe_rules::CallId;

use self::{
    chunks::*,
    server::{Answer, Server},
    traces::Traces,
};
use super::{Builder, OpenAi};
use crate::{Message, Model, ModelError, ModelErrorKind as Kind, Reply, Request, ToolSpec};

/// Changes a model's settings.
type Set = fn(Builder) -> Builder;

fn tool(name: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: "A tool.".into(), parameters: parameters.into() }
}

fn request(messages: Vec<Message>) -> Request {
    Request::new("Be brief.", messages, Vec::new(), 100)
}

async fn ask(model: &OpenAi) -> Result<Reply, ModelError> {
    model.call(request(vec![Message::user("Hi")])).await
}

/// The error that a new model makes of `answer`.
async fn error_for(answer: Answer) -> ModelError {
    let server = Server::start([answer]).await;
    let error = ask(&server.model()).await.unwrap_err();
    assert_eq!(server.requests().len(), 1, "one call is one request");
    error
}

/// The conversation after `reply`, with its calls numbered from 1 and answered as a team would.
fn after(mut reply: Reply) -> Vec<Message> {
    let mut results = Vec::new();
    for (call, number) in reply.calls.iter_mut().zip(1..) {
        call.id = CallId(number);
        results.push(Message::Tool { call: call.id, result: "ok".into() });
    }
    [vec![Message::user("Hi"), Message::Assistant(reply.into())], results].concat()
}

async fn replay(frames: &[String]) -> Result<Reply, ModelError> {
    replay_with(frames, |builder| builder).await
}

/// What a model makes of a stream, which must be the same when it comes a byte at a time or with CRLF line ends.
async fn replay_with(frames: &[String], set: Set) -> Result<Reply, ModelError> {
    let bodies = [frames.concat(), frames.concat().replace('\n', "\r\n")];
    let answers = bodies.iter().flat_map(|body| [false, true].map(|bytewise| Answer::ok(&**body).bytewise(bytewise)));
    let server = Server::start(answers.collect::<Vec<_>>()).await;
    let model = set(server.builder()).build().unwrap();
    let first = ask(&model).await;
    for way in ["a byte at a time", "with CRLF", "with CRLF, a byte at a time"] {
        assert_eq!(ask(&model).await, first, "{way}");
    }
    assert_eq!(server.requests().len(), 4, "one call is one request");
    first
}
