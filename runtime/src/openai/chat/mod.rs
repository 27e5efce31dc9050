//! The chat completions API: how a reply is read, and how it is sent back.

mod calls;
mod echo;

use serde_json::{Value, json};
use troupe_rules::Reply;

use self::{calls::Calls, echo::Echo};
use super::{
    draft::{Draft, Reader, list, text},
    failure::Failure,
};

/// Reads the chunks of a stream, or a whole completion.
#[derive(Default)]
pub(super) struct Chunks {
    calls: Calls,
    echo: Echo,
    /// Whether any event had the shape of a completion.
    recognised: bool,
    /// The first event that did not.
    stray: Option<Value>,
}

impl Reader for Chunks {
    fn read(&mut self, event: Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let choice = &event["choices"][0];
        [&event["x_groq"], choice, &event].into_iter().for_each(|part| draft.used(&part["usage"]));
        if event.get("choices").is_none() {
            self.stray.get_or_insert(event);
            return Ok(());
        }
        self.recognised = true;

        // A stream's last chunk may repeat the whole message beside its delta.
        let whole = !choice["delta"].is_object() && draft.is_blank();
        let message = &choice[if whole { "message" } else { "delta" }];
        draft.say(text(&message["content"]))?;
        for part in list(&message["content"]) {
            match text(&part["type"]) {
                "thinking" => draft.count(self.echo.think(&part["thinking"]))?,
                "text" | "output_text" | "" => draft.say(text(part.get("text").unwrap_or(part)))?,
                _ => {}
            }
        }
        let refusal = text(&message["refusal"]);
        draft.declined |= !refusal.is_empty();
        draft.say(refusal)?;
        draft.count(self.echo.keep(message))?;
        for call in list(&message["tool_calls"]) {
            draft.count(self.calls.add(call, whole))?;
        }
        draft.finished(text(&choice["finish_reason"]))
    }

    fn finish(self, draft: &mut Draft<'_>) -> Result<Option<Value>, Failure> {
        if let Some(stray) = self.stray.filter(|_| !self.recognised) {
            return Err(Failure::NotTheApi(stray.to_string()));
        }
        let extras;
        (draft.calls, extras) = self.calls.finish();
        Ok(self.echo.into_value(extras))
    }
}

/// A message's content. When `marked`, the server is asked to cache the request up to here.
pub(super) fn content(text: &str, marked: bool) -> Value {
    match marked && !text.is_empty() {
        true => json!([{ "type": "text", "text": text, "cache_control": { "type": "ephemeral" } }]),
        false => text.into(),
    }
}

/// The message for an earlier reply, with whatever `echo` holds put back where it came from.
pub(super) fn assistant(reply: &Reply, echo: Value) -> Value {
    // Some servers refuse blank text beside calls, and all take null there.
    let content = Some(&reply.text).filter(|text| !text.trim().is_empty());
    let mut message = json!({ "role": "assistant", "content": content });
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().map(|call| {
            let function = json!({ "name": call.tool, "arguments": call.arguments });
            json!({ "id": call.id.to_string(), "type": "function", "function": function })
        });
        message["tool_calls"] = calls.collect();
    }
    echo::restore(&echo, &mut message);
    message
}
