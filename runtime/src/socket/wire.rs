//! What is said on the socket: frames of JSON, each after its length.

use std::{io, time::Duration};

use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{net::UnixStream, time::timeout};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::{
    Code, Error, Refusal,
    api::{Address, Operation, Response},
};

/// The holder's first frame. Both ends must have the same.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(super) const FRAME_BYTES: usize = 256 << 20;
/// How long the other end has to take a frame, or to send one that is due.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// The caller's only frame.
#[derive(Serialize, Deserialize)]
pub(super) enum Request<A = Address, O = Operation> {
    /// Is answered by one [`Answer`].
    Perform(A, O),
    /// Is answered by a frame for each delta.
    Deltas(A),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Performed(Result<Response, Error>),
    /// The holder is letting go of the store, and did nothing.
    Leaving,
}

pub(super) struct Wire(Framed<UnixStream, LengthDelimitedCodec>);

impl Wire {
    pub(super) fn new(stream: UnixStream) -> Self {
        Self(LengthDelimitedCodec::builder().max_frame_length(FRAME_BYTES).new_framed(stream))
    }

    pub(super) async fn send(&mut self, Frame(bytes): Frame) -> io::Result<()> {
        timeout(PATIENCE, self.0.send(bytes)).await?
    }

    /// The next frame, or none once the other end has gone or has passed the limit.
    pub(super) async fn receive<T: DeserializeOwned>(&mut self) -> Option<Result<T, Error>> {
        let frame = self.0.next().await?.ok()?;
        let unreadable = |error| Error::Invalid(format!("a message on the store's socket can't be read: {error}"));
        Some(serde_json::from_slice(&frame).map_err(unreadable))
    }
}

/// A message that is known to fit.
#[derive(Clone)]
pub(super) struct Frame(bytes::Bytes);

impl Frame {
    pub(super) fn of(message: &impl Serialize) -> Result<Self, Refusal> {
        let bytes = serde_json::to_vec(message).map_err(|error| Code::InvalidRequest.because(error))?;
        if bytes.len() > FRAME_BYTES {
            let limit = FRAME_BYTES >> 20;
            return Err(Code::TooLarge.because(format!(
                "the store's socket carries up to {limit} MiB; retry once no process holds the store"
            )));
        }
        Ok(Self(bytes.into()))
    }
}
