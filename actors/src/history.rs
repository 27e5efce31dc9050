//! Whole logs: forking, importing and deleting them. Each is one commit, so it is whole or absent.

use std::{
    ops::ControlFlow::{Break, Continue},
    time::Duration,
};

use troupe_rules::{Code, Command, Event, MemberId, Offset, Record, RunStatus, State, Team};
use troupe_store::{self as store, Head, Writer};

use crate::{
    Cursor, Error, Host, Item, TeamKey,
    log::{self, Rebuilt},
};

/// How long a team that has just gone quiet may take to unload.
const UNLOADING: Duration = Duration::from_secs(1);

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

    /// Copies a team up to a cursor into a new one, which starts stopped.
    pub async fn fork(&self, from: &TeamKey, to: &TeamKey, at: Option<Cursor>) -> Result<(), Error> {
        let (mut records, mut state) = (self.records(from, at).await?, State::default());
        records.iter().try_for_each(|record| apply(&mut state, record))?;
        let (mut team, uid) = (Team::new(state, false), uuid::Uuid::new_v4().simple().to_string().into());
        team.decide(&Command::Fork { uid }, self.0.clock.now(), &mut records)?;
        self.replace(to, false, |writer| log::write(writer, team.state(), &records)).await
    }

    /// Makes `items`, a whole feed, the team's log. A team of that name is replaced only if `overwrite`.
    pub async fn import(&self, key: &TeamKey, items: Vec<Item>, overwrite: bool) -> Result<(), Error> {
        let (mut records, mut state) = (Vec::with_capacity(items.len()), State::default());
        for Item { cursor, at, run, member, event, opens_step, .. } in items {
            let member = match event {
                Event::MemberStarted { .. } => MemberId(state.members().len() as u32),
                _ if !state.exists() => MemberId::LEAD,
                _ => state
                    .find(&member)
                    .map_err(|refusal| Error::Invalid(format!("at {cursor}, {}", refusal.message)))?,
            };
            let record = Record { offset: Offset(cursor.offset.wrapping_sub(1)), at, run, member, opens_step, event };
            apply(&mut state, &record)?;
            records.push(record);
        }
        if !state.exists() {
            return Err(Error::Invalid("the import holds no team".into()));
        }
        self.replace(key, overwrite, |writer| log::write(writer, &state, &records)).await
    }

    /// Deletes a team's log. A later team of the same name has a higher epoch.
    pub async fn delete(&self, key: &TeamKey) -> Result<(), Error> {
        self.reader(key).await?;
        self.replace(key, true, |_| Ok(())).await
    }

    async fn replace(
        &self,
        key: &TeamKey,
        overwrite: bool,
        fill: impl FnOnce(&mut Writer) -> Result<(), store::StoreError>,
    ) -> Result<(), Error> {
        let (cell, team) = (self.0.cell(key), key.team());
        let running =
            || Code::Conflict.because(format!("the team `{team}` is running; cancel it or let it finish first"));
        let exists =
            || Code::Conflict.because(format!("a team named `{team}` exists; choose another name, or delete it first"));
        let Ok(_sole_writer) = tokio::time::timeout(UNLOADING, cell.carried.lock()).await else {
            return Err(if overwrite { running() } else { exists() }.into());
        };
        let mut writer = self.0.store.own(key.log()).await?;
        let written = async {
            if writer.head().len > 0 && !overwrite {
                return Err(exists().into());
            }
            // A damaged team can't be running, and deleting it must stay possible.
            let mut rebuilt = Rebuilt::default();
            if writer.recover(&mut rebuilt).await.is_ok()
                && (rebuilt.0.run().1 == RunStatus::Running || (cell.is_kept() && rebuilt.0.has_duties()))
            {
                return Err(running().into());
            }
            writer.replace();
            fill(&mut writer)?;
            Ok::<_, Error>(writer.commit().await?)
        };
        let written = written.await;
        writer.release().await;
        cell.changed.notify_waiters();
        written
    }
}

fn apply(state: &mut State, record: &Record) -> Result<(), Error> {
    state.apply(record).map_err(|broken| {
        Error::Invalid(format!("item {} can't follow those before it: {broken}", record.offset.0.wrapping_add(1)))
    })
}
