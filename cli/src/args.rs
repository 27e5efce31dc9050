//! The command line. Each command's own arguments are beside its code.

use std::{path::PathBuf, time::Duration};

use clap::{
    Parser, Subcommand, ValueHint,
    error::{ContextKind, ContextValue, ErrorKind},
};
use troupe::Store;

use crate::{
    commands::{ask, check, completions, events, init, operate, run, serve, show},
    exit::Exit,
    output, password,
};

const STORE: &str = ".troupe";
const STORE_VARIABLE: &str = "TROUPE_STORE";
const TENANT: &str = "local";

/// Runs teams of LLM agents as supervised, durable actors.
#[derive(Parser)]
#[command(name = "troupe", version, max_term_width = 100)]
#[command(after_help = "Exit codes: 0 completed, 1 failed or refused, 2 bad command line or team file, 3 parked, \
    4 budget exhausted, 5 cancelled, 128 + the signal when stopped by one.")]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) globals: Globals,
}

impl Args {
    /// Reads the command line, or ends the process with the help or the fault.
    pub(crate) fn read() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            let is_word =
                matches!(error.get(ContextKind::InvalidArg), Some(ContextValue::String(it)) if !it.starts_with('-'));
            if error.kind() == ErrorKind::UnknownArgument && is_word {
                let tip = "a text of several words is one argument, so put it in quotes";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            let message = error.to_string();
            let masked = password::masked(&message);
            if masked == message {
                error.exit();
            }
            output::note(masked.trim_end());
            Exit::BAD_INPUT.now()
        })
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Give a team a prompt, and print its answer
    Run(run::Run),
    /// Go on after a crash, a stop, an approval or a raised budget
    Resume(run::Resume),
    /// Serve teams over HTTP, with a dashboard
    Serve(serve::Serve),
    /// Send a member a message
    Send(operate::Send),
    /// Ask a member a question, and print its answer
    Ask(ask::Ask),
    /// Cancel a team's run, or one member, at once
    Cancel(operate::End),
    /// End a team or a member for good, once its work in hand is done
    Close(operate::End),
    /// Let a call that waits for approval run
    Approve(operate::Approve),
    /// Refuse a call that waits for approval
    Deny(operate::Deny),
    /// List the teams in the store
    List,
    /// Show a team's tree with status and cost, or one member's steps
    Show(show::Show),
    /// Print a team's feed, or follow it
    Events(events::Events),
    #[command(flatten)]
    History(crate::history::Command),
    /// Check a team file, and run nothing
    Check(check::Check),
    /// Write a team file to start from
    Init(init::Init),
    /// Watch a team survey a folder, with no key and no network
    Demo(crate::demo::Demo),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Globals {
    /// Where teams are kept: a folder, or a postgres:// URL
    #[arg(long, global = true, value_name = "DIR_OR_URL", default_value = STORE, value_hint = ValueHint::DirPath)]
    #[arg(env = STORE_VARIABLE, hide_env_values = true)]
    pub(crate) store: PathBuf,
    /// How long to wait for another process to let go of the store, or on PostgreSQL of a team
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub(crate) store_wait: Duration,
    /// On PostgreSQL: how soon this process's teams move to other workers if it dies
    #[arg(long, global = true, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub(crate) lease: Duration,
    /// Whose teams to see
    #[arg(long, global = true, value_name = "NAME", default_value = TENANT)]
    pub(crate) tenant: String,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Show no progress
    #[arg(long, short, global = true)]
    pub(crate) quiet: bool,
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "give a time with its unit, such as 30s, 20m, 12h or 30d")
}

impl Globals {
    /// A command line to paste into a shell, which reaches the same store and tenant as this one.
    pub(crate) fn command_line(&self, words: &[&str]) -> String {
        let (store, usual) = (self.store.to_string_lossy(), std::env::var(STORE_VARIABLE).unwrap_or(STORE.into()));
        // A URL may hold a password.
        let store = if store != usual && Store::url(&self.store).is_some() { "URL" } else { &store };
        let flags = [("--store", store, &*usual), ("--tenant", &self.tenant, TENANT)];
        let changed = flags.into_iter().filter(|(_, value, default)| value != default);
        let flags = changed.flat_map(|(flag, value, _)| [flag, value]);
        shell_words::join(["troupe"].iter().chain(words).copied().chain(flags))
    }
}
