//! A feed's items as lines.

use std::time::{Duration, UNIX_EPOCH};

use troupe::{Event, Item, Value, json};

use super::text;

/// How much of each field is shown.
const FIELD_CHARS: usize = 160;

/// The item's cursor, time, member and type, and the start of each field that says something.
pub(crate) fn line(item: &Item) -> String {
    let Value::Object(mut fields) = json!(item.event) else { return String::new() };
    let kind = fields.shift_remove("type").unwrap_or_default();
    let fields = match &item.event {
        Event::Defined { definitions } => {
            json!({ "agents": Vec::from_iter(definitions.agents.iter().map(|it| &it.name)) })
        }
        Event::OperatorCalled { principal, call, .. } => json!({ "call": call, "by": principal }),
        Event::RunStarted { principal, .. } => json!({ "by": principal }),
        Event::TurnStarted { purpose, model, .. } => json!({ "purpose": purpose, "model": model }),
        Event::Replied { reply, usage } => {
            let calls = Vec::from_iter(reply.calls.iter().map(|call| format!("{} {}", call.tool, call.arguments)));
            json!({ "tokens": usage.tokens(), "text": reply.text, "calls": calls.join(", ") })
        }
        _ => fields.into(),
    };
    let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from(item.at));
    let (cursor, kind) = (item.cursor.to_string(), kind.as_str().unwrap_or_default());
    let mut line = format!("{cursor:<7} {time} {} {kind}", text::line(&item.member));
    for (name, value) in fields.as_object().into_iter().flatten().filter(|(name, _)| *name != "usage") {
        match value {
            Value::Null => {}
            Value::String(it) if it.is_empty() => {}
            Value::String(it) if it.contains(char::is_whitespace) => {
                line += &format!(" {name}=\"{}\"", text::excerpt(it, FIELD_CHARS));
            }
            Value::String(it) => line += &format!(" {name}={}", text::excerpt(it, FIELD_CHARS)),
            other => line += &format!(" {name}={}", text::excerpt(&other.to_string(), FIELD_CHARS)),
        }
    }
    line
}
