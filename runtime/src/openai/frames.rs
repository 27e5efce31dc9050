//! Bounds a response's body, and tidies it for async-openai's event parser.
//!
//! That parser is fed one whole event of valid UTF-8 at a time. Otherwise it takes quadratic time over long lines and
//! large reads, stops at a bad byte, panics on a byte order mark, and drops a last event with no blank line after it.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use futures_util::stream;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;
use troupe_rules::size::REPLY_BYTES;

use super::{failure::Failure, refusal::Refusal, target::Target};

/// How much of an error's body is read.
const ERROR_BYTES: usize = 256 << 10;
/// Each token may come in an event of its own, which is rarely a third of this size.
const EVENT_BYTES: u64 = 1024;
/// How long a server has to send an error's body, or to close a stream after `[DONE]`.
const TAIL_LIMIT: Duration = Duration::from_secs(2);

/// How a body ended: with a mark that says so, with a failure, or by only closing.
pub(super) type Ending = Option<Result<(), Failure>>;

#[derive(PartialEq)]
enum State {
    /// It is not yet known whether the body is a stream.
    Opening,
    Streaming,
    Closed,
    Done,
}

/// The body of one response.
pub(super) struct Frames {
    response: reqwest::Response,
    target: Arc<Target>,
    idle_limit: Duration,
    bytes_left: u64,
    buffer: BytesMut,
    state: State,
}

impl Frames {
    pub(super) fn new(response: reqwest::Response, target: Arc<Target>, idle_limit: Duration, tokens: u64) -> Self {
        let bytes_left = tokens.saturating_mul(EVENT_BYTES).saturating_add(2 * REPLY_BYTES as u64);
        Self { response, target, idle_limit, bytes_left, buffer: BytesMut::new(), state: State::Opening }
    }

    /// As much of an error's body as comes promptly.
    pub(super) async fn into_excerpt(mut self) -> String {
        let reading = async { while self.buffer.len() < ERROR_BYTES && matches!(self.fill().await, Ok(true)) {} };
        let _ = timeout(TAIL_LIMIT, reading).await;
        String::from_utf8_lossy(&self.buffer).into_owned()
    }

    /// A well-formed event stream, which leaves in `ending` how the real one ended.
    pub(super) fn into_body(self, ending: Arc<Mutex<Ending>>) -> reqwest::Body {
        reqwest::Body::wrap_stream(stream::unfold((self, ending), |(mut frames, ending)| async move {
            match frames.state {
                State::Closed => {}
                State::Done => {
                    *ending.lock() = Some(Ok(()));
                    // Only a connection whose body was read to its end is used again.
                    tokio::spawn(frames.into_excerpt());
                }
                _ => match frames.next().await {
                    Ok(frame) => return Some((Ok::<_, Infallible>(Bytes::from(frame)), (frames, ending))),
                    Err(failure) => *ending.lock() = Some(Err(failure)),
                },
            }
            None
        }))
    }

    /// The next event, with its data on one line.
    async fn next(&mut self) -> Result<String, Failure> {
        let (mut data, mut is_error) = (String::new(), false);
        loop {
            let Some(bytes) = self.line().await? else {
                self.state = State::Closed;
                break;
            };
            let text = String::from_utf8_lossy(&bytes);
            let line = text.trim_start_matches('\u{feff}').trim_ascii();
            match line.split_once(':').map_or((line, ""), |(field, value)| (field, value.trim_ascii())) {
                ("", _) if line.is_empty() && !data.is_empty() => break,
                ("", _) => continue,
                ("error", value) => return Err(Refusal::of_text(value).into()),
                ("event", name) => is_error = name == "error",
                ("id" | "retry", _) => {}
                ("data", "[DONE]") => {
                    self.state = State::Done;
                    break;
                }
                ("data", value) if data.len() + value.len() > REPLY_BYTES => return Err(Failure::TooLarge),
                ("data", value) => data.push_str(value),
                _ if self.state == State::Opening => {
                    data = self.whole(line).await?;
                    break;
                }
                // An error may be written into a stream with no framing at all.
                _ if line.starts_with('{') => return Err(Refusal::of_text(line).into()),
                _ => {}
            }
            self.state = State::Streaming;
        }
        if is_error {
            return Err(Refusal::of_text(&data).into());
        }
        // async-openai traces what it can't parse.
        if self.target.has_secret(&data) && serde_json::from_str::<Value>(&data).is_err() {
            return Err(Failure::Garbled(data));
        }
        Ok(if data.is_empty() { "\n".into() } else { ["data:", &data.replace('\r', " "), "\n\n"].concat() })
    }

    /// The whole of a body that is not a stream, whatever was asked for and whatever its content type says.
    async fn whole(&mut self, first_line: &str) -> Result<String, Failure> {
        let is_json = first_line.starts_with(['{', '[']);
        while (is_json || self.buffer.len() < ERROR_BYTES) && self.fill().await? {}
        self.state = State::Done;
        let text = [first_line, " ", &String::from_utf8_lossy(&self.buffer)].concat().replace('\n', " ");
        if is_json { Ok(text) } else { Err(Failure::NotTheApi(text)) }
    }

    async fn line(&mut self) -> Result<Option<BytesMut>, Failure> {
        let mut searched = 0;
        loop {
            if let Some(at) = self.buffer[searched..].iter().position(|byte| *byte == b'\n') {
                return Ok(Some(self.buffer.split_to(searched + at + 1)));
            }
            searched = self.buffer.len();
            if !self.fill().await? {
                return Ok((searched > 0).then(|| self.buffer.split()));
            }
        }
    }

    /// Reads more into the buffer, and says whether there was more.
    async fn fill(&mut self) -> Result<bool, Failure> {
        if self.buffer.len() > REPLY_BYTES {
            return Err(Failure::TooLarge);
        }
        let chunk = timeout(self.idle_limit, self.response.chunk()).await;
        let Some(chunk) = chunk.map_err(|_| Failure::idle(self.idle_limit))?? else { return Ok(false) };
        self.bytes_left = self.bytes_left.checked_sub(chunk.len() as u64).ok_or(Failure::TooLarge)?;
        self.buffer.extend_from_slice(&chunk);
        Ok(true)
    }
}
