//! `fork`.

use troupe::{Cursor, json};

use super::{confirm, visiting, way_on};
use crate::{args::Globals, exit::Ending, store::IfMissing};

#[derive(clap::Args)]
pub(crate) struct Fork {
    /// The team to copy
    team: String,
    /// The copy's name
    new: String,
    /// Copy only up to the end of the step that holds this item of the feed
    #[arg(long, value_name = "CURSOR")]
    at: Option<Cursor>,
}

pub(super) async fn fork(globals: &Globals, Fork { team, new, at }: Fork) -> Ending {
    let way_on = visiting(globals, IfMissing::Fail, async |runtime| {
        way_on(globals, &runtime.existing(&team).fork(&new, at).await?, &[]).await
    });
    let sentence = format!("Forked {team} as {new}.{}", way_on.await?);
    confirm(globals, json!({ "status": "forked", "team": new, "from": team }), &sentence)
}
