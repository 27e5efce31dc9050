//! Appending to logs, and taking and freeing them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sqlx::{PgConnection, query, query_as, query_scalar};

use super::lanes::Write;
use crate::{Append, FORMAT, Head, Lease, Owner, StoreError};

/// PostgreSQL takes no message of a gigabyte.
const APPEND_BYTES: usize = 960 << 20;

type Outcomes<T> = sqlx::Result<Vec<Result<T, StoreError>>>;

/// One column of the rows that a statement takes as arrays.
fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// The parts of each append, with the place of that append, from 1.
fn parts<'a, T>(appends: &'a [Append], of: impl Fn(&'a Append) -> &'a [T]) -> Vec<(i64, &'a T)> {
    (1..).zip(appends).flat_map(|(place, append)| of(append).iter().map(move |part| (place, part))).collect()
}

pub(super) fn sendable(append: Append) -> Result<Append, StoreError> {
    match Appends::bytes(&append) {
        ..=APPEND_BYTES => Ok(append),
        bytes => Err(StoreError::Unusable(format!("a commit of {bytes} bytes is above PostgreSQL's limit of 1 GB"))),
    }
}

/// The appends of the worker with this id.
pub(super) struct Appends(pub(super) i64);

impl Write for Appends {
    type Request = Append;
    type Outcome = ();

    fn bytes(append: &Append) -> usize {
        append.pages.iter().map(|page| &page.bytes).chain(&append.checkpoint).map(|bytes| bytes.len()).sum()
    }

    async fn make(&self, connection: &mut PgConnection, appends: &[Append]) -> Outcomes<()> {
        let (pages, answers) = (parts(appends, |append| &append.pages), parts(appends, |append| &append.answers));
        let written: Vec<i64> = query_scalar(include_str!("sql/append.sql"))
            .bind(self.0)
            .bind(FORMAT as i32)
            .bind(column(appends, |append| &*append.name))
            .bind(column(appends, |append| append.lease.owner.0 as i64))
            .bind(column(appends, |append| i64::from(append.lease.head.epoch)))
            .bind(column(appends, |append| append.lease.head.len as i64))
            .bind(column(appends, |append| i64::from(append.head.epoch)))
            .bind(column(appends, |append| append.head.len as i64))
            .bind(column(appends, |append| append.label.as_deref()))
            .bind(column(appends, |append| append.wants.as_deref()))
            .bind(column(appends, |append| append.checkpoint.as_deref()))
            .bind(column(appends, |append| append.answers.len() as i64))
            .bind(column(&pages, |(place, _)| *place))
            .bind(column(&pages, |(_, page)| page.end as i64))
            .bind(column(&pages, |(_, page)| &*page.bytes))
            .bind(column(&answers, |(place, _)| *place))
            .bind(column(&answers, |(_, answer)| answer.id))
            .bind(column(&answers, |(_, answer)| &*answer.bytes))
            .fetch_all(connection)
            .await?;
        let written = HashSet::from_iter(written);
        let outcome = |(place, append): (i64, &Append)| {
            if written.contains(&place) { Ok(()) } else { Err(StoreError::Fenced(append.name.clone())) }
        };
        Ok((1..).zip(appends).map(outcome).collect())
    }
}

/// The logs that the worker with this id wants to own.
pub(super) struct Acquires(pub(super) i64);

impl Write for Acquires {
    type Request = Arc<str>;
    type Outcome = Lease;

    async fn make(&self, connection: &mut PgConnection, names: &[Arc<str>]) -> Outcomes<Lease> {
        let rows: Vec<(String, i32, i64, i64, i64, i64)> = query_as(include_str!("sql/acquire.sql"))
            .bind(self.0)
            .bind(FORMAT as i32)
            .bind(column(names, |name| &**name))
            .fetch_all(connection)
            .await?;
        let mut leases = HashMap::default();
        for (name, format, owner, written_by, epoch, len) in rows {
            let (owner, written_by) = (Owner(owner as u64), Some(Owner(written_by as u64)));
            leases.insert(name, head(format, epoch, len).map(|head| Lease { owner, head, written_by }));
        }
        // Of two that ask for one log, only one may have the token. The other is as good as fenced at once.
        let outcome = |name: &Arc<str>| match leases.get_mut(&**name) {
            Some(Ok(lease)) => Ok(std::mem::replace(lease, Lease { owner: Owner::default(), ..*lease })),
            Some(Err(error)) => Err(error.clone()),
            None => Err(StoreError::Elsewhere(name.clone())),
        };
        Ok(names.iter().map(outcome).collect())
    }
}

pub(super) fn head(format: i32, epoch: i64, len: i64) -> Result<Head, StoreError> {
    match format as u32 {
        ..=FORMAT => Ok(Head { epoch: epoch as u32, len: len as u64 }),
        newer => Err(StoreError::Newer(newer)),
    }
}

pub(super) struct Releases;

impl Write for Releases {
    type Request = (Arc<str>, Owner);
    type Outcome = ();

    async fn make(&self, connection: &mut PgConnection, releases: &[Self::Request]) -> Outcomes<()> {
        query(include_str!("sql/release.sql"))
            .bind(column(releases, |(name, _)| &**name))
            .bind(column(releases, |(_, owner)| owner.0 as i64))
            .execute(connection)
            .await?;
        Ok(vec![Ok(()); releases.len()])
    }
}
