//! The routes that read one team, or wait for it.

use std::{sync::Arc, time::Duration};

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answered, MemberName};
use crate::{
    Answer, AskId, Cursor, Event, Item, Millis, Page, RunId, TeamView, Text, WaitMode, Waited,
    api::Operation,
    server::{
        extract::{Body, Named, Path, Query, Visit},
        problem::Problem,
    },
};

/// How long a wait lasts unless it says, and at most. Proxies drop a request that is silent for much longer.
const WAIT: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(300));

fn patience(timeout: Option<Millis>) -> Answered<Duration> {
    let timeout = timeout.map_or(WAIT.0, Duration::from);
    let allowed = !timeout.is_zero() && timeout <= WAIT.1;
    if allowed {
        Ok(timeout)
    } else {
        Err(Problem::invalid(format!("`timeout_ms` must be from 1 to {}", WAIT.1.as_millis())))
    }
}

/// The caller, and what the server offers.
#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    /// Whose teams the caller sees.
    tenant: Text,
    /// Who the caller's calls are logged under.
    principal: Text,
    /// The leads that a new team can have.
    leads: Vec<Text>,
    /// Whether members' actors can be killed.
    can_kill: bool,
}

pub(super) async fn me(Visit { service, caller, runtime, .. }: Visit) -> Answered<Json<Me>> {
    Ok(Json(Me {
        tenant: caller.tenant,
        principal: caller.principal,
        leads: runtime.leads(),
        can_kill: service.allows_kills,
    }))
}

pub(super) async fn view(Named(team): Named) -> Answered<Json<TeamView>> {
    Ok(Json(team.view().await?))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Awaited {
    /// The run. The default is the last.
    #[schemars(range(min = 1))]
    run: Option<RunId>,
    /// How long to wait, up to 300,000. After that the team is given as it stands. The default is 30,000.
    #[schemars(range(min = 1, max = 300_000))]
    timeout_ms: Option<Millis>,
}

pub(super) async fn outcome(
    visit: Visit,
    Named(team): Named,
    Query(awaited): Query<Awaited>,
) -> Answered<Json<TeamView>> {
    let (patience, _place) = (patience(awaited.timeout_ms)?, visit.stay()?);
    match tokio::time::timeout(patience, team.outcome(awaited.run)).await {
        Ok(rested) => Ok(Json(rested?)),
        Err(_) => view(Named(team)).await,
    }
}

/// Whom to wait for.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// The members' names.
    #[schemars(length(min = 1))]
    members: Vec<Text>,
    /// How many of them must have no work left: `all`, `any` or a number.
    #[serde(default)]
    mode: WaitMode,
    /// How long to wait, up to 300,000. The default is 30,000.
    #[schemars(range(min = 1, max = 300_000))]
    timeout_ms: Option<Millis>,
}

pub(super) async fn wait(visit: Visit, Named(team): Named, Body(wait): Body<Wait>) -> Answered<Json<Waited>> {
    let (patience, _place) = (patience(wait.timeout_ms)?, visit.stay()?);
    Ok(Json(team.wait(wait.members, wait.mode, Some(patience)).await??))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AskName {
    /// The question's id.
    ask: AskId,
}

pub(super) async fn ask_status(Named(team): Named, Path(AskName { ask }): Path<AskName>) -> Answered<Json<Answer>> {
    Ok(Json(team.ask_status(ask).await??))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct After {
    /// Read after this cursor. The default is from the start.
    pub(super) after: Option<Cursor>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Tail {
    /// With no cursor, begin this many items before the end.
    pub(super) tail: Option<u32>,
}

/// Takes out of an item what is for the server's operator alone: the origin of definitions, which names its paths.
pub(super) fn redact(item: &mut Item) {
    if let Event::Defined { definitions } = &mut item.event {
        Arc::make_mut(definitions).origin = None;
    }
}

fn redacted(mut page: Page) -> Answered<Json<Page>> {
    page.items.iter_mut().for_each(redact);
    Ok(Json(page))
}

pub(super) async fn feed(Named(team): Named, Query(After { after }): Query<After>) -> Answered<Json<Page>> {
    redacted(team.page(Operation::Events { after, follow: false }).await?)
}

pub(super) async fn log(
    visit: Visit,
    Named(team): Named,
    Path(MemberName { member }): Path<MemberName>,
    Query(After { after }): Query<After>,
    Query(Tail { tail }): Query<Tail>,
) -> Answered<Json<Page>> {
    if let Some(host) = visit.runtime.host() {
        return redacted(host.member_page(&team.key()?, &member, after, tail).await?);
    }
    // Another process holds the store, and gives only whole logs.
    let mut page = team.page(Operation::Log(member.into())).await?;
    if let (None, Some(tail)) = (after, tail) {
        page.items.drain(..page.items.len().saturating_sub(tail as usize));
    }
    page.items.retain(|item| Some(item.cursor) > after);
    redacted(page)
}
