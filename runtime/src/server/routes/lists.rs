//! The routes that page through a tenant's teams.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answered;
use crate::{
    Approval, Error, Listed, StoreError, Text,
    server::{
        extract::{Query, Visit},
        problem::Problem,
    },
};

/// The size of a page unless it is given, and at most.
const LIMIT: (usize, usize) = (100, 1000);
/// How many lists of teams one page of approvals looks through, so that a request's cost has a bound.
const LISTS: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Paging {
    /// The `next` of the page before.
    after: Option<Text>,
    /// How many to give, from 1 to 1,000. The default is 100.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
}

impl Paging {
    fn checked(self) -> Answered<(Option<Text>, usize)> {
        let limit = Some(self.limit.unwrap_or(LIMIT.0)).filter(|limit| (1..=LIMIT.1).contains(limit));
        let limit = limit.ok_or_else(|| Problem::invalid(format!("`limit` must be from 1 to {}", LIMIT.1)))?;
        Ok((self.after.filter(|after| !after.is_empty()), limit))
    }
}

/// A page of teams.
#[derive(Serialize, JsonSchema)]
pub(super) struct Teams {
    /// The teams, in order of name.
    teams: Vec<Listed>,
    /// What to pass as `after` for the next page, or null if there is none.
    next: Option<Text>,
}

pub(super) async fn teams(visit: Visit, Query(paging): Query<Paging>) -> Answered<Json<Teams>> {
    let (after, limit) = paging.checked()?;
    let mut teams = visit.runtime.list(after.as_deref(), limit + 1).await?;
    let next = (teams.len() > limit).then(|| teams[limit - 1].team.clone());
    teams.truncate(limit);
    Ok(Json(Teams { teams, next }))
}

/// A call that waits for a decision, and its team.
#[derive(Serialize, JsonSchema)]
struct TeamApproval {
    /// The team's name.
    team: Text,
    #[serde(flatten)]
    approval: Approval,
}

/// A page of approvals. It holds all of each team's, so it can be longer than the limit.
#[derive(Serialize, JsonSchema)]
pub(super) struct Approvals {
    /// The approvals, in order of team.
    approvals: Vec<TeamApproval>,
    /// What to pass as `after` for the next page, or null if there is none. A page can be empty and still have one.
    next: Option<Text>,
}

pub(super) async fn approvals(Visit { runtime, .. }: Visit, Query(paging): Query<Paging>) -> Answered<Json<Approvals>> {
    let ((mut next, limit), mut approvals) = (paging.checked()?, Vec::new());
    for _ in 0..LISTS {
        let teams = runtime.list(next.as_deref(), LIMIT.1).await?;
        for Listed { team, .. } in teams.iter().filter(|team| team.pending > 0) {
            match runtime.existing(team).view().await {
                Ok(view) => approvals
                    .extend(view.pending.into_iter().map(|approval| TeamApproval { team: team.clone(), approval })),
                Err(Error::UnknownTeam(_)) => {}
                Err(error @ Error::Store(StoreError::Damaged { .. })) => {
                    tracing::error!(%error, "approvals are left out")
                }
                Err(error) => return Err(error.into()),
            }
            if approvals.len() >= limit {
                return Ok(Json(Approvals { approvals, next: Some(team.clone()) }));
            }
        }
        next = teams.get(LIMIT.1 - 1).map(|last| last.team.clone());
        if next.is_none() {
            break;
        }
    }
    Ok(Json(Approvals { approvals, next }))
}
