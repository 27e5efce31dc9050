//! The Responses API, with nothing stored on the server: how a reply is read, and how it is sent back.
//!
//! What the model wants back is stored as `{"reasoning": [{"after_calls": count, "item": item}], "phase": phase}`.

use serde_json::{Value, json};
use troupe_rules::{Reply, ToolCall};

use super::{
    draft::{Draft, Reader, arguments, list, text},
    failure::Failure,
};

/// Reads the events of a stream, or a whole response.
#[derive(Default)]
pub(super) struct Items {
    /// The output so far. Deltas are only shown, since each item comes again when it is complete.
    output: Vec<Value>,
    /// Whether any event had the shape of a response.
    recognised: bool,
    /// The first event that did not.
    stray: Option<Value>,
}

impl Reader for Items {
    fn read(&mut self, mut event: Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let kind = text(&event["type"]);
        if !kind.starts_with("response.") && !event["output"].is_array() {
            self.stray.get_or_insert(event);
            return Ok(());
        }
        self.recognised = true;
        match kind {
            "response.output_text.delta" | "response.refusal.delta" => draft.say(text(&event["delta"])),
            "response.output_item.added" => draft.count(1),
            "response.output_item.done" => {
                self.output.push(event["item"].take());
                Ok(())
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                let status = kind.trim_start_matches("response.").to_owned();
                self.close(event["response"].take(), &status, draft)
            }
            kind if kind.starts_with("response.") => draft.count(text(&event["delta"]).len()),
            _ => self.close(event, "completed", draft),
        }
    }

    fn finish(self, draft: &mut Draft<'_>) -> Result<Option<Value>, Failure> {
        if let Some(stray) = self.stray.filter(|_| !self.recognised) {
            return Err(Failure::NotTheApi(stray.to_string()));
        }
        let (mut said, mut reasoning, mut phase) = (String::new(), Vec::new(), Value::Null);
        for mut item in self.output {
            match text(&item["type"]) {
                "message" => {
                    for part in list(&item["content"]) {
                        draft.declined |= part["type"] == "refusal";
                        said.extend([text(&part["text"]), text(&part["refusal"])]);
                    }
                    phase = item["phase"].take();
                }
                "function_call" => draft.calls.push(ToolCall::new(text(&item["name"]), arguments(&item["arguments"]))),
                // An item with no content of its own only points at what the server was told not to store.
                "reasoning" if item["encrypted_content"].is_string() || !list(&item["content"]).is_empty() => {
                    if let Value::Object(fields) = &mut item {
                        fields.retain(|name, value| name != "status" && !value.is_null());
                    }
                    reasoning.push(json!({ "after_calls": draft.calls.len(), "item": item }));
                }
                _ => {}
            }
        }
        if draft.text.is_empty() {
            draft.say(&said)?;
        } else if !said.is_empty() {
            draft.text = said;
        }
        Ok((!reasoning.is_empty() || !phase.is_null()).then(|| json!({ "reasoning": reasoning, "phase": phase })))
    }
}

impl Items {
    fn close(&mut self, mut response: Value, usual_status: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if let Some(Value::Array(output)) = response.get_mut("output").map(Value::take)
            && !output.is_empty()
        {
            self.output = output;
        }
        draft.used(&response["usage"]);
        let reason = response["incomplete_details"]["reason"].as_str().or(response["status"].as_str());
        draft.finished(reason.unwrap_or(usual_status))
    }
}

/// Adds the items for an earlier reply, with its reasoning where it stood among them.
pub(super) fn assistant(reply: &Reply, echo: &Value, mut add: impl FnMut(Value)) {
    let mut reasoning = list(&echo["reasoning"]).iter().peekable();
    let mut add_after = |calls: usize, item: Value| {
        while let Some(kept) = reasoning.next_if(|kept| kept["after_calls"] == calls) {
            add(kept["item"].clone());
        }
        add(item);
    };
    if !reply.text.trim().is_empty() {
        let mut message = json!({ "role": "assistant", "content": reply.text });
        if !echo["phase"].is_null() {
            message["phase"] = echo["phase"].clone();
        }
        add_after(0, message);
    }
    for (at, call) in reply.calls.iter().enumerate() {
        let id = call.id.to_string();
        add_after(
            at,
            json!({ "type": "function_call", "call_id": id, "name": call.tool, "arguments": call.arguments }),
        );
    }
}
