//! The OpenAPI document, which is worked out from the types that the routes take and give.

use std::sync::Arc;

use aide::{
    OperationInput, OperationOutput,
    axum::ApiRouter,
    generate::GenContext,
    openapi::{OpenApi, Operation, Response, SecurityScheme, Server, StatusCode},
    operation::{ParamLocation, add_parameters, parameters_from_schema},
};
use axum::{Json, Router, extract, http::header, routing::get};
use schemars::JsonSchema;

use super::{
    Service,
    extract::{Body, Keyed, Named, Path, Query, TeamName, Visit},
    problem::Problem,
    routes::{Accepted, Events},
};

/// What each status that is not a success means.
const PROBLEMS: [(u16, &str); 9] = [
    (400, "The request is malformed."),
    (401, "The token is missing or wrong."),
    (403, "A page of another site made the call."),
    (404, "The tenant has no such team."),
    (408, "The body took too long to arrive."),
    (409, "The team refused the call, and recorded nothing."),
    (413, "The body is too large."),
    (429, "The tenant is asking too much at once. See `Retry-After`."),
    (503, "The server or the team can't take the call now. Retry after `Retry-After`, with the same idempotency key."),
];

/// The router, with its own description at `/openapi.json`.
pub(super) fn finish(routes: ApiRouter<Arc<Service>>) -> Router<Arc<Service>> {
    let mut api = OpenApi::default();
    let (bearer_format, description, extensions) = Default::default();
    let bearer = SecurityScheme::Http { scheme: "bearer".into(), bearer_format, description, extensions };
    let router = routes.finish_api_with(&mut api, |api| {
        api.title("Troupe")
            .version(env!("CARGO_PKG_VERSION"))
            .summary("Teams of LLM agents as supervised, durable actors")
            // Relative to the document, so that it is right wherever the router is nested.
            .server(Server { url: ".".into(), ..Server::default() })
            .security_scheme("token", bearer)
    });
    let json = bytes::Bytes::from(serde_json::to_vec(&api).unwrap_or_default());
    router.route("/openapi.json", get(async move || ([(header::CONTENT_TYPE, "application/json")], json)))
}

/// Adds the fields of `T` as request headers.
pub(super) fn headers<T: JsonSchema>(context: &mut GenContext, operation: &mut Operation) {
    let schema = context.schema.subschema_for::<T>();
    let parameters = parameters_from_schema(context, schema, ParamLocation::Header);
    add_parameters(context, operation, parameters);
}

impl OperationInput for Visit {}

impl OperationInput for Named {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Path::<TeamName>::operation_input(context, operation);
    }
}

impl OperationInput for Keyed {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        #[derive(JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        struct Key {
            /// Makes a retry give the first outcome, and record nothing. Up to 256 bytes.
            #[schemars(rename = "Idempotency-Key", default)]
            key: String,
        }
        Named::operation_input(context, operation);
        headers::<Key>(context, operation);
    }
}

impl<T: JsonSchema> OperationInput for Path<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        extract::Path::<T>::operation_input(context, operation);
    }
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        extract::Query::<T>::operation_input(context, operation);
    }
}

impl<T: JsonSchema> OperationInput for Body<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Json::<T>::operation_input(context, operation);
    }
}

/// A response with this status and description, whose body is a `T`.
fn described<T: JsonSchema>(
    context: &mut GenContext,
    operation: &mut Operation,
    (status, description): (u16, &str),
) -> (Option<StatusCode>, Response) {
    let response = Json::<T>::operation_response(context, operation).unwrap_or_default();
    (Some(StatusCode::Code(status)), Response { description: description.into(), ..response })
}

impl OperationOutput for Problem {
    type Inner = Self;

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Vec<(Option<StatusCode>, Response)> {
        PROBLEMS.into_iter().map(|problem| described::<Self>(context, operation, problem)).collect()
    }
}

impl<T: JsonSchema> OperationOutput for Accepted<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Vec<(Option<StatusCode>, Response)> {
        vec![described::<T>(context, operation, (202, "The call is on disk."))]
    }
}

impl<T: JsonSchema> OperationOutput for Events<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Vec<(Option<StatusCode>, Response)> {
        let (status, mut open) =
            described::<T>(context, operation, (200, "Server-sent events. The schema is that of each `data`."));
        open.content = open.content.into_values().map(|item| ("text/event-stream".into(), item)).collect();
        let over = Response { description: "The team has closed, and nothing follows.".into(), ..Response::default() };
        vec![(status, open), (Some(StatusCode::Code(204)), over)]
    }
}
