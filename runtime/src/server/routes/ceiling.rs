//! Keeping a caller who may not raise budgets within the lead's own.

use super::Answered;
use crate::{Budget, Code, Cursor, Error, Team, TeamView, Text, server::extract::Visit};

/// The budget of a new run.
pub(super) async fn for_run(visit: &Visit, team: &Team, asked: Budget) -> Answered<Budget> {
    if asked.is_empty() || visit.caller.raises_budgets {
        return Ok(asked);
    }
    let lead = match team.address.lead.clone() {
        Some(lead) => lead,
        None => lead_of(team.view().await?),
    };
    let own = check(visit, lead, [asked])?;
    // Where the lead sets nothing, setting any part would lift the default.
    Ok(if own.is_empty() { asked.or(own.or_default_turns()) } else { asked })
}

/// The parts of a stopped run's budget to replace.
pub(super) async fn for_resume(visit: &Visit, team: &Team, mut asked: Budget) -> Answered<Budget> {
    if asked.is_empty() || visit.caller.raises_budgets {
        return Ok(asked);
    }
    let view = team.view().await?;
    let turns = view.budget.turns;
    if check(visit, lead_of(view), [asked])?.is_empty() {
        asked.turns = asked.turns.or(turns);
    }
    Ok(asked)
}

/// A copy of an unfinished run has its budget to spend again, though another caller raised it.
pub(super) async fn check_fork(visit: &Visit, team: &Team, at: Option<Cursor>) -> Answered<()> {
    let Some(host) = visit.runtime.host().filter(|_| !visit.caller.raises_budgets) else { return Ok(()) };
    let state = match host.as_of(&team.key()?, at).await {
        // The fork will say so itself, unless it is the retry of one that was made.
        Err(Error::UnknownTeam(_) | Error::Invalid(_)) => return Ok(()),
        found => found?.1,
    };
    let mut given = state.given_budgets().filter(|budget| !budget.is_empty()).peekable();
    if let (Some(lead), Some(_)) = (state.members().first(), given.peek()) {
        check(visit, lead.name().clone(), given)?;
    }
    Ok(())
}

fn lead_of(mut view: TeamView) -> Text {
    view.members.swap_remove(0).name
}

/// The lead's own budget, unless one of these is above it.
fn check(visit: &Visit, lead: Text, budgets: impl IntoIterator<Item = Budget>) -> Answered<Budget> {
    let registered = visit.runtime.host().and_then(|host| host.lead(&lead)).ok_or(Error::UnknownLead(lead))?;
    let own = registered.definitions.budget;
    let Some(part) = budgets.into_iter().find_map(|budget| own.or_default_turns().raised_by(budget)) else {
        return Ok(own);
    };
    let fix = "only a caller for whom the server's owner has set `raise_budget` can give it that";
    Err(Code::Forbidden.because(format!("the run's `{part}` would be above the team's own budget; {fix}")).into())
}
