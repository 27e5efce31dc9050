//! Whole logs: forking, importing and deleting them. Each is one commit, so it is whole or absent.

mod import;
mod prune;
mod receipt;

use std::{
    ops::ControlFlow::{Break, Continue},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout_at};
use troupe_rules::{Code, Command, Millis, Record, RunStatus, State, Team, Text};
use troupe_store::{self as store, Folded, Head, StoreError};

pub(crate) use self::receipt::AFTER_RECEIPTS;
use self::receipt::{By, Keyed};
pub use self::{
    import::{as_exported, opens_import, records_of},
    prune::{Prune, Pruned},
};
use crate::{
    Cursor, Error, Host, Item, TeamKey,
    log::{self, Rebuilt},
};

/// How long a team that has just gone quiet may take to unload.
const UNLOADING: Duration = Duration::from_secs(1);

/// What a new log may take the place of.
#[derive(Clone, Copy)]
enum Replacing<'a> {
    Nothing,
    /// Any team that is not running.
    Any,
    /// A team that a pruning takes, as of this time.
    Prunable(&'a Prune, Millis),
}

impl Host {
    /// A team's records up to the end of the step that holds `until`, or all of them.
    pub async fn records(&self, key: &TeamKey, until: Option<Cursor>) -> Result<Vec<Record>, Error> {
        let reader = self.reader(key).await?;
        let Head { epoch, len } = reader.head();
        let until = until.unwrap_or(Cursor { epoch, offset: len });
        if until.epoch != epoch || !(1..=len).contains(&until.offset) {
            return Err(Error::Invalid(format!(
                "the cursor {until} is not in the feed, which runs from {epoch}:1 to {epoch}:{len}"
            )));
        }
        let mut records = Vec::new();
        let visit = |stored: store::Record<'_>| {
            let record = log::record(stored)?;
            if record.opens_step && stored.offset >= until.offset {
                return Ok(Break(()));
            }
            records.push(record);
            Ok(Continue(()))
        };
        reader.scan(0, visit).await?;
        Ok(records)
    }

    /// Those records, and the state that they make.
    pub async fn as_of(&self, key: &TeamKey, until: Option<Cursor>) -> Result<(Vec<Record>, State), Error> {
        let (records, mut state) = (self.records(key, until).await?, State::default());
        records
            .iter()
            .try_for_each(|record| state.apply(record))
            .map_err(|broken| Error::Broken { team: key.team().clone(), cause: broken.to_string() })?;
        Ok((records, state))
    }

    /// Copies a team up to a cursor into a new one, which starts stopped.
    pub async fn fork(&self, from: &TeamKey, to: &TeamKey, at: Option<Cursor>, by: By<'_>) -> Result<(), Error> {
        let call = Keyed::of(from, by, &("fork", to.team(), at))?;
        if self.was_made(call.as_ref(), to).await? {
            return Ok(());
        }
        let (mut records, state) = self.as_of(from, at).await?;
        let team = part_from_original(state, new_uid(), self.0.clock.now(), &mut records)?;
        self.replace(to, Replacing::Nothing, Some((team.state(), &records)), call.as_ref()).await
    }

    /// Makes `items`, a whole feed, the team's log, and parts it from its original as a fork is parted.
    ///
    /// A team of that name is replaced only if `overwrite`.
    pub async fn import(&self, key: &TeamKey, items: Vec<Item>, overwrite: bool) -> Result<(), Error> {
        let now = self.0.clock.now();
        // The rules stop by panicking where they contradict themselves, and a forged log could lead them there.
        let admitted = tokio::task::spawn_blocking(move || import::admit(items, now)).await;
        let (team, records) =
            admitted.map_err(|_| Error::Invalid("the import is not a history that a team can have had".into()))??;
        let replacing = if overwrite { Replacing::Any } else { Replacing::Nothing };
        self.replace(key, replacing, Some((team.state(), &records)), None).await
    }

    /// Deletes a team's log. A later team of the same name has a higher epoch.
    pub async fn delete(&self, key: &TeamKey, by: By<'_>) -> Result<(), Error> {
        let call = Keyed::of(key, by, &"delete")?;
        // In this order, a try that is under way can't make the team pass for an unknown one.
        let found = self.reader(key).await;
        if self.was_made(call.as_ref(), key).await? {
            return Ok(());
        }
        found?;
        self.replace(key, Replacing::Any, None, call.as_ref()).await
    }

    async fn replace(
        &self,
        key: &TeamKey,
        replacing: Replacing<'_>,
        with: Option<(&State, &[Record])>,
        call: Option<&Keyed>,
    ) -> Result<(), Error> {
        if self.is_draining() {
            return Err(Error::ShutDown);
        }
        let (cell, team) = (self.0.cell(key), key.team());
        let in_the_way = || {
            Error::from(Code::Conflict.because(match replacing {
                Replacing::Nothing => format!("a team named `{team}` exists; choose another name, or delete it first"),
                _ => format!("the team `{team}` is running; cancel it or let it finish first"),
            }))
        };
        let deadline = Instant::now() + UNLOADING;
        let _sole_writer = timeout_at(deadline, cell.carried.lock()).await.map_err(|_| in_the_way())?;
        let mut writer = loop {
            match self.0.store.own(key.log()).await {
                Err(StoreError::Elsewhere(_)) if Instant::now() < deadline => sleep(UNLOADING / 20).await,
                Err(StoreError::Elsewhere(_)) => return Err(in_the_way()),
                owned => break owned?,
            }
        };
        let written = async {
            // Another try may have come first, while this one waited for the log.
            if self.was_made(call, key).await? {
                return Ok(());
            }
            let replaceable = match replacing {
                Replacing::Nothing => writer.head().len == 0,
                Replacing::Any => true,
                Replacing::Prunable(prune, now) => self.listed(key).await?.is_some_and(|team| prune.takes(&team, now)),
            };
            // A damaged team can't be running, and deleting it must stay possible.
            let mut rebuilt = Rebuilt::default();
            if !replaceable
                || (writer.recover(&mut rebuilt, Folded::default()).await.is_ok()
                    && (rebuilt.0.run().1 == RunStatus::Running || (cell.is_kept() && rebuilt.0.has_duties())))
            {
                return Err(in_the_way());
            }
            self.0.recent.forget(writer.committed(), rebuilt.0.members().len());
            if let Some(call) = call {
                // If another call has just deleted the team, this one meant that team too, and not the next with its name.
                let Head { epoch, len } = writer.head();
                let meant = epoch - u32::from(with.is_none() && len == 0);
                self.leave_receipt(call, meant, with.map(|(state, _)| state.uid().clone())).await?;
            }
            writer.replace();
            if let Some((state, records)) = with {
                log::write(&mut writer, state, records)?;
            }
            Ok(writer.commit().await?)
        };
        let written = written.await;
        writer.release().await;
        cell.tail.reset();
        written
    }
}

/// What makes a team's idempotency keys its own.
pub(crate) fn new_uid() -> Text {
    uuid::Uuid::new_v4().simple().to_string().into()
}

/// Adds the step that gives a copy keys and approvals of its own, and stops its run.
///
/// Nothing may follow a team's closing, and a closed copy can do nothing that needs telling apart.
fn part_from_original(state: State, uid: Text, now: Millis, records: &mut Vec<Record>) -> Result<Team, Error> {
    let mut team = Team::new(state, false);
    if !team.state().is_closed() {
        team.decide(&Command::Fork { uid }, now, records)?;
    }
    Ok(team)
}
