//! The parts of a request, each of which is a [`Problem`] that names the cause if it is malformed.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{self, Bytes, HttpBody, to_bytes},
    extract::{self, FromRequest, FromRequestParts, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
    middleware::Next,
    response::Response,
};
use http_body_util::LengthLimitError;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Caller, Service,
    admission::{BYTES_A_REQUEST, Place},
    problem::Problem,
};
use crate::{Runtime, Team};

/// How long a client may take to send a body.
const UPLOAD: Duration = Duration::from_secs(60);

/// A request that has a caller and has been given room.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) service: Arc<Service>,
    pub(super) caller: Caller,
    /// As the caller sees it.
    pub(super) runtime: Runtime,
    place: Arc<parking_lot::Mutex<Place>>,
}

impl Visit {
    /// Gives up the request's room for a stream's, because it is going to stay. Its body stays too, and still counts.
    pub(super) fn stay(&self) -> Result<Place, Problem> {
        self.place.lock().keep_body();
        self.service.admission.stream(&self.caller.tenant)
    }

    /// Gives up the request's room for that of the largest body.
    pub(super) fn weigh_most(&self) -> Result<Place, Problem> {
        self.place.lock().give_back();
        self.service.admission.request(&self.caller.tenant, self.service.admission.body_bytes)
    }

    /// Makes a large answer count until its last byte has left, so that a client that does not read can't pile them up.
    async fn answer(self, response: Response) -> Result<Response, Problem> {
        if response.body().size_hint().exact().is_none_or(|bytes| bytes < BYTES_A_REQUEST as u64) {
            return Ok(response);
        }
        let (parts, body) = response.into_parts();
        let failed = |error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "failed", error);
        let bytes = to_bytes(body, usize::MAX).await.map_err(failed)?;
        self.place.lock().keep_answer(bytes.len());
        Ok(Response::from_parts(parts, body::Body::from(Bytes::from_owner(Unsent { bytes, _visit: self }))))
    }
}

/// A connection takes a whole body at once, so only the bytes themselves last until they are sent.
struct Unsent {
    bytes: Bytes,
    _visit: Visit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Runs before every route under `/v1`, and before any body is read.
pub(super) async fn admit(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let ((mut parts, body), most) = (request.into_parts(), service.admission.body_bytes);
    let caller = service.access.caller(&parts)?;
    let bytes = body.size_hint().exact().map_or(most, |bytes| bytes.try_into().unwrap_or(usize::MAX));
    if bytes > most {
        return Err(too_large(most));
    }
    let place = Arc::new(service.admission.request(&caller.tenant, bytes)?.into());
    let runtime = service.runtime.tenant(&caller.tenant).principal(&caller.principal);
    let visit = Visit { service, caller, runtime, place };
    parts.extensions.insert(visit.clone());
    let mut response = next.run(Request::from_parts(parts, body)).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    visit.answer(response).await
}

fn too_large(most: usize) -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", format!("the body is over the limit of {most} bytes"))
}

fn visit(parts: &Parts) -> Result<Visit, Problem> {
    let unadmitted = || Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", "the request has no caller");
    parts.extensions.get().cloned().ok_or_else(unadmitted)
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        visit(parts)
    }
}

/// The text of a header, unless it is absent or empty.
pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Problem> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes())).transpose();
    Ok(text.map_err(|_| Problem::invalid(format!("the header {name} is not UTF-8")))?.filter(|text| !text.is_empty()))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct TeamName {
    /// The team's name: up to 64 bytes of letters, digits and `_-.:@`, that starts with neither `.` nor `-`.
    #[schemars(example = &"report-42")]
    team: String,
}

/// The caller's team that the path names.
pub(super) struct Named(pub(super) Team);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(TeamName { team }) = Path::from_request_parts(parts, state).await?;
        let team = visit(parts)?.runtime.existing(&team);
        team.key()?;
        Ok(Self(team))
    }
}

/// That team, for a write that carries the request's idempotency key.
pub(super) struct Keyed(pub(super) Team);

impl<S: Send + Sync> FromRequestParts<S> for Keyed {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Named(team) = Named::from_request_parts(parts, state).await?;
        Ok(Self(header(&parts.headers, "idempotency-key")?.map(|key| team.with_key(key)).unwrap_or(team)))
    }
}

pub(super) struct Path<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Problem::invalid(rejection.body_text()))
    }
}

pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| Problem::invalid(rejection.body_text()))
    }
}

/// A JSON body, whatever type it is said to have. None at all is read as `{}`.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let visit = visit(&parts)?;
        let most = visit.service.admission.body_bytes;
        let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", format!("the body took over {UPLOAD:?}"));
        let bytes = tokio::time::timeout(UPLOAD, to_bytes(body, most)).await.map_err(late)?.map_err(|error| {
            let error = error.into_inner();
            if error.is::<LengthLimitError>() {
                too_large(most)
            } else {
                Problem::invalid(format!("the body broke off: {error}"))
            }
        })?;
        visit.place.lock().shrink_to(bytes.len());
        // Some editors and shells begin a file with a byte order mark.
        let json = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
            b"" => b"{}",
            json if json.starts_with(b"{") => json,
            _ => return Err(Problem::invalid("the body must be a JSON object")),
        };
        axum::Json::from_bytes(json)
            .map(|json| Self(json.0))
            .map_err(|rejection| Problem::invalid(rejection.body_text()))
    }
}
