//! A worker's lease. One row covers all its logs, so renewing costs the same however many it has.
//!
//! In tenths of the lease: it is renewed every one, and each renewal lasts eight by the database's clock, so that a dead
//! worker's logs have moved within ten. The worker itself relies on a renewal for six, from before it was sent.

use std::{sync::Arc, time::Duration};

use sqlx::{PgConnection, query, query_scalar};
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep_until},
};

use super::database::{Database, within};
use crate::{StoreError, Term};

const LEASES: std::ops::RangeInclusive<Duration> = Duration::from_millis(500)..=Duration::from_secs(3600);

/// A worker whose row was deleted while it was away comes back with no logs.
const RENEW: &str = "INSERT INTO troupe_workers (id, expires, lasts, server) \
    SELECT $1, clock_timestamp() + lasts, lasts, pg_postmaster_start_time() FROM make_interval(secs => $2) AS lasts \
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, server = excluded.server";

/// Deleting a worker frees its logs. One that has not renewed since the server started may only have been waiting for
/// it, with tools still running, so it is given one more lease. A letter this old has lost its sender.
const REAP: &str = "WITH expired AS MATERIALIZED (\
        SELECT id, server = pg_postmaster_start_time() AS had_its_chance FROM troupe_workers \
        WHERE expires < clock_timestamp() FOR UPDATE SKIP LOCKED), \
    spared AS (\
        UPDATE troupe_workers SET expires = clock_timestamp() + lasts, server = pg_postmaster_start_time() \
        WHERE id IN (SELECT id FROM expired WHERE NOT had_its_chance)), \
    dead AS (DELETE FROM troupe_workers WHERE id IN (SELECT id FROM expired WHERE had_its_chance) RETURNING id), \
    abandoned AS (\
        DELETE FROM troupe_letters WHERE id = ANY (ARRAY(\
        SELECT id FROM troupe_letters WHERE sent < now() - interval '1 minute' FOR UPDATE SKIP LOCKED))) \
    SELECT pg_notify('troupe', 'work') FROM dead";

const RESIGN: &str =
    "WITH gone AS (DELETE FROM troupe_workers WHERE id = $1 RETURNING id) SELECT pg_notify('troupe', 'work') FROM gone";

pub(super) struct Worker {
    pub(super) id: i64,
    pub(super) lease: Duration,
    database: Arc<Database>,
    /// Its own, so that a crowded pool can't cost it the lease.
    connection: Mutex<Option<PgConnection>>,
    /// The last term, and when it ends unless it is renewed.
    term: watch::Sender<(Term, Instant)>,
}

impl Worker {
    pub(super) async fn enlist(
        database: &Arc<Database>,
        mut connection: PgConnection,
        lease: Duration,
    ) -> Result<Arc<Self>, StoreError> {
        if !LEASES.contains(&lease) {
            return Err(StoreError::Unusable(format!("a lease must be from half a second to an hour, not {lease:?}")));
        }
        let id = query_scalar("SELECT nextval('troupe_tokens')").fetch_one(&mut connection).await;
        let worker = Arc::new(Self {
            id: id.map_err(|error| database.explain(error))?,
            lease,
            database: database.clone(),
            connection: Mutex::new(Some(connection)),
            term: watch::Sender::new((Term(0), Instant::now())),
        });
        worker.renew(true).await.map_err(|error| database.explain(error))?;
        database.spawn(worker.clone().keep());
        Ok(worker)
    }

    pub(super) fn term(&self) -> Option<Term> {
        let (term, ends) = *self.term.borrow();
        (Instant::now() < ends && !self.database.closed.is_cancelled()).then_some(term)
    }

    pub(super) async fn renewed(&self) {
        let _ = self.term.subscribe().wait_for(|(_, ends)| Instant::now() < *ends).await;
    }

    async fn keep(self: Arc<Self>) {
        let (mut next, mut failed_at) = (Instant::now(), None::<Instant>);
        loop {
            next = Instant::now().max(next + self.lease / 10);
            sleep_until(next).await;
            // After an outage every lease has run out. The others get as long to come back as they would have had.
            let is_fair = self.term().is_some() && failed_at.is_none_or(|at| at.elapsed() > self.lease);
            if let Err(error) = self.renew(is_fair).await
                && failed_at.replace(Instant::now()).is_none_or(|before| before.elapsed() > self.lease)
            {
                tracing::warn!(error = %self.database.explain(error), "runs wait until the database is back");
            }
        }
    }

    async fn renew(&self, reap: bool) -> sqlx::Result<()> {
        let mut kept = self.connection.lock().await;
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => self.database.connect().await?,
        };
        let (sent, trusted) = (Instant::now(), self.lease * 6 / 10);
        within(trusted, query(RENEW).bind(self.id).bind(self.lease.as_secs_f64() * 0.8).execute(&mut connection))
            .await?;
        self.term.send_modify(|(term, ends)| {
            term.0 += u64::from(*ends <= Instant::now());
            *ends = sent + trusted;
        });
        if reap {
            within(trusted / 2, query(REAP).execute(&mut connection)).await?;
        }
        *kept = Some(connection);
        Ok(())
    }

    /// Frees all its logs at once.
    pub(super) async fn resign(&self) {
        // A renewal that is under way would bring the row back.
        let mut renewals = self.connection.lock().await;
        *renewals = None;
        let _ = query(RESIGN).bind(self.id).execute(&self.database.pool).await;
    }
}
