//! `check`.

use std::path::PathBuf;

use clap::ValueHint;
use troupe::{TeamFile, json};

use super::check_live;
use crate::{
    args::Globals,
    exit::{Ending, Exit},
    output,
    render::text,
};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// The team file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Also make one cheap call to each model, and say what is wrong
    #[arg(long)]
    live: bool,
}

pub(crate) async fn check(globals: &Globals, Check { file, live }: Check) -> Ending {
    let team = TeamFile::load(&file)?;
    team.check()?;
    if live {
        return check_live::check(globals, &file, &team).await;
    }
    if globals.json {
        output::json(&json!({ "status": "valid", "file": file.to_string_lossy() }))?;
    } else {
        output::result(text::line(&format!("{} is valid.", file.display())))?;
    }
    Ok(Exit::DONE)
}
