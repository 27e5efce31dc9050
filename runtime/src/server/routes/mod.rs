//! The table of routes.

mod calls;
mod ceiling;
mod lists;
mod reads;
mod streams;

use std::sync::Arc;

use aide::{
    axum::{
        ApiRouter,
        routing::{get_with, post_with},
    },
    transform::TransformOperation,
};
use axum::{
    Json,
    extract::State,
    http::StatusCode,
    middleware,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use self::streams::Events;
use super::{Service, extract::admit, problem::Problem};
use crate::Error;

/// What a route gives.
type Answered<T> = Result<T, Problem>;

/// The body of a 202.
pub(super) struct Accepted<T>(T);

impl<T: Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self.0)).into_response()
    }
}

#[derive(Deserialize, JsonSchema)]
struct MemberName {
    /// The member's name.
    #[schemars(example = &"lead")]
    member: String,
}

fn doc(id: &'static str, summary: &'static str) -> impl FnOnce(TransformOperation<'_>) -> TransformOperation<'_> {
    move |operation| operation.id(id).summary(summary).security_requirement("token")
}

#[rustfmt::skip]
pub(super) fn all(service: &Arc<Service>) -> ApiRouter<Arc<Service>> {
    let table = [
        ("me", get_with(reads::me, doc("me", "Who the token belongs to, and which leads the server has"))),
        ("teams", get_with(lists::teams, doc("list_teams", "A page of teams, in order of name"))),
        ("approvals", get_with(lists::approvals, doc("list_approvals", "A page of calls that wait for a decision"))),
        ("teams/{team}", get_with(reads::view, doc("view", "The team as it stands"))
            .delete_with(calls::delete, doc("delete", "Delete a team that is not running"))),
        ("teams/{team}/runs", post_with(calls::run, doc("run", "Give the lead a prompt, and make the team if it is new"))),
        ("teams/{team}/outcome", get_with(reads::outcome, doc("outcome", "Wait for a run to come to rest"))),
        ("teams/{team}/resume", post_with(calls::resume, doc("resume", "Go on with a run that has stopped"))),
        ("teams/{team}/cancel", post_with(calls::cancel, doc("cancel", "Cancel the run"))),
        ("teams/{team}/close", post_with(calls::close, doc("close", "End the team for good once its work is done"))),
        ("teams/{team}/forks", post_with(calls::fork, doc("fork", "Copy the team into a new one"))),
        ("teams/{team}/approvals/{id}", post_with(calls::decide, doc("decide", "Approve or deny a call"))),
        ("teams/{team}/members", post_with(calls::start, doc("start", "Start a member under the lead"))),
        ("teams/{team}/members/{member}/messages", post_with(calls::send, doc("send", "Send a member a message"))),
        ("teams/{team}/members/{member}/asks", post_with(calls::ask, doc("ask", "Ask a member a question"))),
        ("teams/{team}/members/{member}/cancel", post_with(calls::cancel_member, doc("cancel_member", "End a member and its subtree at once"))),
        ("teams/{team}/members/{member}/close", post_with(calls::close_member, doc("close_member", "End a member once its work is done"))),
        ("teams/{team}/members/{member}/log", get_with(reads::log, doc("log", "A page of one member's log"))),
        ("teams/{team}/asks/{ask}", get_with(reads::ask_status, doc("ask_status", "How a question stands"))),
        ("teams/{team}/wait", post_with(reads::wait, doc("wait", "Wait for members to have no work left"))),
        ("teams/{team}/feed", get_with(reads::feed, doc("feed", "A page of the feed"))),
        ("teams/{team}/events", get_with(streams::events, doc("events", "Follow the feed"))),
        ("teams/{team}/deltas", get_with(streams::deltas, doc("deltas", "Follow answers as they are written"))),
    ];
    let kill = ("teams/{team}/members/{member}/kill", post_with(calls::kill, doc("kill", "Kill a member's actor")));
    let table = table.into_iter().chain(service.allows_kills.then_some(kill));
    table
        .fold(ApiRouter::new(), |router, (path, methods)| router.api_route(&format!("/v1/{path}"), methods))
        .route_layer(middleware::from_fn_with_state(service.clone(), admit))
        .api_route("/healthz", get_with(health, |it| it.id("health").summary("200 unless the server is shutting down")))
}

async fn health(State(service): State<Arc<Service>>) -> Answered<&'static str> {
    if service.runtime.host().is_some_and(|host| host.is_draining()) { Err(Error::ShutDown.into()) } else { Ok("ok\n") }
}
