//! The caller's end: each call goes to whoever holds the store at that moment or, if nobody does, visits it.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{Stream, StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::{
    Holder, place,
    visit::{Stamp, Visit},
    wire::{Answer, Frame, Request, VERSION, Wire},
};
use crate::{
    Code, Delta, Error, Millis, StoreError,
    api::{self, Address, Operation, Response},
};

/// How long a holder has to greet a caller.
const GREETING: Duration = Duration::from_secs(2);
/// The pause before another try at a store whose holder does not answer.
const RETRY: Duration = Duration::from_millis(20);
/// How often a follower looks at a store that it can't ask.
const WATCH: Duration = Duration::from_millis(100);

pub(crate) struct Client {
    dir: PathBuf,
    /// How long a call waits for a holder that does not answer.
    wait: Duration,
    visit: Visit,
}

/// What is at the other end of the socket.
enum Found {
    Holder(Wire),
    OtherVersion(String),
    Nobody,
}

impl Client {
    pub(crate) fn new(dir: PathBuf, wait: Duration) -> Self {
        Self { dir, wait, visit: Visit::default() }
    }

    pub(crate) async fn leave(&self) {
        self.visit.end(Duration::ZERO).await;
    }

    pub(crate) async fn perform(&self, address: &Address, operation: Operation) -> Result<Response, Error> {
        let follows = matches!(operation, Operation::Events { follow: true, .. });
        let mut since = Instant::now();
        loop {
            match self.attempt(address, &operation).await {
                Ok(Some(response)) => return Ok(response),
                Ok(None) => since = Instant::now(),
                Err(Error::Store(StoreError::Busy { .. })) if follows => sleep(WATCH).await,
                Err(Error::Store(StoreError::Busy { .. })) if since.elapsed() < self.wait => {}
                Err(error) => return Err(error),
            }
            sleep(RETRY).await;
        }
    }

    /// Gives nothing if the call is to be made again.
    async fn attempt(&self, address: &Address, operation: &Operation) -> Result<Option<Response>, Error> {
        let visiting = match self.visit.current().await {
            Some(visiting) => Some(visiting),
            None => match self.find().await {
                Found::Holder(wire) => return call(wire, address, operation).await,
                Found::Nobody => self.visit.begin(&self.dir).await?,
                Found::OtherVersion(version) => {
                    let holder = format!("Troupe {version:.40}, which this version ({VERSION}) can't talk to,");
                    return Err(StoreError::Busy { dir: self.dir.clone(), holder }.into());
                }
            },
        };
        let Some(visiting) = visiting else { return Ok(None) };
        // Taken before the read, so that a commit between the read and the wait is not missed.
        let stamp = Stamp::of(&self.dir);
        let response = perform_at_once(&visiting, address, operation).await?;
        drop(visiting);
        match (operation, &response) {
            (Operation::Events { follow: true, .. }, Response::Page(page)) if page.items.is_empty() && !page.closed => {
                self.leave().await;
                while Stamp::of(&self.dir) == stamp {
                    sleep(WATCH).await;
                }
                Ok(None)
            }
            _ => Ok(Some(response)),
        }
    }

    async fn find(&self) -> Found {
        let greeted = async {
            let mut wire = Wire::new(place::connect(&self.dir).await.ok()?);
            let version = wire.receive::<String>().await?.unwrap_or_else(|_| "of an unknown version".into());
            Some(if version == VERSION { Found::Holder(wire) } else { Found::OtherVersion(version) })
        };
        timeout(GREETING, greeted).await.ok().flatten().unwrap_or(Found::Nobody)
    }

    /// The present holder's deltas, until it goes.
    pub(crate) fn deltas(self: Arc<Self>, address: Address) -> impl Stream<Item = Delta> + Send {
        let subscribed = async move {
            let Found::Holder(mut wire) = self.find().await else { return None };
            wire.send(Frame::of(&Request::<_>::Deltas(address)).ok()?).await.ok().map(|()| wire)
        };
        stream::once(subscribed).flat_map(|wire| {
            stream::unfold(wire, |wire| async move {
                let mut wire = wire?;
                Some((wire.receive().await?.ok()?, Some(wire)))
            })
        })
    }
}

async fn call(mut wire: Wire, address: &Address, operation: &Operation) -> Result<Option<Response>, Error> {
    // A frame that was not sent whole can't have been acted on.
    if wire.send(Frame::of(&Request::Perform(address, operation))?).await.is_err() {
        return Ok(None);
    }
    match wire.receive().await.transpose()? {
        Some(Answer::Leaving) => Ok(None),
        None | Some(Answer::Performed(Err(Error::ShutDown))) => {
            let unknown = Code::OutcomeUnknown
                .because("the process that held the store stopped during the call; retry it with the same key");
            match operation {
                _ if operation.is_read() => Ok(None),
                Operation::Submit(_) | Operation::Run(_) | Operation::Ask(_) => Ok(Some(Response::Refused(unknown))),
                _ => Err(unknown.into()),
            }
        }
        Some(Answer::Performed(performed)) => performed.map(Some),
    }
}

/// Nothing runs during a visit, so waiting in one would only keep out the process that could end the wait.
async fn perform_at_once(visiting: &Holder, address: &Address, operation: &Operation) -> Result<Response, Error> {
    let mut operation = operation.clone();
    match &mut operation {
        Operation::Events { follow, .. } => *follow = false,
        Operation::Wait { timeout_ms, .. } => *timeout_ms = Some(timeout_ms.unwrap_or(Millis(1)).min(Millis(1))),
        _ => {}
    }
    api::perform(&visiting.host, address, operation).await
}
