//! The process that has the store: its host and, if it listens, its socket.

use std::{sync::Arc, time::Duration};

use troupe_actors::{Host, Options, TeamKey};

use super::server::Server;
use crate::{Store, Text, api::Address};

/// Whether a runtime answers on its store's socket, and which teams it runs for those who call.
#[derive(Default)]
pub(crate) enum Listening {
    #[default]
    No,
    ForAll,
    For {
        tenant: Text,
        team: Text,
    },
}

pub(crate) struct Holder {
    /// Dropping it ends the tasks that share the host, so they keep no dropped runtime alive.
    server: Option<Server>,
    pub(crate) host: Arc<Host>,
}

/// Who takes the socket's calls.
pub(super) struct Hosts {
    main: Arc<Host>,
    /// The only team that `main` takes them for, and a host with no leads for the rest.
    only: Option<(TeamKey, Host)>,
}

impl Hosts {
    pub(super) fn of(&self, address: &Address) -> &Host {
        match &self.only {
            Some((key, rest)) if (key.tenant(), key.team()) != (&address.tenant, &address.team) => rest,
            _ => &self.main,
        }
    }

    pub(super) async fn halt_the_rest(&self) {
        if let Some((_, rest)) = &self.only {
            rest.halt().await;
        }
    }
}

impl Holder {
    pub(crate) fn new(store: Store, options: Options, listening: Listening) -> Result<Self, crate::Error> {
        let host = Arc::new(Host::new(store.clone(), options));
        let only = match listening {
            Listening::No => return Ok(Self { server: None, host }),
            Listening::ForAll => None,
            Listening::For { tenant, team } => {
                Some((TeamKey::new(&tenant, &team)?, Host::new(store.clone(), Options::default())))
            }
        };
        // Some file systems have no sockets. Teams still run there, and other processes wait for the store.
        let server = store.dir().and_then(|dir| {
            let started = Server::start(dir, Hosts { main: host.clone(), only });
            started.inspect_err(|error| tracing::warn!(%error, "the store's socket can't be made")).ok()
        });
        Ok(Self { server, host })
    }

    /// Reads are answered for as long as calls in flight go on.
    pub(crate) async fn shutdown(&self, grace: Duration) {
        if let Some(server) = &self.server {
            server.finish_writes(grace).await;
        }
        self.host.shutdown(grace).await;
        if let Some(server) = &self.server {
            server.close().await;
        }
        self.host.store().close().await;
    }

    /// Stops as the death of the process would.
    pub(crate) async fn kill(&self) {
        if let Some(server) = &self.server {
            server.cut_off().await;
        }
        self.host.halt().await;
        self.host.store().close().await;
    }
}
