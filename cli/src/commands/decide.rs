//! `approve` and `deny`.

use troupe::json;

use crate::{
    args::Globals,
    exit::{Ending, Exit},
    output,
    render::text,
    store::{self, IfMissing},
};

#[derive(clap::Args)]
pub(crate) struct Approve {
    /// The team's name
    team: String,
    /// The approval, as `troupe show` lists it
    id: String,
}

#[derive(clap::Args)]
pub(crate) struct Deny {
    #[command(flatten)]
    approval: Approve,
    /// What the model is told
    #[arg(long)]
    reason: Option<String>,
}

pub(crate) async fn approve(globals: &Globals, approval: Approve) -> Ending {
    store::visit(globals, IfMissing::Fail).await?.existing(&approval.team).approve(&approval.id).await??;
    confirm(globals, &approval, "approved")
}

pub(crate) async fn deny(globals: &Globals, Deny { approval, reason }: Deny) -> Ending {
    let team = store::visit(globals, IfMissing::Fail).await?.existing(&approval.team);
    team.deny(&approval.id, reason.as_deref()).await??;
    confirm(globals, &approval, "denied")
}

fn confirm(globals: &Globals, Approve { team, id }: &Approve, status: &str) -> Ending {
    if globals.json {
        output::json(&json!({ "status": status, "id": id }))?;
    } else {
        output::result(text::line(&format!(
            "{id} is {status}. Go on with: {}",
            globals.command_line(&["resume", team])
        )))?;
    }
    Ok(Exit::DONE)
}
