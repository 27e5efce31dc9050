//! `replay`.

use std::path::PathBuf;

use clap::ValueHint;
use troupe::{Difference, Replayed, TeamFile, json};

use super::{confirm, visiting};
use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    render::text,
    store::IfMissing,
};

#[derive(clap::Args)]
pub(crate) struct Replay {
    /// The team's name
    team: String,
    /// The team file [default: the one that it last ran with]
    #[arg(long, value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
}

pub(super) async fn replay(globals: &Globals, Replay { team: name, file }: Replay) -> Ending {
    let replayed = visiting(globals, IfMissing::Fail, async |runtime| {
        let team = runtime.existing(&name);
        let file = TeamFile::from_origin(&team.origin().await?.unwrap_or_default(), file.as_deref())
            .map_err(|error| Fault::of_origin(error, "replay"))?;
        Ok(team.replay(file.lead_without_keys()?).await?)
    });
    let Replayed { requests, difference, .. } = replayed.await?;
    let status = if difference.is_some() { "differs" } else { "same" };
    let json = json!({ "status": status, "team": name, "requests": requests, "difference": difference });
    let same = text::counted(requests, "request");
    match difference {
        None => confirm(globals, json, &format!("Replayed {same}, and none differs.")),
        Some(Difference { member, request, what, .. }) => {
            let sentence = format!("Request {request} of {member} differs, after {same} that did not: {what}");
            confirm(globals, json, &sentence).map(|_| Exit::FAILED)
        }
    }
}
