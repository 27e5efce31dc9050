//! The workloads that reach outside the process, and so take more than a size.

use std::path::PathBuf;

use troupe::Value;

use crate::{http, search, wide};

#[derive(clap::Subcommand)]
pub(crate) enum Outside {
    /// Serves chat completions on loopback until standard input closes. The first line of output gives the port.
    Server,
    /// CONVERSATIONS chains of STEPS tool calls, streamed from that server.
    Http {
        port: u16,
        steps: u64,
        conversations: u64,
        /// An empty or missing folder for a durable store.
        #[arg(long)]
        store: Option<PathBuf>,
    },
    /// One call of the `search` tool.
    Search { tree: PathBuf, pattern: String },
    /// The first worker of `killed` and `drained`.
    #[command(hide = true)]
    Worker { teams: usize },
}

impl Outside {
    pub(crate) async fn run(self) -> anyhow::Result<Value> {
        match self {
            Self::Server => http::server::run(),
            Self::Http { port, steps, conversations, store } => {
                http::run(port, steps, conversations, store.as_deref()).await
            }
            Self::Search { tree, pattern } => search::run(&tree, pattern).await,
            Self::Worker { teams } => wide::workers::first_worker(teams).await,
        }
    }
}
