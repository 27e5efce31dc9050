//! `init`.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::PathBuf,
};

use clap::{ValueEnum, ValueHint};
use troupe::json;

use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    output,
    render::text,
};

#[derive(clap::Args)]
pub(crate) struct Init {
    /// What to start from
    #[arg(default_value = "team")]
    template: Template,
    /// Where to write it. An existing file is never replaced [default: <TEMPLATE>.toml]
    #[arg(long, value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Template {
    /// A small team that answers questions about a folder
    Team,
    /// A recursive code review
    Review,
    /// Builders in git worktrees, and a verifier that runs the tests
    Builders,
}

pub(crate) fn init(globals: &Globals, Init { template, file }: Init) -> Ending {
    let (name, content) = match template {
        Template::Team => ("team.toml", include_str!("../../templates/team.toml")),
        Template::Review => ("review.toml", include_str!("../../templates/review.toml")),
        Template::Builders => ("builders.toml", include_str!("../../templates/builders.toml")),
    };
    let path = file.unwrap_or(name.into());
    let shown = path.to_string_lossy();
    File::create_new(&path).and_then(|mut file| file.write_all(content.as_bytes())).map_err(|error| {
        let (code, cause) = match error.kind() {
            ErrorKind::AlreadyExists => ("file_exists", format!("{shown} already exists")),
            _ => ("failed", format!("can't write {shown}: {error}")),
        };
        Fault::failed(code, format!("{cause}; choose another path with --file"))
    })?;
    if globals.json {
        output::json(&json!({ "status": "written", "file": shown }))?;
    } else {
        let run = globals.command_line(&["run", &shown, "Your prompt"]);
        output::result(text::line(&format!("Wrote {shown}. Run it with: {run}")))?;
    }
    Ok(Exit::DONE)
}
