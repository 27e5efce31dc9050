//! The HTTP router, over real connections on loopback.

mod access;
mod bad_input;
mod calls;
mod document;
mod logs;
mod streams;

use axum::Router;
use reqwest::{Client, Method, RequestBuilder, Response};
use tokio_util::task::AbortOnDropHandle;
use troupe::server::{Access, Caller, RequestLimits, Server};

use crate::harness::*;

fn secret(tenant: &str) -> String {
    format!("{tenant}-0123456789abcdef")
}

/// A server for the tenants `acme` and `rival`, who may raise budgets.
struct Site {
    runtime: Runtime,
    url: String,
    client: Client,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Site {
    async fn new(lead: impl Into<Lead>) -> Self {
        Self::with(Runtime::builder().lead(lead), Server::router).await
    }

    async fn with(builder: Builder, route: impl FnOnce(Server) -> Router) -> Self {
        Self::over(builder.clock(&Clock::manual()).in_memory().unwrap(), route).await
    }

    async fn over(runtime: Runtime, route: impl FnOnce(Server) -> Router) -> Self {
        let mut access = Access::new();
        for tenant in ["acme", "rival"] {
            access.add(&secret(tenant), Caller::new(tenant, "app").unwrap().raise_budget(tenant == "rival")).unwrap();
        }
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let serving = tokio::spawn(axum::serve(listener, route(Server::new(&runtime).access(access))).into_future());
        #[expect(deprecated, reason = "the client wants a provider, though it makes no TLS connection")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { runtime, url, client, _serving: AbortOnDropHandle::new(serving) }
    }

    /// A request with no token, from a line such as `GET /healthz`.
    fn bare(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url))
    }

    fn by(&self, tenant: &str, line: &str) -> RequestBuilder {
        self.bare(line).bearer_auth(secret(tenant))
    }

    /// Makes a request as `acme`, which must give `status`, and returns its JSON.
    async fn expect(&self, status: u16, line: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (given, json) = answer(self.by("acme", line).body(body)).await;
        assert_eq!(given, status, "{line}: {json}");
        json
    }

    async fn get(&self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), Value::Null).await
    }

    async fn begin(&self, team: &str) {
        self.expect(202, &format!("POST /v1/teams/{team}/runs"), json!({ "prompt": "Go." })).await;
    }

    /// Begins a run, and returns the team once that is at rest.
    async fn run(&self, team: &str) -> Value {
        self.begin(team).await;
        self.get(&format!("/v1/teams/{team}/outcome")).await
    }
}

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap_or_default())
}

/// A lead whose one call needs approval.
fn deploying() -> Agent {
    Agent::new("lead", &script![use_tool("deploy"), end()]).tool(Probe::new().tool("deploy")).approve(["deploy"])
}

/// Reads server-sent events.
struct Listening(Response, String);

impl Listening {
    async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(response, String::new())
    }

    /// The next event's id and data, unless the stream has ended.
    async fn next(&mut self) -> Option<(String, Value)> {
        while !self.1.contains("\n\n") {
            self.1.push_str(str::from_utf8(&self.0.chunk().await.unwrap()?).unwrap());
        }
        let event: String = self.1.drain(..self.1.find("\n\n").unwrap() + 2).collect();
        let field = |name| event.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        Some((field("id: ").into(), serde_json::from_str(field("data: ")).unwrap()))
    }

    async fn rest(mut self) -> Vec<(String, Value)> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}
