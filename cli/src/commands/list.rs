//! `list`.

use std::time::{Duration, UNIX_EPOCH};

use troupe::{Error, Listed, RunStatus, Runtime};

use crate::{
    args::Globals,
    exit::{Ending, Exit},
    output,
    render::{
        table::{Column, Table},
        text,
    },
    store::{self, IfMissing},
};

const PAGE: usize = 1024;

pub(crate) async fn list(globals: &Globals) -> Ending {
    let teams = all(store::visit(globals, IfMissing::Empty).await?).await?;
    if globals.json {
        output::json(&teams)?;
    } else if teams.is_empty() {
        let place =
            troupe::Store::url(&globals.store).map_or(globals.store.to_string_lossy(), |_| "the database".into());
        output::note(text::line(&format!("There are no teams in {place}. `troupe run` makes one.")));
    } else {
        output::result(table(teams))?;
    }
    Ok(Exit::DONE)
}

async fn all(runtime: Runtime) -> Result<Vec<Listed>, Error> {
    let mut teams = Vec::<Listed>::new();
    loop {
        let page = runtime.list(teams.last().map(|last| &*last.team), PAGE).await?;
        if page.is_empty() {
            break;
        }
        teams.extend(page);
    }
    // The listing of a team is only written when its status changes, so that of a running one is behind.
    for team in teams.iter_mut().filter(|team| team.status == RunStatus::Running) {
        // One damaged log must not hide the other teams. `show` reports it.
        if let Ok(view) = runtime.existing(&team.team).view().await {
            (team.members, team.pending) = (view.members.len() as u32, view.pending.len() as u32);
            team.usage = view.usage;
        }
    }
    runtime.shutdown().await;
    Ok(teams)
}

/// The latest team comes last, next to the shell's prompt.
fn table(mut teams: Vec<Listed>) -> String {
    use Column::{Left, Right};
    teams.sort_by_key(|team| team.at);
    let mut table = Table::new([
        Left("TEAM"),
        Left("LEAD"),
        Left("STATUS"),
        Right("MEMBERS"),
        Right("TOKENS"),
        Right("COST"),
        Left("SINCE"),
    ]);
    for team in teams {
        table.row([
            text::line(&team.team),
            text::line(&team.lead),
            if team.closed { "closed".into() } else { team.status.to_string() },
            team.members.to_string(),
            text::tokens(team.usage),
            text::cost(team.usage),
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from(team.at)).to_string(),
        ]);
    }
    table.within(output::width(), &["LEAD", "MEMBERS", "SINCE", "TOKENS"]).join("\n")
}
