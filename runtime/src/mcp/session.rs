//! One life of a server, from its start to the end of its last process.
//!
//! A task of its own runs it, so members who need it at once share one start, and none takes it along when cancelled.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};

use super::{
    McpBuilder,
    builder::Address,
    connection::{Connection, Service},
    http,
    secrets::Secrets,
    stdio::Child,
};
use crate::size;

/// How long a server has for each step of an orderly end, before it is killed.
pub(super) const GRACE: Duration = Duration::from_millis(500);
/// The most of a server's words in the reason for its end.
const REASON_BYTES: usize = 8000;
const STOPPED: &str = "it was stopped";

enum Phase {
    Starting,
    Up(Arc<Connection>),
    /// Its processes are gone, for this reason.
    Ended(String),
}

/// Dropping this ends the session.
pub(super) struct Owner {
    pub(super) session: Session,
    _stop: oneshot::Sender<()>,
}

/// A view of a session.
#[derive(Clone)]
pub(super) struct Session(watch::Receiver<Phase>);

impl Session {
    pub(super) fn begin(settings: Arc<McpBuilder>) -> Owner {
        let ((phase, view), (stop, stopped)) = (watch::channel(Phase::Starting), oneshot::channel());
        tokio::spawn(async move {
            let mut life = Life { settings: &settings, stopped, secrets: Secrets::default(), child: None };
            let why = life.run(&phase).await.unwrap_or_else(|fault| format!("it did not start: {fault}"));
            let why = match life.child {
                Some(child) => child.stop(why, GRACE).await,
                None => why,
            };
            phase.send_replace(Phase::Ended(size::prefix(&life.secrets.hide(why), REASON_BYTES).into()));
        });
        Owner { session: Self(view), _stop: stop }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    pub(super) fn has_ended(&self) -> bool {
        // Its task holds the other end of the channel.
        self.0.has_changed().is_err() || matches!(*self.0.borrow(), Phase::Ended(_))
    }

    /// Waits for it to start.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, String> {
        match self.0.clone().wait_for(|phase| !matches!(phase, Phase::Starting)).await.as_deref() {
            Ok(Phase::Up(connection)) => Ok(connection.clone()),
            Ok(Phase::Ended(why)) => Err(why.clone()),
            _ => Err(STOPPED.into()),
        }
    }

    /// Waits for it to end, and says why it did.
    pub(super) async fn end(&self) -> String {
        match self.0.clone().wait_for(|phase| matches!(phase, Phase::Ended(_))).await.as_deref() {
            Ok(Phase::Ended(why)) => why.clone(),
            _ => STOPPED.into(),
        }
    }
}

/// What a session's task holds.
struct Life<'a> {
    settings: &'a McpBuilder,
    stopped: oneshot::Receiver<()>,
    secrets: Secrets,
    child: Option<Child>,
}

impl Life<'_> {
    /// Gives the reason for its end, or for its failure to start.
    async fn run(&mut self, phase: &watch::Sender<Phase>) -> Result<String, String> {
        let (connection, service) = self.start().await?;
        phase.send_replace(Phase::Up(Arc::new(connection)));
        let (close, abandon) = (service.cancellation_token(), service.cancellation_token());
        let mut closed = std::pin::pin!(service.waiting());
        let why = tokio::select! {
            _ = &mut closed => return Ok("it ended".into()),
            () = exit(&mut self.child) => "it ended",
            _ = &mut self.stopped => {
                close.cancel();
                STOPPED
            }
        };
        // A program that has ended may have left an answer in its pipe, and a server at a URL has a session to delete.
        _ = timeout(GRACE, closed).await;
        abandon.cancel();
        Ok(why.into())
    }

    async fn start(&mut self) -> Result<(Connection, Service), String> {
        let opening = match &self.settings.address {
            Address::Command(words) => {
                let (child, transport) = Child::spawn(words, self.settings, &mut self.secrets)?;
                self.child = Some(child);
                Connection::open(transport, self.secrets.clone()).boxed()
            }
            Address::Url(url) => {
                let transport = http::transport(url, &self.settings.headers, &mut self.secrets)?;
                Connection::open(transport, self.secrets.clone()).boxed()
            }
        };
        let limit = self.settings.start_timeout;
        tokio::select! {
            opened = timeout(limit, opening) => {
                opened.map_err(|_| format!("it gave no list of tools in {limit:?}; check it, or raise `start_timeout`"))?
            }
            () = exit(&mut self.child) => Err("it ended".into()),
            _ = &mut self.stopped => Err(STOPPED.into()),
        }
    }
}

async fn exit(child: &mut Option<Child>) {
    match child {
        Some(child) => _ = child.exit().await,
        None => std::future::pending().await,
    }
}
