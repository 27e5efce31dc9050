//! Worker processes, as their parent sees them.

use std::{
    collections::HashMap,
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
    sync::{Mutex as AsyncMutex, oneshot},
};

use super::{Arc, Database, Duration, jobs::Job, json};
use crate::real::{
    child,
    ledger::{Ledger, Note},
};

/// Who waits for which job. There is no map once the process has gone.
type Waiting = Mutex<Option<HashMap<u64, oneshot::Sender<()>>>>;

pub(super) struct Process {
    /// Its row in `troupe_workers`.
    pub(super) worker: i64,
    pid: Pid,
    child: AsyncMutex<Child>,
    waiting: Arc<Waiting>,
    was_killed: AtomicBool,
}

impl Process {
    /// Only one may be starting at a time.
    pub(super) async fn start(database: &Database, lease: Duration, ledger: &Arc<Mutex<Ledger>>) -> Arc<Self> {
        let mut command = Command::from(child::command("postgres::jobs::process", &(&database.url, lease)));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        while Note::read(&lines.next_line().await.unwrap().expect("a worker could not start")) != Some(Note::Opened) {}

        let waiting = Arc::new(Waiting::new(Some(HashMap::new())));
        let (heard, ledger) = (waiting.clone(), ledger.clone());
        tokio::spawn(async move {
            while let Some(line) = lines.next_line().await.unwrap() {
                match Note::read(&line) {
                    Some(Note::Done { job }) => drop(heard.lock().as_mut().unwrap().remove(&job).unwrap().send(())),
                    note => ledger.lock().0.extend(note),
                }
            }
            *heard.lock() = None;
        });
        let pid = Pid::from_raw(child.id().unwrap() as i32).unwrap();
        let worker = database.number("SELECT max(id) FROM troupe_workers").await;
        Arc::new(Self { worker, pid, child: child.into(), waiting, was_killed: false.into() })
    }

    /// Says whether the job was done before the process was killed.
    pub(super) async fn perform(&self, job: Job, team: &str) -> bool {
        let (id, (respond, done)) = (fastrand::u64(..), oneshot::channel());
        self.waiting.lock().as_mut().map(move |waiting| waiting.insert(id, respond));
        let line = format!("{}\n", json!((id, job, team)));
        let _ = self.child.lock().await.stdin.as_mut().unwrap().write_all(line.as_bytes()).await;
        let done = done.await.is_ok();
        assert!(done || self.was_killed.load(SeqCst), "a worker stopped by itself");
        done
    }

    /// The process is not reaped before it is dropped or finished, so its id stays its own.
    pub(super) fn signal(&self, signal: Signal) {
        self.was_killed.fetch_or(signal == Signal::KILL, SeqCst);
        kill_process(self.pid, signal).unwrap();
    }

    /// Has it shut down, which it does only once nothing is left running in it.
    pub(super) async fn finish(&self) {
        // Waiting closes its input.
        assert!(self.child.lock().await.wait().await.unwrap().success());
    }
}
