//! The arguments of `demo`.

use std::{net::SocketAddr, path::PathBuf};

use clap::{ArgMatches, Args, Command, Error, FromArgMatches, ValueHint, parser::ValueSource};

use crate::listen;

#[derive(Args)]
#[command(after_help = "The team is kept in a temporary store, unless you give --store.")]
pub(crate) struct Demo {
    /// The folder to survey. Nothing in it is changed
    #[arg(default_value = ".", value_hint = ValueHint::DirPath)]
    pub(super) dir: PathBuf,
    /// Kill members' actors and the team's while they work
    #[arg(long)]
    pub(super) chaos: bool,
    /// Watch the team in a browser, and kill members' actors by hand
    #[arg(long)]
    pub(super) dashboard: bool,
    /// The dashboard's port, or loopback address and port. The default is any that is free
    #[arg(long, value_name = "ADDR", requires = "dashboard", value_parser = loopback)]
    pub(super) listen: Option<SocketAddr>,
    #[command(flatten)]
    pub(super) store: StoreFlag,
}

fn loopback(text: &str) -> Result<SocketAddr, String> {
    let address = Some(listen::address(text)?).filter(|address| address.ip().is_loopback());
    address.ok_or_else(|| format!("the demo serves only this machine; give an address such as {}", listen::DEFAULT))
}

/// Tells a `--store` that was typed from its default and from the environment's, which its value can't.
pub(super) struct StoreFlag {
    pub(super) is_given: bool,
}

impl FromArgMatches for StoreFlag {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self { is_given: matches.value_source("store") == Some(ValueSource::CommandLine) })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|flag| *self = flag)
    }
}

impl Args for StoreFlag {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
