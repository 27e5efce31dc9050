//! Teams over HTTP: an [axum] router with the API, its OpenAPI document and the dashboard.
//!
//! Every request under `/v1` has a [`Caller`], who sees only their own tenant's teams. A caller comes from a bearer
//! token, or from the application's own middleware. A request with neither is refused, so the router is never open.
//!
//! ```no_run
//! use troupe::{Runtime, server::{Caller, Server, Access}};
//!
//! # async fn serve(runtime: Runtime, secret: String) -> Result<(), Box<dyn std::error::Error>> {
//! let mut access = Access::new();
//! access.add(&secret, Caller::new("acme", "billing")?)?;
//! let troupe = Server::new(&runtime).access(access).router();
//! let app = axum::Router::new().nest("/troupe", troupe);
//! runtime.resume_all().await?;
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:8080").await?, app).await?;
//! # Ok(()) }
//! ```
//!
//! Event streams end when the runtime shuts down, so shut it down before you wait for connections to close.

mod access;
mod admission;
mod dashboard;
mod document;
mod extract;
mod problem;
mod routes;

use std::sync::Arc;

use axum::Router;

use self::admission::Admission;
pub use self::{
    access::{Access, Caller},
    admission::RequestLimits,
};
use crate::Runtime;

/// Makes the router.
#[must_use]
pub struct Server {
    runtime: Runtime,
    access: Access,
    limits: RequestLimits,
    allows_kills: bool,
}

/// What all requests share.
struct Service {
    runtime: Runtime,
    access: Access,
    admission: Admission,
    allows_kills: bool,
}

impl Server {
    /// Serves this runtime's teams, so far to nobody but the callers that the application's middleware names.
    pub fn new(runtime: &Runtime) -> Self {
        let (access, limits) = Default::default();
        Self { runtime: runtime.clone(), access, limits, allows_kills: false }
    }

    /// Also serves whoever has one of these tokens.
    pub fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Sets how much each tenant, and all of them together, may ask at once.
    pub fn limits(self, limits: RequestLimits) -> Self {
        Self { limits, ..self }
    }

    /// Adds a route, and a button in the dashboard, that kills a member's actor. It is for demonstrations and tests.
    pub fn allow_kills(self) -> Self {
        Self { allows_kills: true, ..self }
    }

    /// The router, to serve as it is or to nest in another.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let Self { runtime, access, limits, allows_kills } = self;
        let service = Arc::new(Service { runtime, access, admission: Admission::new(limits), allows_kills });
        document::finish(routes::all(&service))
            .merge(dashboard::routes())
            .method_not_allowed_fallback(problem::wrong_method)
            .fallback(problem::no_route)
            .with_state(service)
    }
}
