//! A link between one worker and the test's database, on loopback, which fails when it is told to.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use reqwest::Url;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::CancellationToken;

use super::Database;

/// A connection that has sent one of these carries commits, or notifications.
const COMMITS: &str = "INSERT INTO troupe_pages\n";
const NOTIFICATIONS: &str = "LISTEN";

/// Where the link is cut in the course of a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cut {
    /// The database never gets it.
    Request,
    /// The database has made it.
    Reply,
}

#[derive(Default)]
struct Faults {
    cut: CancellationToken,
    silenced: CancellationToken,
    /// For the first commit that holds this text.
    planned: Option<(Cut, &'static str)>,
    is_deaf: bool,
    listeners_dropped: usize,
}

#[derive(Clone)]
pub(super) struct Proxy {
    pub(super) url: String,
    faults: Arc<Mutex<Faults>>,
}

impl Proxy {
    pub(super) async fn to(database: &Database) -> Self {
        let (listener, mut url) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Url::parse(&database.url).unwrap());
        let port = url.port().unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let proxy = Self { url: url.into(), faults: Arc::default() };
        let serving = proxy.clone();
        tokio::spawn(async move {
            while let Ok((worker, _)) = listener.accept().await {
                let cut = serving.faults.lock().cut.clone();
                tokio::spawn(cut.run_until_cancelled_owned(serving.clone().carry(worker, port)));
            }
        });
        proxy
    }

    async fn carry(self, mut worker: TcpStream, port: u16) -> io::Result<()> {
        let mut database = TcpStream::connect(("127.0.0.1", port)).await?;
        worker.set_nodelay(true).and(database.set_nodelay(true))?;
        let (mut up, mut down, mut commits, mut cut) = (vec![0; 1 << 16], vec![0; 1 << 16], false, None);
        let silenced = self.faults.lock().silenced.clone();
        while cut != Some(Cut::Request) {
            tokio::select! {
                biased;
                () = silenced.cancelled() => std::future::pending().await,
                read = worker.read(&mut up) => {
                    let bytes = &up[..read?];
                    let holds = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
                    commits |= holds(COMMITS);
                    if bytes.is_empty() || holds(NOTIFICATIONS) && self.drops_listener() {
                        return Ok(());
                    }
                    cut = cut.or(self.faults.lock().planned.take_if(|(_, text)| commits && holds(text)).map(|it| it.0));
                    if cut != Some(Cut::Request) {
                        database.write_all(bytes).await?;
                    }
                }
                read = database.read(&mut down) => match read? {
                    0 => return Ok(()),
                    // The server sends nothing of a short reply until it has committed.
                    _ if cut.is_some() => break,
                    length => worker.write_all(&down[..length]).await?,
                },
            }
        }
        self.cut();
        Ok(())
    }

    fn drops_listener(&self) -> bool {
        let mut faults = self.faults.lock();
        faults.listeners_dropped += usize::from(faults.is_deaf);
        faults.is_deaf
    }

    /// Ends every connection, and every new one until it is mended.
    pub(super) fn cut(&self) {
        self.faults.lock().cut.cancel();
    }

    /// Has every connection that there is carry nothing more, without closing. New ones work.
    pub(super) fn silence(&self) {
        std::mem::take(&mut self.faults.lock().silenced).cancel();
    }

    pub(super) fn mend(&self) {
        self.faults.lock().cut = CancellationToken::new();
    }

    /// Cuts the link at the next commit that holds `text`, which must be something that compression leaves whole.
    /// The future ends once it has.
    pub(super) fn cut_at(&self, cut: Cut, text: &'static str) -> impl Future<Output = ()> + use<> {
        let mut faults = self.faults.lock();
        faults.planned = Some((cut, text));
        faults.cut.clone().cancelled_owned()
    }

    /// Ends each connection that asks for notifications.
    pub(super) fn deafen(&self) {
        self.faults.lock().is_deaf = true;
    }

    pub(super) fn listeners_dropped(&self) -> usize {
        self.faults.lock().listeners_dropped
    }
}
