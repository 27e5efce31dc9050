//! Checking a model's reply before it is recorded, so that nothing in a conversation can make a later request fail.

use serde::de::IgnoredAny;
use serde_json::Value;
use troupe_rules::{
    Cost, Finish, ModelError, ModelErrorKind, NO_SUCH_TOOL, Reply, SPAWN_PREFIX, TeamTool, ToolCall, ToolSpec, size,
};

use crate::{Kit, schema::Schema};

/// What a reply cost, for an error that takes its place.
pub(crate) fn cost_of(reply: &Reply) -> Cost {
    reply.tokens.map_or(Cost::Unknown, Cost::Counted)
}

/// Marks the calls that can't be run, or says why the whole reply is no use.
pub(crate) fn reply(mut reply: Reply, kit: &Kit, offered: &[ToolSpec]) -> Result<Reply, ModelError> {
    if reply.bytes() > size::REPLY_BYTES {
        let message = format!("the model's reply has {} bytes, and the limit is {}", reply.bytes(), size::REPLY_BYTES);
        return Err(ModelError::new(ModelErrorKind::Rejected, message).costing(cost_of(&reply)));
    }
    if reply.text.trim().is_empty() {
        reply.text = Default::default();
    }
    match reply.finish {
        Finish::Filtered => reply.calls.clear(),
        Finish::Stop if reply.text.is_empty() && reply.calls.is_empty() => {
            return Err(
                ModelError::new(ModelErrorKind::Passing, "the model's reply was empty").costing(cost_of(&reply))
            );
        }
        Finish::Stop | Finish::Length => {}
    }
    let cut_off = (reply.finish == Finish::Length).then_some(reply.calls.len());
    for (number, call) in (1..).zip(&mut reply.calls) {
        let faults = [repair_name(call), repair_arguments(call, cut_off == Some(number))];
        let fault =
            faults.into_iter().flatten().next().or_else(|| arguments(&call.tool, &call.arguments, kit, offered).err());
        call.invalid = fault.map(Into::into);
    }
    Ok(reply)
}

/// Providers refuse a history that holds a name that they would not allow for a tool.
fn repair_name(call: &mut ToolCall) -> Option<String> {
    if size::is_name(&call.tool, size::NAME_BYTES) {
        return None;
    }
    let written = std::mem::replace(&mut call.tool, "invalid_tool_name".into());
    Some(format!("{NO_SUCH_TOOL} `{written:.80}`"))
}

fn repair_arguments(call: &mut ToolCall, cut_off: bool) -> Option<String> {
    let written = call.arguments.trim();
    let fault = match serde_json::from_str::<IgnoredAny>(written) {
        Ok(_) if written.starts_with('{') => return None,
        _ if cut_off => Some("the arguments were cut off at the output cap, so send less at once".to_owned()),
        _ if matches!(written, "" | "null") => None,
        Ok(_) => Some("the arguments are not a JSON object".to_owned()),
        Err(error) => Some(format!("the arguments are not valid JSON ({error})")),
    };
    let fault = fault.map(|fault| format!("{fault}: {}", size::prefix(written, 500)));
    call.arguments = "{}".into();
    fault
}

/// Checks arguments against their tool's schema. The rules check those of the team tools, and unknown tools.
pub(crate) fn arguments(tool: &str, arguments: &str, kit: &Kit, offered: &[ToolSpec]) -> Result<(), String> {
    let found;
    let schema = match (kit.tools.get(tool), TeamTool::named(tool)) {
        (Some((_, schema)), _) => Some(schema),
        (None, Some(TeamTool::Finish)) => {
            kit.finish.as_ref().filter(|_| offered.iter().any(|spec| *spec.name == *tool))
        }
        (None, None) if !kit.equipment.is_empty() && !tool.starts_with(SPAWN_PREFIX) => {
            let spec = offered.iter().find(|spec| *spec.name == *tool);
            found = spec.and_then(|spec| Schema::new(&spec.parameters.to_value()).ok());
            found.as_ref()
        }
        (None, _) => None,
    };
    let Some(schema) = schema else { return Ok(()) };
    let value: Value = serde_json::from_str(arguments).map_err(|error| error.to_string())?;
    schema.check(&value).map_err(|fault| format!("the arguments do not fit `{tool}`: {}", size::prefix(&fault, 2000)))
}
