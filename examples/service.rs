//! A shop's own axum service with Troupe inside it.
//!
//! `cargo run --example service -- [ADDRESS [STORE]]` prints a curl line to try. The model is a script, so it needs no key.
//!
//! In a project of your own it takes Troupe's feature `server`, and
//! `cargo add anyhow axum serde tokio uuid --features serde/derive,tokio/full,uuid/v4`.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Json, Router,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};
use tokio::signal::unix::{SignalKind, signal};
use troupe::{
    Agent, Code, Context, Error, JsonSchema, Message, Reply, Runtime, TeamView, Tool, ToolError, json, schemars,
    server::{Caller, Server},
    testing::Scripted,
};

/// The application's own state: where each customer's last order is.
struct Orders(HashMap<&'static str, &'static str>);

#[derive(serde::Deserialize, JsonSchema)]
struct Nothing {}

/// The customer comes from the context, so no model can be talked into showing another's order.
async fn last_order(context: Context, _: Nothing) -> Result<String, ToolError> {
    Ok(context.state::<Orders>()?.0.get(context.tenant()).copied().unwrap_or("There is no order.").into())
}

/// Stands in for the application's sign-in.
type Sessions = Arc<HashMap<String, Caller>>;

async fn authenticate(State(sessions): State<Sessions>, mut request: Request, next: Next) -> Response {
    let session = request.headers().get("x-session").and_then(|session| sessions.get(session.to_str().ok()?));
    let Some(caller) = session else { return (StatusCode::UNAUTHORIZED, "Sign in first.\n").into_response() };
    // Troupe's router takes this for the caller, and so needs no tokens.
    request.extensions_mut().insert(caller.clone());
    next.run(request).await
}

#[derive(serde::Deserialize)]
struct Question {
    text: String,
}

/// A retry with the same key joins the first run or gives its answer, after a restart too.
async fn answer(
    State(runtime): State<Runtime>,
    Extension(caller): Extension<Caller>,
    Path(ticket): Path<String>,
    headers: HeaderMap,
    Json(Question { text }): Json<Question>,
) -> Response {
    let Some(key) = headers.get("idempotency-key").and_then(|key| key.to_str().ok()) else {
        return (StatusCode::BAD_REQUEST, "Send an Idempotency-Key.\n").into_response();
    };
    let runtime = runtime.tenant(caller.tenant()).principal(caller.principal());
    match async { runtime.team("support", &ticket).await?.with_key(key).run(text).await }.await {
        // A run can park with no `approve` list: after a crash, a tool that was interrupted needs approval to run again.
        Ok(TeamView { run, status, output, pending, .. }) => {
            Json(json!({ "run": run, "status": status, "answer": output, "pending": pending })).into_response()
        }
        Err(error @ Error::Invalid(_)) => (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
        Err(Error::Refused(refusal)) if !matches!(refusal.code, Code::Busy | Code::OutcomeUnknown) => {
            (StatusCode::CONFLICT, Json(refusal)).into_response()
        }
        Err(error) => {
            eprintln!("a question failed: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "Try again with the same key.\n").into_response()
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let argument = |place, default: &str| std::env::args().nth(place).unwrap_or_else(|| default.into());
    let model = Scripted::with(|request| match request.messages().last() {
        Some(Message::Tool { result, .. }) => Reply::say(format!("I looked it up. {result}")),
        _ => Reply::call("last_order", json!({})),
    });
    let support = Agent::new("support", &model).tool(Tool::new("last_order", "Where the last order is.", last_order));
    let orders = Orders([("acme", "It left the warehouse on Monday.")].into());
    // The socket lets `troupe list` and `troupe show` reach the store while the service holds it.
    let runtime = Runtime::builder().lead(support).state(orders).socket().open(argument(2, ".troupe-service")).await?;

    let session = uuid::Uuid::new_v4().to_string();
    let sessions = Sessions::new([(session.clone(), Caller::new("acme", "support-desk")?)].into());
    let app = Router::new()
        .route("/tickets/{ticket}/questions", post(answer))
        .nest("/troupe", Server::new(&runtime).router())
        .layer(middleware::from_fn_with_state(sessions, authenticate))
        .with_state(runtime.clone());

    let listener = tokio::net::TcpListener::bind(argument(1, "127.0.0.1:3000")).await?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    runtime.resume_all().await?;
    println!(
        r#"curl http://{}/tickets/7/questions -H 'x-session: {session}' -H 'idempotency-key: 1' --json '{{"text":"Where is my order?"}}'"#,
        listener.local_addr()?
    );
    // The runtime stops first. That ends the event streams and the waiting requests, which axum would wait for for ever.
    let stopped = async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        runtime.shutdown().await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(stopped).await?)
}
