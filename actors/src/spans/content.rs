//! What was said, for a runtime that traces it: JSON in the shapes of the GenAI conventions.

use std::borrow::Cow;

use serde_json::{Value, json};
use tracing::{Span, field::display};
use troupe_rules::{Message, Reply, size};

use crate::{Request, cell::Cell};

/// The most of one text that a span holds.
const TEXT_BYTES: usize = 8 << 10;
/// About the most of a conversation. Without it, a trace would grow as the square of its turns.
const HISTORY_BYTES: usize = 16 << 10;

/// Puts a request on the turn's span, which is the current one. Guardrails have seen it by now.
pub(crate) fn sending(cell: &Cell, request: &Request) {
    let Some(span) = cell.shared.traces_content.then(Span::current).filter(|span| !span.is_disabled()) else { return };
    let mut bytes = 0;
    let newest = request.messages().iter().rev().take_while(|message| {
        let has_room = bytes < HISTORY_BYTES;
        bytes += message.bytes().min(TEXT_BYTES);
        has_room
    });
    let first = request.messages().len() - newest.count();
    span.record("gen_ai.system_instructions", display(json!([text(&request.instructions())])))
        .record("gen_ai.input.messages", display(Value::from_iter(request.messages()[first..].iter().map(message))));
}

pub(super) fn prompt(span: &Span, prompt: &str) {
    span.record("gen_ai.input.messages", display(json!([user(prompt)])));
}

pub(super) fn output(span: &Span, output: &str) {
    reply(span, &Reply::say(output), "stop");
}

pub(super) fn reply(span: &Span, reply: &Reply, finish_reason: &str) {
    let mut message = assistant(reply);
    message["finish_reason"] = finish_reason.into();
    span.record("gen_ai.output.messages", display(json!([message])));
}

pub(super) fn arguments(span: &Span, arguments: &str) {
    span.record("gen_ai.tool.call.arguments", &*cut(arguments));
}

pub(super) fn result(span: &Span, result: &str) {
    span.record("gen_ai.tool.call.result", &*cut(result));
}

pub(super) fn cut(text: &str) -> Cow<'_, str> {
    match text.len() {
        ..=TEXT_BYTES => text.into(),
        bytes => format!("{}[cut: it has {bytes} bytes]", size::prefix(text, TEXT_BYTES)).into(),
    }
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(said) => user(said),
        Message::Assistant(reply) => assistant(reply),
        Message::Tool { call, result } => {
            let part = json!({ "type": "tool_call_response", "id": call.to_string(), "response": cut(result) });
            json!({ "role": "tool", "parts": [part] })
        }
    }
}

fn user(said: &str) -> Value {
    json!({ "role": "user", "parts": [text(said)] })
}

fn assistant(reply: &Reply) -> Value {
    let calls = reply.calls.iter().map(|call| {
        let arguments = cut(&call.arguments);
        let arguments: Value = serde_json::from_str(&arguments).unwrap_or_else(|_| arguments.into());
        json!({ "type": "tool_call", "id": call.id.to_string(), "name": call.tool, "arguments": arguments })
    });
    let said = (!reply.text.is_empty()).then(|| text(&reply.text));
    json!({ "role": "assistant", "parts": Value::from_iter(said.into_iter().chain(calls)) })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "content": cut(text) })
}
