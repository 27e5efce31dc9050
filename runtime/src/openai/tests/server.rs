//! A scripted HTTP server on loopback, which keeps what it was sent. The scenarios use this file too.

use std::{io, sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    task::{JoinHandle, JoinSet},
};

use super::{Builder, OpenAi};

/// What the server does with one request.
#[derive(Clone, Default)]
pub(super) struct Answer {
    status: u16,
    headers: String,
    body: Vec<u8>,
    bytewise: bool,
    then: Then,
    gate: Option<Arc<Semaphore>>,
}

/// What follows the body.
#[derive(Clone, Default)]
pub(super) enum Then {
    #[default]
    End,
    EndAndDropNext,
    Silence,
    Disconnect,
    Forever(String),
}

impl Answer {
    pub(super) fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, body: body.into(), ..Self::default() }
    }

    pub(super) fn status(status: u16, body: impl ToString) -> Self {
        Self { status, ..Self::ok(body.to_string()) }
    }

    /// Closes the connection without a word.
    pub(super) fn hang_up() -> Self {
        Self::default()
    }

    pub(super) fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// Sends each byte in an HTTP chunk of its own, which is how the client then gets it.
    pub(super) fn bytewise(self, bytewise: bool) -> Self {
        Self { bytewise, ..self }
    }

    pub(super) fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }

    /// Sends nothing until `gate` has a permit for it.
    pub(super) fn behind(self, gate: &Arc<Semaphore>) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }
}

/// One request as it arrived.
#[derive(Clone)]
pub(super) struct Seen {
    /// The request line and headers.
    pub(super) head: String,
    pub(super) text: String,
    pub(super) body: Value,
    #[allow(dead_code, reason = "only the scenarios read it")]
    pub(super) at: Instant,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) requests: Vec<Seen>,
    pub(super) opened: usize,
    pub(super) closed: usize,
}

pub(super) struct Server {
    pub(super) url: String,
    ledger: watch::Sender<Ledger>,
    task: JoinHandle<()>,
}

type Script = Arc<Mutex<dyn FnMut(&Seen) -> Answer + Send>>;

impl Server {
    /// Gives these answers in turn, and the last one from then on.
    pub(super) async fn start(answers: impl Into<Vec<Answer>>) -> Self {
        let mut answers = answers.into();
        Self::with(move |_| if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() }).await
    }

    /// Chooses each answer by looking at the request.
    pub(super) async fn with(choose: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        let script: Script = Arc::new(Mutex::new(choose));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let ledger = watch::Sender::new(Ledger::default());
        let shared = ledger.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let (script, ledger) = (script.clone(), shared.clone());
                ledger.send_modify(|ledger| ledger.opened += 1);
                connections.spawn(async move {
                    let _ = serve(socket, script, &ledger).await;
                    ledger.send_modify(|ledger| ledger.closed += 1);
                });
            }
        });
        Self { url, ledger, task }
    }

    pub(super) fn builder(&self) -> Builder {
        OpenAi::builder("m").base_url(&self.url)
    }

    pub(super) fn model(&self) -> OpenAi {
        self.builder().build().unwrap()
    }

    pub(super) fn requests(&self) -> Vec<Seen> {
        self.ledger.borrow().requests.clone()
    }

    pub(super) fn connections(&self) -> usize {
        self.ledger.borrow().opened
    }

    pub(super) fn last(&self) -> Seen {
        self.requests().pop().unwrap()
    }

    pub(super) async fn until(&self, holds: impl FnMut(&Ledger) -> bool) {
        self.ledger.subscribe().wait_for(holds).await.unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(socket: TcpStream, script: Script, ledger: &watch::Sender<Ledger>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut socket = BufReader::new(socket);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if socket.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut bytes = vec![0; length.parse().unwrap()];
        socket.read_exact(&mut bytes).await?;
        let text = String::from_utf8(bytes).unwrap();
        let seen = Seen { head, body: serde_json::from_str(&text).unwrap(), text, at: Instant::now() };
        let answer = (script.lock())(&seen);
        ledger.send_modify(|ledger| ledger.requests.push(seen));

        if let Some(gate) = &answer.gate {
            gate.acquire().await.unwrap().forget();
        }
        if answer.status == 0 {
            return Ok(());
        }
        let mut out = format!("HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n{}\r\n", answer.status, answer.headers)
            .into_bytes();
        out.extend(answer.body.chunks(if answer.bytewise { 1 } else { usize::MAX }).flat_map(chunk));
        if matches!(answer.then, Then::End | Then::EndAndDropNext) {
            out.extend(chunk(b""));
        }
        socket.write_all(&out).await?;
        match answer.then {
            Then::End => {}
            Then::Silence | Then::EndAndDropNext => return socket.read_u8().await.map(drop),
            Then::Disconnect => return Ok(()),
            Then::Forever(text) => {
                let again = chunk(text.as_bytes());
                loop {
                    socket.write_all(&again).await?;
                }
            }
        }
    }
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}
