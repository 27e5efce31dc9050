//! Letters to a log's owner.
//!
//! The sender stays responsible for its letter until it has the answer. If the log is let go first, the sender takes the
//! letter back and does the work itself, so letting go can lose no wake-up.

use std::time::Duration;

use sqlx::{query_as, query_scalar};
use tokio::time::{Instant, sleep, timeout};

use super::{Postgres, database::in_time};
use crate::{Letter, Relayed, StoreError};

/// The most letters that wait for one log, give or take those that are being sent.
const INBOX: i64 = 1024;
/// How often a sender looks for its answer without a hint.
const POLL: Duration = Duration::from_millis(250);

/// Gives whether another worker has the log, and the letter's id if it has room.
const POST: &str = "WITH log AS (SELECT id, worker FROM troupe_logs WHERE name = $1 AND coalesce(worker, $2) <> $2), \
    sent AS (\
        INSERT INTO troupe_letters (log, request) SELECT id, $3 FROM log \
        WHERE (SELECT count(*) FROM troupe_letters l WHERE l.log = log.id AND answer IS NULL) < $4 \
        RETURNING id, pg_notify('troupe', 'post ' || (SELECT worker FROM log))) \
    SELECT EXISTS (SELECT FROM log), (SELECT id FROM sent)";

/// Deletes a letter that has its answer, that no other worker can answer, or whose sender gives up. Says whether it
/// was there, whether it has been deleted, and its answer.
const COLLECT: &str = "WITH taken AS (\
        DELETE FROM troupe_letters l WHERE id = $1 AND \
        (answer IS NOT NULL OR $3 OR (SELECT worker <> $2 FROM troupe_logs WHERE id = l.log) IS NOT TRUE) \
        RETURNING answer) \
    SELECT EXISTS (SELECT FROM troupe_letters WHERE id = $1), EXISTS (SELECT FROM taken), (SELECT answer FROM taken)";

/// As many as make about 16 MiB, and at least one.
const LETTERS: &str = "SELECT id, request FROM (\
        SELECT id, request, sum(length(request)) OVER (ORDER BY id) - length(request) AS before FROM troupe_letters \
        WHERE log = (SELECT id FROM troupe_logs WHERE name = $1) AND answer IS NULL) waiting \
    WHERE before < 16777216 ORDER BY id";

impl Postgres {
    pub(super) async fn send_letter(&self, name: &str, request: &[u8], patience: Duration) -> Relayed {
        let (deadline, mut hints) = (Instant::now() + patience, self.hints.answers.subscribe());
        let id = match self.post(name, request, deadline).await {
            Ok(id) => id,
            Err(relayed) => return relayed,
        };
        loop {
            let _ = timeout(POLL, async { while hints.recv().await.is_ok_and(|hinted| hinted != id) {} }).await;
            let gives_up = Instant::now() >= deadline;
            let collect =
                || query_as(COLLECT).bind(id).bind(self.worker.id).bind(gives_up).fetch_one(&self.database.pool);
            match self.database.read::<(bool, bool, Option<Vec<u8>>), _>(collect).await {
                Ok((_, _, Some(answer))) => return Relayed::Answered(answer.into()),
                Ok((_, true, None)) => return if gives_up { Relayed::Unanswered } else { Relayed::Free },
                Ok((true, false, None)) | Err(_) if !gives_up => {}
                // It may have been deleted by a try whose reply never came.
                _ => return Relayed::Lost,
            }
        }
    }

    async fn post(&self, name: &str, request: &[u8], deadline: Instant) -> Result<i64, Relayed> {
        while Instant::now() < deadline {
            // Until there is a connection, nothing can have been sent.
            if let Ok(mut connection) = self.database.pool.acquire().await {
                let post = query_as(POST).bind(name).bind(self.worker.id).bind(request).bind(INBOX);
                match in_time(post.fetch_one(&mut *connection)).await.map_err(|_| Relayed::Lost)? {
                    (_, Some(id)) => return Ok(id),
                    (false, None) => return Err(Relayed::Free),
                    (true, None) => {}
                }
            }
            sleep(POLL).await;
        }
        Err(Relayed::Unanswered)
    }

    pub(super) async fn waiting_letters(&self, name: &str) -> Result<Vec<Letter>, StoreError> {
        let rows: Vec<(i64, Vec<u8>)> =
            self.database.read(|| query_as(LETTERS).bind(name).fetch_all(&self.database.pool)).await?;
        Ok(rows.into_iter().map(|(id, request)| Letter { id, bytes: request.into() }).collect())
    }

    /// The names that a statement about this worker gives.
    pub(super) async fn names(&self, sql: &'static str) -> Result<Vec<std::sync::Arc<str>>, StoreError> {
        let names: Vec<String> =
            self.database.read(|| query_scalar(sql).bind(self.worker.id).fetch_all(&self.database.pool)).await?;
        Ok(names.into_iter().map(Into::into).collect())
    }
}
