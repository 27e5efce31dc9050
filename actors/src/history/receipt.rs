//! The idempotency keys of forks and deletes, which can't be kept in a log that they make or drop.
//!
//! Each key has a log of its own, with one record. That is written just before the call's commit, by whoever owns the log
//! to be replaced, and says how to tell that the commit followed.

use std::ops::ControlFlow::Break;

use serde::{Deserialize, Serialize};
use troupe_rules::{Code, Digest, Text, check_key, check_repeat};
use troupe_store::{self as store, StoreError, codec};

use crate::{Error, Host, TeamKey};

/// The names of receipts' logs begin with the first, so they come before the second, and every team's after it.
const RECEIPTS: &str = "#";
pub(crate) const AFTER_RECEIPTS: &str = "$";

/// A fork or a delete that carries an idempotency key.
pub(super) struct Keyed {
    log: Text,
    key: Text,
    arguments: Digest,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    arguments: Digest,
    /// The epoch that the call found. Once the name has a later one, nothing is left for the call to do.
    epoch: u32,
    /// The uid of the team that a fork made.
    uid: Option<Text>,
}

/// Who calls, and with which idempotency key, if any.
pub(super) type By<'a> = (&'a str, Option<&'a Text>);

impl Keyed {
    pub(super) fn of(
        team: &TeamKey,
        (principal, key): By<'_>,
        arguments: &impl Serialize,
    ) -> Result<Option<Self>, Error> {
        let Some(key) = key else { return Ok(None) };
        check_key(principal, key)?;
        let log = format!("{RECEIPTS}{}/{}", team.log(), Digest::of(&(principal, key))).into();
        Ok(Some(Self { log, key: key.clone(), arguments: Digest::of(arguments) }))
    }
}

impl Host {
    /// Whether an earlier try of this call has replaced the log of `target`.
    pub(super) async fn was_made(&self, call: Option<&Keyed>, target: &TeamKey) -> Result<bool, Error> {
        let Some(call) = call else { return Ok(false) };
        let mut receipt = None;
        let visit = |mut record: store::Record<'_>| {
            receipt = Some(codec::decode(&mut record.bytes)?);
            Ok(Break(()))
        };
        self.0.store.read(&call.log).await?.scan(0, visit).await?;
        let Some(Receipt { arguments, epoch, uid }) = receipt else { return Ok(false) };
        check_repeat(&call.key, arguments, call.arguments)?;
        let head = self.0.store.read(target.log()).await?.head();
        Ok(match uid {
            Some(uid) if head.epoch == epoch && head.len > 0 => self.look(target, |state| *state.uid() == uid).await?,
            _ => head.epoch > epoch,
        })
    }

    pub(super) async fn leave_receipt(&self, call: &Keyed, epoch: u32, uid: Option<Text>) -> Result<(), Error> {
        let mut writer = match self.0.store.own(&call.log).await {
            Err(StoreError::Elsewhere(_)) => {
                return Err(Code::Busy.because("another call has this key in hand").into());
            }
            owned => owned?,
        };
        writer.replace();
        writer.push(0, |bytes| codec::encode(&Receipt { arguments: call.arguments, epoch, uid }, bytes))?;
        let written = writer.commit().await;
        writer.release().await;
        Ok(written?)
    }
}
