//! `completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{
    args::Args,
    exit::{Ending, Exit},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

pub(crate) fn completions(Completions { shell }: Completions) -> Ending {
    // The generator panics if it can't write, so it is not given stdout.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "troupe", &mut script);
    output::result(String::from_utf8_lossy(&script).trim_end())?;
    Ok(Exit::DONE)
}
