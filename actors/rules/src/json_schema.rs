//! The JSON Schemas of the types whose JSON is written by hand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{AskId, Event, Output, Usd, WaitMode};

macro_rules! schemas {
    ($($name:ident => $schema:tt),* $(,)?) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Usd => { "type": "number", "description": "US dollars." },
    Output => { "description": "Text or, from an agent with an output schema, any JSON value." },
    AskId => { "type": "string", "pattern": "^ask-[0-9]+$", "examples": ["ask-1"] },
    WaitMode => { "anyOf": [{ "enum": ["all", "any"] }, { "type": "integer", "minimum": 1 }] },
    Event => {
        "type": "object",
        "properties": { "type": { "type": "string", "description": "What happened. Each type has more fields, which docs/events.md lists." } },
        "required": ["type"],
    },
}
