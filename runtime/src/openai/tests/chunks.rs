//! What a chat server sends.

use serde_json::{Value, json};

use super::server::Answer;

pub(super) const DONE: &str = "data: [DONE]\n\n";

pub(super) fn event(data: Value) -> String {
    format!("data: {data}\n\n")
}

pub(super) fn delta(delta: Value) -> String {
    event(json!({ "id": "c", "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] }))
}

pub(super) fn say(text: &str) -> String {
    delta(json!({ "content": text }))
}

pub(super) fn call_delta(call: Value) -> String {
    delta(json!({ "tool_calls": [call] }))
}

pub(super) fn finish(reason: &str) -> String {
    event(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }))
}

/// A whole, ordinary answer.
pub(super) fn hello() -> Answer {
    Answer::ok(say("Hello") + &finish("stop") + DONE)
}

/// An error in OpenAI's envelope.
pub(super) fn refuse(status: u16, code: &str, message: &str) -> Answer {
    Answer::status(status, json!({ "error": { "message": message, "type": code, "param": null, "code": code } }))
}
