//! Notifications, which end waits early. Those that come while the connection is down are lost, and nothing depends on them.

use std::sync::Arc;

use sqlx::{
    Executor,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::{
    sync::{Notify, broadcast},
    time::{sleep, timeout},
};

use super::database::{Database, IDLE, PAUSE, STATEMENT, within};

pub(super) struct Hints {
    /// A log that has work is free.
    pub(super) work: Notify,
    /// One of this worker's logs has a letter.
    pub(super) post: Notify,
    /// The letter with this id has its answer, or its log is free.
    pub(super) answers: broadcast::Sender<i64>,
}

impl Hints {
    pub(super) fn listen(database: &Arc<Database>, worker: i64) -> Arc<Self> {
        let hints = Arc::new(Self { work: Notify::new(), post: Notify::new(), answers: broadcast::Sender::new(1024) });
        let (listening, options) = (hints.clone(), database.pool.connect_options());
        database.spawn(async move {
            loop {
                let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with((*options).clone());
                let _ = listening.hear(&pool, worker).await;
                sleep(5 * PAUSE).await;
            }
        });
        hints
    }

    async fn hear(&self, pool: &sqlx::PgPool, worker: i64) -> sqlx::Result<()> {
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen("troupe").await?;
        loop {
            let Ok(heard) = timeout(STATEMENT, listener.recv()).await else {
                // A listener only reads, so nothing else would show that its connection has gone silent.
                within(IDLE, listener.execute("")).await?;
                continue;
            };
            let heard = heard?;
            match heard.payload().split_once(' ').map(|(kind, id)| (kind, id.parse())) {
                Some(("answer", Ok(id))) => drop(self.answers.send(id)),
                Some(("post", Ok(id))) if id == worker => self.post.notify_one(),
                Some(_) => {}
                None => self.work.notify_one(),
            }
        }
    }
}
