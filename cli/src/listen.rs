//! Serving a runtime over HTTP until a signal, and then draining it.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    time::timeout,
};
use tokio_io_timeout::TimeoutWriter;
use troupe::{
    Runtime, json,
    server::{Access, Caller, Server},
};

use crate::{
    args::Globals,
    exit::{Ending, Fault},
    output,
    render::text,
    signals::Signals,
    store,
};

pub(crate) const DEFAULT: &str = "127.0.0.1:7878";
/// How long the last answers have to leave once the runtime has stopped. A client that does not read can't hold that up.
const LINGER: Duration = Duration::from_secs(1);
/// How long a client may take nothing of what waits for it. Until it is dropped, it holds memory and its tenant's room.
const STALL: Duration = Duration::from_secs(60);

/// Reads `HOST:PORT`, or a port of this machine's loopback alone.
pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix(':').unwrap_or(text).parse::<u16>();
    let found = port.map_or_else(|_| text.to_socket_addrs(), |port| ("127.0.0.1", port).to_socket_addrs());
    found.ok().and_then(|mut found| found.next()).ok_or_else(|| format!("give a host and a port, such as {DEFAULT}"))
}

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    router: Router,
    signals: Signals,
    /// The token that was made because none was given.
    made: Option<String>,
}

impl Listener {
    /// With no `tokens`, one is made for this user.
    pub(crate) async fn bind(
        globals: &Globals,
        address: SocketAddr,
        server: Server,
        mut access: Access,
    ) -> Result<Self, Fault> {
        let made = access.is_empty().then(|| uuid::Uuid::new_v4().simple().to_string());
        if let Some(token) = &made {
            access.add(token, Caller::new(&globals.tenant, &store::user())?.raise_budget(true))?;
        }
        // Each follower holds a connection, and the usual limit of 1,024 files is below the server's own.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
        );
        let socket = open(address).and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = socket.map_err(|error| {
            Fault::failed("listen_failed", format!("can't listen on {address}: {error}; choose another with --listen"))
        })?;
        Ok(Self { socket, address, router: server.access(access).router(), signals: Signals::listen()?, made })
    }

    pub(crate) fn map_router(self, change: impl FnOnce(Router) -> Router) -> Self {
        Self { router: change(self.router), ..self }
    }

    /// The address of the dashboard, with any token that was made. `more` is added to its fragment.
    pub(crate) fn link(&self, more: &str) -> String {
        let fragment = self.made.as_ref().map(|token| format!("#token={token}{more}")).unwrap_or_default();
        format!("http://{}/ui/{fragment}", self.address)
    }

    pub(crate) fn announce(&self, globals: &Globals, more: &str) -> Result<(), Fault> {
        let (url, dashboard) = (format!("http://{}", self.address), self.link(more));
        if !self.address.ip().is_loopback() {
            output::note(
                "warning: other machines can reach this address, and tokens travel unencrypted; put TLS in front",
            );
        }
        if globals.json {
            return output::json(&json!({ "url": url, "dashboard": dashboard, "token": self.made }));
        }
        let token = self.made.as_ref().map(|token| format!("\nToken:     {token}")).unwrap_or_default();
        output::result(format!("Listening: {url}{token}\nDashboard: {dashboard}"))
    }

    /// Takes up unfinished runs, and serves until a signal. Reads are answered while calls in flight finish.
    pub(crate) async fn serve(self, runtime: &Runtime) -> Ending {
        let Self { mut socket, router, mut signals, .. } = self;
        let connections = GracefulShutdown::new();
        let accept = async {
            loop {
                let (stream, _) = axum::serve::Listener::accept(&mut socket).await;
                let _ = stream.set_nodelay(true);
                // The timer is what drops a client that never finishes its headers.
                let connection = http1::Builder::new()
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(impatient(stream, STALL)), TowerToHyperService::new(router.clone()));
                tokio::spawn(connections.watch(connection));
            }
        };
        let resume = async {
            match runtime.resume_all().await {
                Ok(teams) if teams.is_empty() => {}
                Ok(teams) => output::note(format!("Resumed {}.", text::counted(teams.len() as u64, "run"))),
                Err(troupe::Error::ShutDown) => {}
                Err(error) => return Fault::from(error),
            }
            std::future::pending().await
        };
        let drain = async {
            let exit = signals.next().await;
            signals.unless_hurried(runtime, crate::signals::shut_down(runtime)).await;
            exit
        };
        let ending = tokio::select! {
            exit = drain => Ok(exit),
            fault = resume => Err(fault),
            never = accept => never,
        };
        drop(socket);
        runtime.shutdown().await;
        let _ = timeout(LINGER, connections.shutdown()).await;
        ending
    }
}

fn impatient(stream: impl AsyncRead + AsyncWrite, stall: Duration) -> impl AsyncRead + AsyncWrite + Unpin {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(stall));
    Box::pin(stream)
}

fn open(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // Followers come back all at once after a restart.
    socket.listen(4096)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn writing_to_a_client_that_does_not_read_fails() {
        let (stream, _client) = duplex(8);
        let mut stream = impatient(stream, Duration::from_millis(1));
        // Without this, hyper would copy answers into its own buffer, and they would no longer count as unsent.
        assert!(stream.is_write_vectored());
        assert_eq!(stream.write_all(&[0; 9]).await.unwrap_err().kind(), std::io::ErrorKind::TimedOut);
    }
}
