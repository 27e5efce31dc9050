//! Which problems each route can answer with.

use crate::{Value, json};

/// The routes that can give a status.
#[derive(Clone, Copy)]
enum Given {
    Always,
    WithToken,
    ByWrites,
    ByTeams,
    WithBody,
}

const PROBLEMS: [(u16, Given, &str); 10] = [
    (400, Given::WithToken, "The request is malformed."),
    (401, Given::WithToken, "The token is missing or wrong."),
    (403, Given::ByWrites, "A page of another site made the call."),
    (404, Given::ByTeams, "The tenant has no such team."),
    (408, Given::WithBody, "The body took too long to arrive."),
    (409, Given::ByTeams, "The call was refused, and nothing was recorded. An unknown member or approval is refused."),
    (413, Given::ByWrites, "The body is too large."),
    (429, Given::WithToken, "The tenant is asking too much at once."),
    (500, Given::WithToken, "A log is damaged, or the server has a fault. The server's log has the cause."),
    (503, Given::Always, "The server or the team can't take the call now. Retry with the same idempotency key."),
];

pub(super) fn add(document: &mut Value) {
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            for (status, given, description) in PROBLEMS {
                let is_given = match given {
                    Given::Always => true,
                    Given::WithToken => operation.get("security").is_some(),
                    Given::ByWrites => method != "get",
                    Given::ByTeams => path.contains("{team}"),
                    Given::WithBody => operation.get("requestBody").is_some(),
                };
                if is_given {
                    operation["responses"][status.to_string()] = response(status, description);
                }
            }
        }
    }
}

fn response(status: u16, description: &str) -> Value {
    let content = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
    let mut response = json!({ "description": description, "content": content });
    if matches!(status, 429 | 503) {
        let seconds = json!({ "description": "Seconds to wait.", "required": true, "schema": { "type": "integer" } });
        response["headers"] = json!({ "Retry-After": seconds });
    }
    response
}
