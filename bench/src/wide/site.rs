//! Troupe's router on loopback, and a client of it.

use std::time::Duration;

use anyhow::{Context, ensure};
use axum::serve::ListenerExt;
use reqwest::{Client, RequestBuilder, Response};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Deserialize;
use tokio::net::TcpSocket;
use troupe::{
    Cursor, Millis, Runtime, Value,
    server::{Access, Caller, RequestLimits, Server},
    testing::Clock,
};

const TOKEN: &str = "only-for-this-benchmark";
/// Bounds every request, and so the workload.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Site {
    url: String,
    client: Client,
}

/// What a follower reads of an item.
#[derive(Deserialize)]
struct Item {
    cursor: Cursor,
    at: Millis,
}

impl Site {
    /// Takes `callers` requests and as many streams at once.
    pub(super) fn serve(runtime: &Runtime, callers: usize) -> anyhow::Result<Self> {
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
        let mut access = Access::new();
        access.add(TOKEN, Caller::new("local", "bench")?)?;
        let limits = RequestLimits::new().requests(callers, callers).streams(callers, callers);
        let router = Server::new(runtime).access(access).limits(limits).router();

        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let url = format!("http://{}/v1/teams", socket.local_addr()?);
        let listener = socket.listen(4096)?.tap_io(|stream| _ = stream.set_nodelay(true));
        tokio::spawn(axum::serve(listener, router).into_future());
        #[expect(deprecated, reason = "the client wants a provider, though it makes no TLS connection")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(Self { url, client: Client::builder().no_proxy().timeout(PATIENCE).build()? })
    }

    pub(super) async fn get(&self, path: &str) -> anyhow::Result<Vec<u8>> {
        Ok(send(self.client.get(format!("{}/{path}", self.url))).await?.bytes().await?.into())
    }

    pub(super) async fn post(&self, path: &str, body: Value) -> anyhow::Result<Vec<u8>> {
        let request = self.client.post(format!("{}/{path}", self.url)).body(body.to_string());
        Ok(send(request).await?.bytes().await?.into())
    }

    pub(super) async fn events(&self, team: &str, last: Option<Cursor>) -> anyhow::Result<Response> {
        let request = self.client.get(format!("{}/{team}/events", self.url));
        send(last.iter().fold(request, |request, last| request.header("last-event-id", last.to_string()))).await
    }

    /// Reads a team's feed to its end, and fails on a gap or a repeat. It hangs up and comes back every `stay` items.
    ///
    /// Gives the last cursor, and each item's delay if it happened while the follower was connected, and after `began`.
    pub(super) async fn follow(
        &self,
        (team, mut stream): (&str, Response),
        stay: u64,
        (clock, mut began): (&Clock, Millis),
    ) -> anyhow::Result<(Option<Cursor>, Vec<Duration>)> {
        let (mut last, mut delays, mut unread) = (None::<Cursor>, Vec::new(), Vec::new());
        while let Some(chunk) = stream.chunk().await? {
            unread.extend_from_slice(&chunk);
            let whole = unread.windows(2).rposition(|pair| pair == b"\n\n").map_or(0, |end| end + 2);
            let (events, now) = (String::from_utf8(unread.drain(..whole).collect())?, clock.now());
            // An event that begins with a colon only keeps the connection alive.
            for event in events.split_terminator("\n\n").filter(|event| !event.starts_with(':')) {
                let field = |name| event.lines().find_map(|line| line.strip_prefix(name)).context("a field is missing");
                let Item { cursor, at } = serde_json::from_str(field("data: ")?)?;
                ensure!(field("id: ")?.parse::<Cursor>()? == cursor, "{team}: {cursor} came under another id");
                ensure!(cursor.offset == last.map_or(0, |it| it.offset) + 1, "{team}: {cursor} came after {last:?}");
                last = Some(cursor);
                delays.extend((at >= began).then(|| Duration::from(now.since(at))));
                if cursor.offset % stay == 0 {
                    drop(stream);
                    stream = self.events(team, last).await?;
                    (began, unread) = (clock.now(), Vec::new());
                    break;
                }
            }
        }
        Ok((last, delays))
    }
}

async fn send(request: RequestBuilder) -> anyhow::Result<Response> {
    let response = request.bearer_auth(TOKEN).send().await?;
    let (status, url) = (response.status(), response.url().clone());
    ensure!(status.is_success(), "{url} gave {status}: {}", response.text().await?);
    Ok(response)
}
