//! The reasoning and signatures that a model wants back with its reply.
//!
//! They are stored as `{"message": {field: value}, "thinking": text, "calls": [{field: value}]}`, each part optional.

use serde_json::{Map, Value, json};

use crate::openai::draft::{list, text};

const MESSAGE_FIELDS: &[&str] =
    &["reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content"];
/// The fields of a reasoning block whose text is streamed in pieces.
const STREAMED_FIELDS: &[&str] = &["text", "summary", "thinking"];

#[derive(Default)]
pub(super) struct Echo {
    message: Map<String, Value>,
    /// Reasoning that came as parts of the content.
    thinking: String,
}

impl Echo {
    /// Keeps the reasoning fields of a delta, and gives their size.
    pub(super) fn keep(&mut self, delta: &Value) -> usize {
        let mut bytes = 0;
        for (name, piece) in MESSAGE_FIELDS.iter().filter_map(|name| Some((*name, delta.get(name)?))) {
            match (self.message.get_mut(name), piece) {
                (_, Value::Null) => continue,
                (Some(Value::String(kept)), Value::String(more)) => kept.push_str(more),
                (Some(Value::Array(kept)), Value::Array(more)) => more.iter().for_each(|block| add_block(kept, block)),
                _ => drop(self.message.insert(name.into(), piece.clone())),
            }
            bytes += match piece {
                Value::String(text) => text.len(),
                Value::Array(blocks) => blocks.iter().map(block_bytes).sum(),
                other => other.to_string().len(),
            };
        }
        bytes
    }

    /// Keeps a thinking part of the content, and gives its size.
    pub(super) fn think(&mut self, thinking: &Value) -> usize {
        let before = self.thinking.len();
        self.thinking.push_str(text(thinking));
        self.thinking.extend(list(thinking).iter().map(|part| text(&part["text"])));
        self.thinking.len() - before
    }

    pub(super) fn into_value(mut self, calls: Vec<Map<String, Value>>) -> Option<Value> {
        // An empty string stays: a server that needs its reasoning back needs it even when there was none.
        self.message.retain(|_, value| value.as_array().is_none_or(|blocks| !blocks.is_empty()));
        let parts = [
            ("calls", calls.iter().any(|extras| !extras.is_empty()).then(|| json!(calls))),
            ("message", (!self.message.is_empty()).then(|| self.message.into())),
            ("thinking", (!self.thinking.is_empty()).then(|| self.thinking.into())),
        ];
        let echo: Map<_, _> = parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))).collect();
        (!echo.is_empty()).then(|| echo.into())
    }
}

/// Puts what was kept back on an assistant message and its calls.
pub(super) fn restore(echo: &Value, message: &mut Value) {
    copy_fields(&echo["message"], message);
    if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
        list(&echo["calls"]).iter().zip(calls).for_each(|(extras, call)| copy_fields(extras, call));
    }
    if let Some(thinking) = echo.get("thinking") {
        let thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": thinking }] });
        let said = message["content"].as_str().map(|text| json!({ "type": "text", "text": text }));
        message["content"] = [thought].into_iter().chain(said).collect();
    }
}

fn copy_fields(from: &Value, to: &mut Value) {
    if let (Value::Object(from), Value::Object(to)) = (from, to) {
        to.extend(from.clone());
    }
}

/// Joins a piece to the block that it continues, since a signature covers a block's whole text.
fn add_block(blocks: &mut Vec<Value>, piece: &Value) {
    let continued = |last: &&mut Value| {
        last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && text(&last["signature"]).is_empty()
            && STREAMED_FIELDS.iter().any(|name| last[name].is_string())
    };
    let (Some(Value::Object(last)), Value::Object(fields)) = (blocks.last_mut().filter(continued), piece) else {
        return blocks.push(piece.clone());
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match last.get_mut(name) {
            Some(Value::String(kept)) if STREAMED_FIELDS.contains(&name.as_str()) => kept.push_str(text(value)),
            _ => drop(last.insert(name.clone(), value.clone())),
        }
    }
}

/// The size of a block's own text, without the labels that every piece repeats.
fn block_bytes(block: &Value) -> usize {
    STREAMED_FIELDS.iter().chain(&["data", "signature"]).map(|name| text(&block[name]).len()).sum()
}
