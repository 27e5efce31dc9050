//! The body of a request. A conversation's messages are encoded as they come, and only copied from then on.

use std::sync::Arc;

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};
use troupe_actors::Request;
use troupe_rules::{Message, Reply, Text, ToolSpec};

use super::{Api, CapField, Settings, chat, quirks::Quirks, responses};

/// What the assistant is made to say where a server needs it to say something.
const FILLER: &str = "Noted.";

/// Everything but the conversation that decides how its messages are written.
#[derive(Clone, PartialEq)]
pub(super) struct Style {
    api: Api,
    origin: Text,
    quirks: Quirks,
    cache_hints: bool,
}

impl Style {
    pub(super) fn new(settings: &Settings, origin: &Text, quirks: Quirks) -> Self {
        let cache_hints = settings.cache_hints.unwrap_or(false);
        Self { api: settings.api.unwrap_or_default(), origin: origin.clone(), quirks, cache_hints }
    }

    /// Adds the items for `messages[at]`. They depend on no later message, so that a request extends the one before.
    fn encode(&self, messages: &[Message], at: usize, items: &mut Vec<Box<RawValue>>) {
        let filler = json!({ "role": "assistant", "content": FILLER });
        let marked = self.cache_hints && at + 1 == messages.len();
        let mut add = |item: Value| items.push(raw(&item));
        match (&messages[at], self.api) {
            (Message::User(text), _) => {
                if self.quirks.strict_roles && at > 0 && !matches!(messages[at - 1], Message::Assistant(_)) {
                    add(filler);
                }
                add(json!({ "role": "user", "content": chat::content(text, marked) }));
            }
            (Message::Assistant(reply), _) if reply.calls.is_empty() && reply.text.trim().is_empty() => add(filler),
            (Message::Assistant(reply), Api::Chat) => add(chat::assistant(reply, self.echo(reply))),
            (Message::Assistant(reply), Api::Responses) => responses::assistant(reply, &self.echo(reply), add),
            (Message::Tool { call, result }, Api::Chat) => {
                let content = chat::content(result, marked);
                add(json!({ "role": "tool", "tool_call_id": call.to_string(), "content": content }));
            }
            (Message::Tool { call, result }, Api::Responses) => {
                add(json!({ "type": "function_call_output", "call_id": call.to_string(), "output": result }));
            }
        }
    }

    /// What this model asked to have back with `reply`, or null.
    fn echo(&self, reply: &Reply) -> Value {
        let own = reply.reasoning.as_ref().filter(|kept| self.quirks.send_reasoning && kept.origin == self.origin);
        own.map(|kept| kept.data.to_value()).unwrap_or_default()
    }

    fn tool(&self, tool: &ToolSpec) -> Value {
        let parameters = troupe_rules::briefing::as_parameters(tool.parameters.to_value());
        let mut function = json!({ "name": tool.name, "description": tool.description, "parameters": parameters });
        if self.api == Api::Chat {
            return json!({ "type": "function", "function": function });
        }
        function["type"] = "function".into();
        // This API's strict mode is on unless it is turned off, and makes every optional argument required.
        function["strict"] = false.into();
        function
    }
}

/// What is kept from one request of a conversation to the next.
pub(super) type Memo = Option<Arc<Encoded>>;

/// The tools, the instructions and the messages that will not change.
#[derive(Clone)]
pub(super) struct Encoded {
    style: Style,
    tools: Option<Box<RawValue>>,
    items: Vec<Box<RawValue>>,
    /// How many of the conversation's messages `items` covers.
    messages: usize,
}

impl Encoded {
    fn new(request: &Request, style: &Style) -> Self {
        let tools: Vec<_> = request.tools().iter().map(|tool| style.tool(tool)).collect();
        let instructions = request.instructions();
        let system = json!({ "role": "system", "content": chat::content(&instructions, style.cache_hints) });
        Self {
            style: style.clone(),
            tools: (!tools.is_empty()).then(|| raw(&tools)),
            items: if instructions.is_empty() { Vec::new() } else { vec![raw(&system)] },
            messages: 0,
        }
    }
}

/// One request, ready to be written.
pub(super) struct Body<'a> {
    fields: &'a Map<String, Value>,
    settled: Arc<Encoded>,
    /// The items of the last message, which the next request may replace.
    last: Vec<Box<RawValue>>,
    max_output_tokens: u64,
}

impl<'a> Body<'a> {
    pub(super) fn new(request: &Request, fields: &'a Map<String, Value>, style: Style) -> Self {
        let messages = request.messages();
        let settled_count = messages.len().saturating_sub(1);
        let settled = request.memo(|memo: &mut Memo| {
            memo.take_if(|kept| kept.style != style || kept.messages > settled_count);
            let kept = memo.get_or_insert_with(|| Arc::new(Encoded::new(request, &style)));
            let encoded = Arc::make_mut(kept);
            (encoded.messages..settled_count).for_each(|at| style.encode(messages, at, &mut encoded.items));
            encoded.messages = settled_count;
            kept.clone()
        });
        let mut last = Vec::new();
        (settled_count..messages.len()).for_each(|at| style.encode(messages, at, &mut last));
        Self { fields, settled, last, max_output_tokens: request.max_output_tokens() }
    }
}

impl Serialize for Body<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Encoded { style: Style { api, quirks, .. }, tools, items, .. } = &*self.settled;
        let (conversation, cap) = match (api, quirks.cap_field) {
            (Api::Chat, CapField::MaxTokens) => ("messages", "max_tokens"),
            (Api::Chat, CapField::MaxCompletionTokens) => ("messages", "max_completion_tokens"),
            (Api::Responses, _) => ("input", "max_output_tokens"),
        };
        let mut body = serializer.serialize_map(None)?;
        self.fields.iter().try_for_each(|(name, value)| body.serialize_entry(name, value))?;
        if quirks.stream_usage {
            body.serialize_entry("stream_options", &json!({ "include_usage": true }))?;
        }
        if *api == Api::Responses && quirks.send_reasoning {
            body.serialize_entry("include", &["reasoning.encrypted_content"])?;
        }
        if let Some(tools) = tools {
            body.serialize_entry("tools", tools)?;
        }
        body.serialize_entry(conversation, &items.iter().chain(&self.last).collect::<Vec<_>>())?;
        // The cap comes last because it alone may differ from one request to the next.
        body.serialize_entry(cap, &self.max_output_tokens)?;
        body.end()
    }
}

/// The fields that depend only on the settings. What is not set is left out, since some servers refuse a null.
pub(super) fn fixed_fields(settings: &Settings) -> Map<String, Value> {
    let responses = settings.api == Some(Api::Responses);
    let effort = settings.reasoning_effort.as_deref();
    let own = [
        ("model", Some(json!(settings.name))),
        ("stream", Some(json!(settings.stream.unwrap_or(true)))),
        ("store", responses.then_some(json!(false))),
        ("temperature", settings.temperature.map(Value::from)),
        ("reasoning_effort", effort.filter(|_| !responses).map(Value::from)),
        ("reasoning", effort.filter(|_| responses).map(|effort| json!({ "effort": effort }))),
    ];
    own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).chain(settings.body.clone()).collect()
}

/// Encodes JSON values, which can't fail.
fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).unwrap_or_default()
}
