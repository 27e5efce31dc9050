//! The OpenAPI document, which is worked out from the types that the routes take and give.

mod problems;
mod tidy;

use std::sync::Arc;

use aide::{
    OperationInput, OperationOutput,
    axum::ApiRouter,
    generate::GenContext,
    openapi::{MediaType, OpenApi, Operation, Response, SchemaObject, SecurityScheme, Server, StatusCode},
    operation::{ParamLocation, add_parameters, parameters_from_schema},
};
use axum::{Json, Router, extract, http::header, routing::get};
use schemars::{JsonSchema, json_schema};
use serde::de::DeserializeOwned;

use super::{
    Service,
    extract::{Body, Keyed, Named, Path, Query, TeamName, Visit},
    problem::Problem,
    routes::{Accepted, Events},
};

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
    let mut document = crate::json!(api);
    problems::add(&mut document);
    tidy::tidy(&mut document);
    let json = bytes::Bytes::from(document.to_string());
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
            #[schemars(rename = "Idempotency-Key", default, skip_serializing_if = "String::is_empty")]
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

impl<T: JsonSchema + DeserializeOwned> OperationInput for Body<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Json::<T>::operation_input(context, operation);
        if let Some(body) = operation.request_body.as_mut().and_then(|body| body.as_item_mut()) {
            body.required = serde_json::from_str::<T>("{}").is_err();
        }
    }
}

impl OperationOutput for Problem {
    type Inner = Self;

    /// Only adds the schema. Which statuses a route gives depends on its path and method, which are not known here.
    fn inferred_responses(context: &mut GenContext, _: &mut Operation) -> Vec<(Option<StatusCode>, Response)> {
        context.schema.subschema_for::<Self>();
        Vec::new()
    }
}

impl<T: JsonSchema> OperationOutput for Accepted<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Vec<(Option<StatusCode>, Response)> {
        let response = Json::<T>::operation_response(context, operation).unwrap_or_default();
        vec![(Some(StatusCode::Code(202)), Response { description: "The call is on disk.".into(), ..response })]
    }
}

impl<T: JsonSchema> OperationOutput for Events<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, _: &mut Operation) -> Vec<(Option<StatusCode>, Response)> {
        let data = context.schema.subschema_for::<T>();
        let json_schema = json_schema!({
            "type": "object",
            "properties": {
                "id": { "type": "string" },
                "data": { "type": "string", "contentMediaType": "application/json", "contentSchema": data },
            },
            "required": ["data"],
        });
        let schema = Some(SchemaObject { json_schema, external_docs: None, example: None });
        let described = |text: &str| Response { description: text.into(), ..Response::default() };
        let mut open = described("Server-sent events, until the team closes. The schema is that of one event.");
        open.content.insert("text/event-stream".into(), MediaType { schema, ..MediaType::default() });
        let over = described("The team has closed, and nothing follows.");
        vec![(Some(StatusCode::Code(200)), open), (Some(StatusCode::Code(204)), over)]
    }
}
