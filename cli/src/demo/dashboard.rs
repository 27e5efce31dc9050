//! `--dashboard`: the demo in a browser.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use axum::{http::Uri, middleware, response::Response};
use tokio::sync::OnceCell;
use troupe::{
    Runtime, Team,
    server::{Access, Server},
};

use super::script;
use crate::{args::Globals, exit::Ending, listen::Listener, output};

/// Serves the team until a signal.
pub(super) async fn serve(globals: &Globals, listen: Option<SocketAddr>, runtime: &Runtime, team: &Team) -> Ending {
    let address = listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
    let listener = Listener::bind(globals, address, Server::new(runtime).allow_kills(), Access::new()).await?;
    listener.announce(globals, &format!("&team={}", team.name()))?;
    output::note(
        "The run begins when you open the dashboard. Choose a member there, and kill its actor. Ctrl-C ends it.",
    );

    // The page asks who it is before all else. The answer is held until there is a run for it to show.
    let first = Arc::new((team.clone(), OnceCell::new()));
    let begin = middleware::map_response(move |uri: Uri, response: Response| {
        let first = first.clone();
        async move {
            let (team, run) = &*first;
            if uri.path() == "/v1/me"
                && response.status().is_success()
                && let Err(error) = run.get_or_try_init(|| team.submit(script::task(&[script::ROOT]))).await
            {
                tracing::error!(%error, "the run could not begin");
            }
            response
        }
    });
    listener.map_router(|router| router.layer(begin)).serve(runtime).await
}
