//! Three worker processes finish many teams while they are killed and frozen, and the database crashes.

use std::path::Path;

use futures_util::stream;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::sync::watch;

use super::{fleet::Process, jobs::Job, *};
use crate::real::ledger::{Ledger, audited_feeds};

const TEAMS: usize = 500;
const AT_ONCE: usize = 60;
/// It has hung if no team finishes for this long.
const STALL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(usize),
    Freeze(usize),
    Restart,
}

/// Each comes once so many teams have finished.
const FAULTS: [(usize, Fault); 6] = [
    (30, Fault::Kill(0)),
    (100, Fault::Freeze(1)),
    (170, Fault::Kill(2)),
    (240, Fault::Restart),
    (310, Fault::Kill(1)),
    (380, Fault::Kill(0)),
];

/// The teams that were running when a fault came, and how long their logs were.
type Hit = Vec<(String, i64)>;

struct Trial {
    database: Database,
    ledger: Arc<Mutex<Ledger>>,
    workers: watch::Sender<Vec<Arc<Process>>>,
    finished: watch::Sender<usize>,
    /// No team starts from this number on, so that the work can't run out before the faults do.
    allowed: watch::Sender<usize>,
}

impl Trial {
    /// Has the worker in this place do a job or, if it is killed, the one that replaces it.
    async fn perform(&self, place: usize, job: Job, team: &str) {
        let mut workers = self.workers.subscribe();
        loop {
            let worker = workers.borrow_and_update()[place % 3].clone();
            if worker.perform(job, team).await {
                return;
            }
            workers.changed().await.unwrap();
        }
    }

    /// The worker that is given the prompt is the first owner, so the other calls begin elsewhere.
    async fn run_team(&self, number: usize) {
        self.allowed.subscribe().wait_for(|allowed| number < *allowed).await.unwrap();
        let team = &format!("t{number}");
        self.perform(number, Job::Prompt, team).await;
        if number.is_multiple_of(2) {
            self.perform(number + 2, Job::Hold, team).await;
        }
        self.perform(number + 1, Job::Mail, team).await;
        self.perform(number + number / 3, Job::Attend, team).await;
        self.finished.send_modify(|finished| *finished += 1);
    }

    async fn running(&self, on: &str) -> Hit {
        self.database
            .rows(&format!("SELECT substr(name, 7), len FROM troupe_logs WHERE wants IS NOT NULL AND {on}"))
            .await
    }

    /// Stops a worker at a moment when it has teams in progress.
    async fn stop(&self, place: usize) -> (Arc<Process>, Hit) {
        let worker = self.workers.borrow()[place].clone();
        let its_own = format!("worker = {}", worker.worker);
        loop {
            until(async || self.running(&its_own).await.len() >= 3).await;
            worker.signal(Signal::STOP);
            match self.running(&its_own).await {
                hit if hit.len() >= 3 => return (worker, hit),
                _ => worker.signal(Signal::CONT),
            }
        }
    }

    async fn inflict(&self, fault: Fault) -> Hit {
        match fault {
            Fault::Kill(place) => {
                let (worker, hit) = self.stop(place).await;
                worker.signal(Signal::KILL);
                let next = Process::start(&self.database, SHORT_LEASE, &self.ledger).await;
                self.workers.send_modify(|workers| workers[place] = next);
                hit
            }
            Fault::Freeze(place) => {
                let (worker, hit) = self.stop(place).await;
                let (leases, name) =
                    (format!("SELECT count(*) FROM troupe_workers WHERE id = {}", worker.worker), &hit[0].0);
                let moved =
                    format!("SELECT count(*) FROM troupe_logs WHERE name = 'local/{name}' AND len > {}", hit[0].1);
                until(async || self.database.number(&leases).await == 0 && self.database.number(&moved).await == 1)
                    .await;
                worker.signal(Signal::CONT);
                hit
            }
            Fault::Restart => {
                let hit = self.running("worker IS NOT NULL").await;
                server("restart").await;
                hit
            }
        }
    }

    async fn inflict_all(&self) -> Vec<(Fault, Hit)> {
        let mut hits = Vec::new();
        for (finished, fault) in FAULTS {
            self.allowed.send_replace(finished + 2 * AT_ONCE);
            self.finished.subscribe().wait_for(|now| *now >= finished).await.unwrap();
            hits.push((fault, self.inflict(fault).await));
        }
        self.allowed.send_replace(TEAMS);
        hits
    }
}

async fn trial() {
    let (database, ledger, mut workers) = (Database::new().await, Arc::default(), Vec::new());
    for _ in 0..3 {
        workers.push(Process::start(&database, SHORT_LEASE, &ledger).await);
    }
    let (workers, (finished, allowed)) = (watch::Sender::new(workers), Default::default());
    let (trial, began) = (Trial { database, ledger, workers, finished, allowed }, Instant::now());
    let teams = stream::iter(0..TEAMS).for_each_concurrent(AT_ONCE, |number| trial.run_team(number));
    let stalled = async {
        let mut finished = trial.finished.subscribe();
        while tokio::time::timeout(STALL, finished.changed()).await.is_ok() {}
    };
    let done = tokio::select! { done = async { tokio::join!(teams, trial.inflict_all()) } => Some(done), () = stalled => None };
    let Some(((), hits)) = done else {
        panic!(
            "it hung after {} teams, with these running: {:?}",
            *trial.finished.borrow(),
            trial.running("true").await
        );
    };
    let Trial { database, ledger, workers, .. } = trial;
    let (workers, took) = (workers.borrow().clone(), began.elapsed());
    for worker in workers {
        tokio::time::timeout(MINUTE, worker.finish()).await.expect("a worker has something left running");
    }
    assert_eq!(
        database.number("SELECT count(*) FROM troupe_logs WHERE wants IS NOT NULL OR worker IS NOT NULL").await,
        0
    );
    let letters = database.number("SELECT last_value FROM troupe_letters_id_seq").await;
    assert!(letters > TEAMS as i64, "only {letters} calls went by letter");

    let feeds = audited_feeds(Path::new(&database.url)).await;
    let tally = ledger.lock().check(&feeds);
    println!("{tally:?} and {letters} letters in {took:?}");
    assert_eq!(feeds.len(), TEAMS);
    for (name, feed) in &feeds {
        let count = |is: fn(&Event) -> bool| feed.iter().filter(|item| is(&item.event)).count();
        let mails = count(|event| matches!(event, Event::MailQueued { text, .. } if &**text == "Hello."));
        assert_eq!((mails, count(ends_run)), (1, 1), "{name}");
    }
    for (fault, hit) in hits {
        // A team is recovered by the worker that takes it over, or that has lost a commit.
        let was_recovered = |(name, len): &&(String, i64)| {
            feeds[&**name][*len as usize..].iter().any(|item| matches!(item.event, Event::Recovered {}))
        };
        let recovered = hit.iter().filter(was_recovered).count();
        println!("{fault:?} hit {} running teams, and {recovered} were recovered", hit.len());
        assert!(recovered > 0, "{fault:?} hit no team in progress");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn three_workers_finish_500_teams_through_kills_a_freeze_and_a_crash_of_the_database() {
    let _alone = SERVER.write();
    tokio::runtime::Runtime::new().unwrap().block_on(trial());
}
