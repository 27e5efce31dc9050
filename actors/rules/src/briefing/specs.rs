//! The team tools as a model sees them. Users pay for every byte here on every turn.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use crate::{AgentDef, Definitions, StartTools, TeamTool, ToolSpec, definition::listed, team_tool::SPAWN_PREFIX};

/// The one parameter of `finish`, where the output is not an object.
pub(crate) const WRAPPER: &str = "value";

pub(crate) fn is_wrapped(schema: &Value) -> bool {
    schema.get("type").map_or(schema.get("properties").is_none(), |kind| kind != "object")
}

/// The parameters of `finish` for an output with this schema.
pub fn finish_parameters(mut schema: Value) -> Value {
    if is_wrapped(&schema) {
        // References are resolved from the root, which the wrapper is about to become.
        let of_the_root =
            ["$defs", "definitions", "$id", "$schema"].map(|key| Some((key, schema.as_object_mut()?.remove(key)?)));
        rebase(&mut schema);
        schema = object(&[(WRAPPER, schema)], 1);
        for (key, mut value) in of_the_root.into_iter().flatten() {
            rebase(&mut value);
            schema[key] = value;
        }
    }
    as_parameters(schema)
}

/// Makes `schema` fit for a tool's parameters. Some servers refuse one without `type` and `properties`.
pub fn as_parameters(mut schema: Value) -> Value {
    if let Some(schema) = schema.as_object_mut() {
        schema.entry("type").or_insert(json!("object"));
        schema.entry("properties").or_insert(json!({}));
    }
    schema
}

/// Points references into the old root at its new place.
fn rebase(schema: &mut Value) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && let Some(path) = target.strip_prefix('#').filter(|path| path.is_empty() || path.starts_with('/'))
        && !path.starts_with("/$defs/")
        && !path.starts_with("/definitions/")
    {
        *target = format!("#/properties/{WRAPPER}{path}");
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(rebase),
        Value::Array(items) => items.iter_mut().for_each(rebase),
        _ => {}
    }
}

/// An object schema whose first `required` properties are required.
fn object(properties: &[(&str, Value)], required: usize) -> Value {
    let names: Vec<_> = properties.iter().take(required).map(|(name, _)| *name).collect();
    let properties: Map<_, _> = properties.iter().map(|(name, schema)| ((*name).to_owned(), schema.clone())).collect();
    let mut schema = json!({ "type": "object", "properties": properties });
    if required > 0 {
        schema["required"] = json!(names);
    }
    schema
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn number() -> Value {
    json!({ "type": "integer" })
}

fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

fn one_of(choices: impl serde::Serialize) -> Value {
    json!({ "type": "string", "enum": choices })
}

fn start_fields(dynamic: bool) -> Vec<(&'static str, Value)> {
    let choices = [("instructions", text()), ("tools", list(text())), ("model", text())];
    [("task", text()), ("label", text())].into_iter().chain(choices.into_iter().filter(|_| dynamic)).collect()
}

fn spec(name: &str, description: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: parameters.into() }
}

pub(super) fn add(specs: &mut Vec<ToolSpec>, tool: TeamTool, definitions: &Definitions, agent: &AgentDef) {
    const STARTING: &str = "It knows only its task. Returns its name at once; its report comes as mail or from wait.";
    // Writing these out would be most of the cost of starting a specialist, or an agent's first member.
    static FIXED: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| TeamTool::ALL.iter().copied().filter_map(fixed).collect());
    let startable = || agent.starts.iter().filter_map(|name| definitions.agent(name));
    match tool {
        TeamTool::Start if agent.start_tools == StartTools::PerAgent => {
            for each in startable() {
                let name = format!("{SPAWN_PREFIX}{}", each.name);
                if !listed(&definitions.deny, &name) {
                    let description = format!("Start a new {}. {STARTING}", each.name);
                    specs.push(spec(&name, &description, object(&start_fields(each.dynamic), 1)));
                }
            }
        }
        TeamTool::Start => {
            let fields =
                [vec![("agent", one_of(&agent.starts))], start_fields(startable().any(|each| each.dynamic))].concat();
            specs.push(spec(tool.name(), &format!("Start a new member. {STARTING}"), object(&fields, 2)));
        }
        TeamTool::Finish => {
            let output = agent.output.as_ref().map(crate::Json::to_value).unwrap_or_default();
            specs.push(spec(tool.name(), "End your work with this result.", finish_parameters(output)));
        }
        _ => specs.extend(FIXED.iter().find(|spec| *spec.name == *tool.name()).cloned()),
    }
}

/// A tool that is the same for every agent.
fn fixed(tool: TeamTool) -> Option<ToolSpec> {
    let member = || object(&[("member", text())], 1);
    let (description, parameters) = match tool {
        TeamTool::Start | TeamTool::Finish => return None,
        TeamTool::Send => (
            "Send a member a message. An idle member goes back to work.",
            object(&[("to", text()), ("text", text())], 2),
        ),
        TeamTool::Ask => (
            "Ask a member a question and wait for its answer.",
            object(&[("to", text()), ("question", text()), ("timeout_ms", number())], 2),
        ),
        TeamTool::Reply => {
            ("Answer a question that came with an ask_id.", object(&[("ask_id", text()), ("text", text())], 2))
        }
        TeamTool::Wait => {
            let mode = json!({ "type": "string", "description": "all (default), any, or a count" });
            (
                "Wait for members to finish, and get their reports.",
                object(&[("members", list(text())), ("mode", mode), ("timeout_ms", number())], 1),
            )
        }
        TeamTool::Monitor => ("Get a notice when a member next finishes.", member()),
        TeamTool::Cancel => ("Stop a member you started, and all under it, for good.", member()),
        TeamTool::Close => ("End a member you started once its work is done.", member()),
        TeamTool::CreateSubAgent => (
            "Create a helper that knows only system_prompt and context (its task), with some of your tools. \
             sync returns its report; async returns at once.",
            object(
                &[
                    ("agent_id", text()),
                    ("system_prompt", text()),
                    ("context", text()),
                    ("tools", list(text())),
                    ("execution", one_of(["sync", "async"])),
                ],
                5,
            ),
        ),
        TeamTool::Plan => (
            "Split the work into tasks for parallel workers, and get their results. angle is a short name; focus is all that its worker is told.",
            object(&[("tasks", list(object(&[("angle", text()), ("focus", text())], 2)))], 1),
        ),
        TeamTool::TaskCreate => (
            "Put a task on the team's board. Returns its id.",
            object(&[("subject", text()), ("description", text()), ("blocked_by", list(number()))], 2),
        ),
        TeamTool::TaskClaim => ("Take an open task before you work on it.", object(&[("id", number())], 1)),
        TeamTool::TaskUpdate => {
            ("Set a task's status.", object(&[("id", number()), ("status", one_of(["done", "failed", "open"]))], 2))
        }
        TeamTool::TaskList => ("List the board's tasks and recent posts.", object(&[], 0)),
        TeamTool::Post => ("Post to the board. Each @name is mailed the post.", object(&[("text", text())], 1)),
        TeamTool::ReadOutput => (
            "Read more of a result that was cut. offset and limit are bytes.",
            object(&[("id", text()), ("offset", number()), ("limit", number())], 1),
        ),
    };
    Some(spec(tool.name(), description, parameters))
}
