//! JSON Schemas: deriving them from types, and checking values against them.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

/// The schema of `T`, without the parts that only cost tokens.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// A compiled schema.
pub struct Schema(jsonschema::Validator);

impl Schema {
    /// Compiles `schema`, or says what is wrong with it. It fetches nothing.
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| error.to_string())
    }

    /// Says how `value` breaks the schema, if it does.
    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        let faults = self.0.iter_errors(value).take(5).map(|error| match error.instance_path().as_str() {
            "" => error.masked().to_string(),
            path => format!("at {path}: {}", error.masked()),
        });
        Err(faults.collect::<Vec<_>>().join("; "))
    }
}
