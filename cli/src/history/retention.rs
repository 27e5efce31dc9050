//! `delete`, `prune` and `shrink`.

use std::time::Duration;

use troupe::{OpenOptions, Pruned, Store, json};

use super::{confirm, visiting};
use crate::{args::Globals, exit::Ending, output, render::text, store::IfMissing};

#[derive(clap::Args)]
pub(crate) struct Delete {
    /// The team's name
    team: String,
}

#[derive(clap::Args)]
pub(crate) struct Prune {
    /// How long ago a team must have finished, such as 30d
    #[arg(long, value_name = "AGE", value_parser = crate::args::duration)]
    older_than: Duration,
    /// Delete parked and stopped teams too. Running ones always stay
    #[arg(long)]
    unfinished: bool,
    /// Delete every tenant's teams
    #[arg(long)]
    all_tenants: bool,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn delete(globals: &Globals, Delete { team }: Delete) -> Ending {
    visiting(globals, IfMissing::Fail, async |runtime| Ok(runtime.existing(&team).delete().await?)).await?;
    confirm(globals, json!({ "status": "deleted", "team": team }), &format!("Deleted {team}."))
}

pub(super) async fn prune(globals: &Globals, Prune { older_than, unfinished, all_tenants, dry_run }: Prune) -> Ending {
    let prune = troupe::Prune::older_than(older_than).unfinished(unfinished).all_tenants(all_tenants).dry_run(dry_run);
    let teams = visiting(globals, IfMissing::Empty, async |runtime| Ok(runtime.prune(prune).await?)).await?;
    if !globals.json {
        for Pruned { tenant, listed, .. } in &teams {
            let tenant = if all_tenants { format!("{tenant}/") } else { String::new() };
            output::result(text::line(&format!("{tenant}{} ({})", listed.team, listed.status)))?;
        }
    }
    let count = text::counted(teams.len() as u64, "team");
    let sentence = match (dry_run, teams.is_empty() || Store::url(&globals.store).is_some()) {
        (true, _) => format!("Would delete {count}."),
        (false, true) => format!("Deleted {count}."),
        (false, false) => format!("Deleted {count}. Give the disk back with: {}", globals.command_line(&["shrink"])),
    };
    confirm(globals, json!({ "status": if dry_run { "dry_run" } else { "pruned" }, "teams": teams }), &sentence)
}

pub(super) async fn shrink(globals: &Globals) -> Ending {
    let shrunk = Store::shrink(&globals.store, OpenOptions::new().create(false).wait(globals.store_wait)).await?;
    let [before, after] = [shrunk.before_bytes, shrunk.after_bytes].map(|bytes| bytes as f64 / 1e6);
    let json = json!({ "status": "shrunk", "before_bytes": shrunk.before_bytes, "after_bytes": shrunk.after_bytes });
    confirm(globals, json, &format!("The store took {before:.1} MB, and now takes {after:.1} MB."))
}
