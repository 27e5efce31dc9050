//! The routes that stream server-sent events. Each event's data is one line of JSON, so no text can end it.

use std::{future::ready, marker::PhantomData};

use aide::{OperationInput, generate::GenContext, openapi};
use axum::{
    extract::FromRequestParts,
    http::request::Parts,
    response::{
        IntoResponse, NoContent, Response, Sse,
        sse::{self, KeepAlive},
    },
};
use futures_util::{Stream, StreamExt, stream};
use schemars::JsonSchema;

use super::{
    Answered,
    reads::{After, Tail, redact},
};
use crate::{
    Cursor, Delta, Event, Item,
    api::Operation,
    server::{
        admission::Place,
        document,
        extract::{Named, Query, Visit, header},
        problem::Problem,
    },
};

/// A stream whose events each hold a `T`.
pub(in crate::server) struct Events<T>(Response, PhantomData<T>);

impl<T> Events<T> {
    /// The stream keeps its place until it is dropped.
    fn new(place: Place, events: impl Stream<Item = Result<sse::Event, axum::Error>> + Send + 'static) -> Self {
        let events = events.inspect(move |_| _ = &place);
        // nginx would otherwise hold events back until its buffer is full.
        Self(
            ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response(),
            PhantomData,
        )
    }

    /// Tells a browser not to connect again.
    fn over() -> Self {
        Self(NoContent.into_response(), PhantomData)
    }
}

impl<T> IntoResponse for Events<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

#[derive(JsonSchema)]
pub(super) struct LastEventId {
    /// The cursor of the last item that was read. It wins over `after`.
    #[schemars(rename = "Last-Event-ID", with = "Cursor", default, skip_serializing_if = "Option::is_none")]
    cursor: Option<Cursor>,
}

impl<S: Sync> FromRequestParts<S> for LastEventId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answered<Self> {
        Ok(Self { cursor: header(&parts.headers, "last-event-id")?.map(str::parse).transpose()? })
    }
}

impl OperationInput for LastEventId {
    fn operation_input(context: &mut GenContext, operation: &mut openapi::Operation) {
        document::headers::<Self>(context, operation);
    }
}

pub(super) async fn events(
    visit: Visit,
    Named(team): Named,
    last: LastEventId,
    Query(After { after }): Query<After>,
    Query(Tail { tail }): Query<Tail>,
) -> Answered<Events<Item>> {
    let (place, mut after) = (visit.stay()?, last.cursor.or(after));
    if let (None, Some(tail)) = (after, tail) {
        let end = team.cursor().await?;
        after = Some(Cursor { offset: end.offset.saturating_sub(tail.into()), ..end });
    }
    // The first page is read now, while a missing team or a bad cursor can still be told by the status.
    let first = team.page(Operation::Events { after, follow: false }).await?;
    if first.closed && first.items.is_empty() {
        return Ok(Events::over());
    }
    // After a failure the client connects again, with its last id, and is then told the cause.
    let later = team.follow(Some(first.cursor)).scan((), |(), item| ready(item.ok()));
    let items = stream::unfold(Some(Box::pin(stream::iter(first.items).chain(later))), async |items| {
        let mut items = items?;
        let mut item = items.next().await?;
        redact(&mut item);
        let event = sse::Event::default().id(item.cursor.to_string()).json_data(&item);
        Some((event, (!matches!(item.event, Event::EpochRestarted {})).then_some(items)))
    });
    Ok(Events::new(place, items))
}

pub(super) async fn deltas(visit: Visit, Named(team): Named) -> Answered<Events<Delta>> {
    let (place, deltas) = (visit.stay()?, team.deltas()?);
    let end = team.page(Operation::Events { after: Some(team.cursor().await?), follow: false }).await?;
    if end.closed {
        return Ok(Events::over());
    }
    // Only the feed says when the team closes. Deltas that were written before that go first.
    let closed = stream::once(team.follow(Some(end.cursor)).count()).map(|_| None);
    let deltas = stream::select_with_strategy(deltas.map(Some), closed, |(): &mut ()| stream::PollNext::Left);
    Ok(Events::new(
        place,
        deltas.scan((), |(), delta| ready(delta)).map(|delta| sse::Event::default().json_data(delta)),
    ))
}
