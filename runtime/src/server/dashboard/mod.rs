//! The dashboard's files. They hold no data, so they need no token: the page gets all that it shows from the API.

use axum::{
    Router,
    extract::{OriginalUri, Path},
    http::header,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};

use super::problem::no_route;

/// Nothing comes from another host, no inline script runs, and no other page can frame it.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!($name))),*] };
}

const FILES: &[(&str, &str)] = &files![
    "actions.js",
    "api.js",
    "approval.js",
    "dialog.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "inbox.js",
    "index.html",
    "layout.css",
    "main.js",
    "member.css",
    "member.js",
    "pace.js",
    "paged.js",
    "route.js",
    "rows.js",
    "sidebar.js",
    "steps.js",
    "stream.js",
    "summary.js",
    "team.js",
    "theme.css",
    "timeline.js",
    "tree.css",
    "tree.js"
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(enter))
        .route("/ui", get(enter))
        .route("/ui/", get(async || file(Path("index.html".into())).await))
        .route("/ui/{file}", get(file))
}

/// Leads to `ui/` by a relative address, which is right under any prefix and behind any proxy.
async fn enter(OriginalUri(uri): OriginalUri) -> Redirect {
    Redirect::temporary(&match uri.path().rsplit('/').next().unwrap_or_default() {
        "" | "ui" => "./ui/".to_owned(),
        prefix => format!("./{prefix}/ui/"),
    })
}

async fn file(Path(name): Path<String>) -> Response {
    let Some((_, text)) = FILES.iter().find(|(file, _)| *file == name) else { return no_route().await.into_response() };
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, *text).into_response()
}
