//! A response's body, bounded in size and time, and read as events.
//!
//! Servers frame their streams loosely, or not at all. async-openai's parser can't be used for them: it takes quadratic
//! time over long lines, stops at a bad byte, panics on a byte order mark, and drops an unterminated last event.

use std::time::Duration;

use bstr::ByteSlice;
use bytes::BytesMut;
use serde_json::Value;
use tokio::time::timeout;
use troupe_rules::size::REPLY_BYTES;

use super::{failure::Failure, rejection::Rejection};

/// How much of an error's body is read.
const ERROR_BYTES: usize = 256 << 10;
/// Each token may come in an event of its own, which is rarely a third of this size.
const EVENT_BYTES: u64 = 1024;
/// How long a server has to send an error's body, or to close a stream after `[DONE]`.
const TAIL_LIMIT: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
enum State {
    /// It is not yet known whether the body is a stream.
    Opening,
    Streaming,
    Closed,
    Done,
}

/// The body of one response. Dropping it closes its connection.
pub(super) struct Frames {
    response: reqwest::Response,

    idle_limit: Duration,
    bytes_left: u64,
    buffer: BytesMut,
    state: State,
}

impl Frames {
    pub(super) fn new(response: reqwest::Response, idle_limit: Duration, tokens: u64) -> Self {
        let bytes_left = tokens.saturating_mul(EVENT_BYTES).saturating_add(2 * REPLY_BYTES as u64);
        Self { response, idle_limit, bytes_left, buffer: BytesMut::new(), state: State::Opening }
    }

    /// As much of an error's body as comes promptly.
    pub(super) async fn into_excerpt(mut self) -> String {
        let reading = async { while self.buffer.len() < ERROR_BYTES && matches!(self.fill().await, Ok(true)) {} };
        let _ = timeout(TAIL_LIMIT, reading).await;
        String::from_utf8_lossy(&self.buffer).into_owned()
    }

    /// The next event, or the failure that it reports. A reply that is not streamed is one event.
    pub(super) async fn next(&mut self) -> Result<Option<Value>, Failure> {
        while matches!(self.state, State::Opening | State::Streaming) {
            let data = self.data().await?;
            if !data.is_empty() {
                let event = serde_json::from_str(&data).map_err(|_| Failure::Garbled(data))?;
                return Rejection::within(&event).map_or(Ok(Some(event)), |rejection| Err(rejection.into()));
            }
        }
        Ok(None)
    }

    /// Says whether the server marked the end, as opposed to only closing the stream.
    pub(super) fn finish(self) -> bool {
        let marked = self.state == State::Done;
        if marked {
            // Only a connection whose body was read to its end is used again.
            tokio::spawn(self.into_excerpt());
        }
        marked
    }

    /// The next event's data, on one line.
    async fn data(&mut self) -> Result<String, Failure> {
        let (mut data, mut is_error) = (String::new(), false);
        loop {
            let Some(bytes) = self.line().await? else {
                self.state = State::Closed;
                break;
            };
            let text = bytes.to_str_lossy();
            let line = text.trim_start_matches('\u{feff}').trim_ascii();
            match line.split_once(':').map_or((line, ""), |(field, value)| (field, value.trim_ascii())) {
                ("", _) if line.is_empty() && !data.is_empty() => break,
                ("", _) => continue,
                ("error", value) => return Err(Rejection::of_text(value).into()),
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
                _ if line.starts_with('{') => return Err(Rejection::of_text(line).into()),
                _ => {}
            }
            self.state = State::Streaming;
        }
        if is_error { Err(Rejection::of_text(&data).into()) } else { Ok(data.replace('\r', " ")) }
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
            if let Some(at) = self.buffer[searched..].find_byte(b'\n') {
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
