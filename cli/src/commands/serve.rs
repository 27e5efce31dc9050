//! `serve`.

use std::{net::SocketAddr, path::PathBuf};

use clap::ValueHint;
use troupe::{Capacity, TeamFile, server::Server};

use crate::{
    args::Globals,
    exit::Ending,
    listen::{self, Listener},
    metrics,
    store::{self, IfMissing},
    telemetry,
};

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// The team file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The address and port to listen on. Port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = listen::DEFAULT, value_parser = listen::address)]
    listen: SocketAddr,
    /// Serve Prometheus metrics of all tenants at this address, with no token
    #[arg(long, value_name = "ADDR", value_parser = listen::address)]
    metrics: Option<SocketAddr>,
    /// The root of the file tools
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    workspace: Option<PathBuf>,
    /// The most model calls at once, across all teams
    #[arg(long, value_name = "N", default_value_t = Capacity::default().model_calls)]
    model_calls: usize,
    /// The most tool calls at once, across all teams
    #[arg(long, value_name = "N", default_value_t = Capacity::default().tool_calls)]
    tool_calls: usize,
    /// The most teams that run at once. The work of others waits
    #[arg(long, value_name = "N", default_value_t = Capacity::default().loaded_teams)]
    loaded_teams: usize,
}

pub(crate) async fn serve(globals: &Globals, args: Serve) -> Ending {
    let Serve { file, listen, metrics, workspace, model_calls, tool_calls, loaded_teams } = args;
    let file = workspace.iter().fold(TeamFile::load(file)?, TeamFile::workspace);
    let (lead, access) = (file.lead()?, file.access()?);
    let builder = telemetry::builder()
        .lead(lead)
        .capacity(Capacity::new().model_calls(model_calls).tool_calls(tool_calls).loaded_teams(loaded_teams))
        .socket();
    let builder = if metrics.is_some() { builder.metrics() } else { builder };
    // The store comes first: a server that is being replaced lets go of it and of its port together.
    let runtime = builder.on(store::hold(globals, IfMissing::Create).await?)?;
    let listener = Listener::bind(globals, listen, Server::new(&runtime), access).await?;
    if let Some(address) = metrics {
        metrics::serve(address, runtime.clone()).await?;
    }
    listener.announce(globals, "")?;
    listener.serve(&runtime).await
}
