//! Takes out of the document what only says how the server is written, and would mislead a client's generator.

use crate::Value;

pub(super) fn tidy(document: &mut Value) {
    reword(document);
    // The types that hold a route's parameters have schemas, which nothing refers to.
    let text = document.to_string();
    if let Some(schemas) = document["components"]["schemas"].as_object_mut() {
        schemas.retain(|name, _| text.contains(&format!("\"#/components/schemas/{name}\"")));
    }
}

fn reword(value: &mut Value) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(reword),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value.as_str()) {
                    // OpenAPI has no unsigned formats. The minimum says the rest.
                    ("format", Some(format)) if format.starts_with("uint") => *value = "int64".into(),
                    ("description", Some("no content")) => *value = "It is done, and on disk.".into(),
                    ("description", Some("plain text")) => *value = "The server takes calls.".into(),
                    _ => reword(value),
                }
            }
        }
        _ => {}
    }
}
