//! `check`.

use std::path::PathBuf;

use clap::ValueHint;
use troupe::{TeamFile, json};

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
}

pub(crate) fn check(globals: &Globals, Check { file }: Check) -> Ending {
    TeamFile::load(&file)?.check()?;
    if globals.json {
        output::json(&json!({ "status": "valid", "file": file.to_string_lossy() }))?;
    } else {
        output::result(text::line(&format!("{} is valid.", file.display())))?;
    }
    Ok(Exit::DONE)
}
