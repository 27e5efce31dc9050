//! The commands that copy, check, carry and drop a team's history.

mod fork;
mod replay;
mod retention;
mod transfer;

use troupe::Runtime;

use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    output,
    render::text,
    store::{self, IfMissing},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Copy a team, or its first part, into a new one
    Fork(fork::Fork),
    /// Find the first request that the team file would now make differently, and call nothing
    Replay(replay::Replay),
    /// Write a team out as JSON Lines
    Export(transfer::Export),
    /// Make a team from an export
    Import(transfer::Import),
    /// Delete a team that is not running
    Delete(retention::Delete),
    /// Delete the teams that finished long ago
    Prune(retention::Prune),
    /// Give back the disk that deleted teams took
    Shrink,
}

pub(crate) async fn dispatch(globals: &Globals, command: Command) -> Ending {
    match command {
        Command::Fork(args) => fork::fork(globals, args).await,
        Command::Replay(args) => replay::replay(globals, args).await,
        Command::Export(args) => transfer::export(globals, args).await,
        Command::Import(args) => transfer::import(globals, args).await,
        Command::Delete(args) => retention::delete(globals, args).await,
        Command::Prune(args) => retention::prune(globals, args).await,
        Command::Shrink => retention::shrink(globals).await,
    }
}

/// Does `work` on a visit to the store, and ends the visit whatever comes of it.
async fn visiting<T>(
    globals: &Globals,
    if_missing: IfMissing,
    work: impl AsyncFnOnce(&Runtime) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let runtime = store::visit(globals, if_missing).await?;
    let done = work(&runtime).await;
    runtime.shutdown().await;
    done
}

/// Prints a result as JSON or as a sentence, whichever was asked for.
fn confirm(globals: &Globals, json: troupe::Value, sentence: &str) -> Ending {
    if globals.json { output::json(&json) } else { output::result(text::line(sentence)) }.map(|()| Exit::DONE)
}

/// Says how to go on with a copy, if its run is unfinished.
async fn way_on(globals: &Globals, copy: &troupe::Team, flags: &[&str]) -> Result<String, Fault> {
    let resume = globals.command_line(&[&["resume", copy.name()], flags].concat());
    let has_ended = copy.view().await?.status.has_ended();
    Ok(if has_ended { String::new() } else { format!(" Its run is stopped. Go on with: {resume}") })
}
