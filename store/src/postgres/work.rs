//! Finding work: logs that want a worker, and letters that want an answer.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::query_scalar;

use super::Postgres;
use crate::{Answer, Cluster, FORMAT, Head, Letter, Relayed, Term};

/// A log that can't be loaded is thereby tried once a lease, and not without end.
const CLAIM: &str = "WITH offered AS (UPDATE troupe_workers SET kinds = $2 WHERE id = $1 AND kinds <> $2), \
    free AS MATERIALIZED (\
        SELECT id FROM troupe_logs \
        WHERE wants = ANY ($2) AND worker IS NULL AND format <= $3 AND (not_before IS NULL OR not_before < now()) \
        AND EXISTS (SELECT FROM troupe_workers WHERE id = $1) \
        LIMIT $4 FOR UPDATE SKIP LOCKED) \
    UPDATE troupe_logs SET worker = $1, owner = -1, not_before = now() + $5 * interval '1 second' \
    WHERE id = ANY (ARRAY(SELECT id FROM free)) RETURNING name";

const IS_SERVED: &str = "SELECT (SELECT worker <> $3 FROM troupe_logs WHERE name = $1) IS TRUE \
    OR EXISTS (SELECT FROM troupe_workers WHERE $2 = ANY (kinds))";

impl Cluster for Postgres {
    fn lease(&self) -> Duration {
        self.worker.lease
    }

    fn term(&self) -> Option<Term> {
        self.worker.term()
    }

    fn renewed(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.worker.renewed())
    }

    fn claim<'a>(&'a self, kinds: &'a [Arc<str>], limit: usize) -> Answer<'a, Vec<Arc<str>>> {
        Box::pin(async move {
            let kinds: Vec<&str> = kinds.iter().map(|kind| &**kind).collect();
            let claim = || {
                let claim =
                    query_scalar(CLAIM).bind(self.worker.id).bind(&kinds).bind(FORMAT as i32).bind(limit as i64);
                claim.bind(self.worker.lease.as_secs_f64() / 2.0).fetch_all(&self.database.pool)
            };
            Ok(self.database.read(claim).await?.into_iter().map(|name: String| name.into()).collect())
        })
    }

    fn work_hinted(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.hints.work.notified())
    }

    fn is_served<'a>(&'a self, name: &'a str, kind: &'a str) -> Answer<'a, bool> {
        let Self { database, worker, .. } = self;
        Box::pin(
            database
                .read(move || query_scalar(IS_SERVED).bind(name).bind(kind).bind(worker.id).fetch_one(&database.pool)),
        )
    }

    fn held(&self) -> Answer<'_, Vec<Arc<str>>> {
        Box::pin(self.names("SELECT name FROM troupe_logs WHERE worker = $1"))
    }

    fn heads<'a>(&'a self, names: &'a [Arc<str>]) -> Answer<'a, Vec<Option<Head>>> {
        Box::pin(async { Ok(self.database.heads(names).await?.into_iter().map(Result::ok).collect()) })
    }

    fn relay<'a>(&'a self, name: &'a str, request: &'a [u8], patience: Duration) -> BoxFuture<'a, Relayed> {
        Box::pin(self.send_letter(name, request, patience))
    }

    fn posted(&self) -> Answer<'_, Vec<Arc<str>>> {
        Box::pin(self.names(
            "SELECT name FROM troupe_logs WHERE id = ANY (ARRAY(SELECT log FROM troupe_letters WHERE answer IS NULL)) \
             AND worker IS NOT DISTINCT FROM $1",
        ))
    }

    fn post_hinted(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.hints.post.notified())
    }

    fn letters<'a>(&'a self, name: &'a str) -> Answer<'a, Vec<Letter>> {
        Box::pin(self.waiting_letters(name))
    }
}
