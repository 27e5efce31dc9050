//! The witness outside the store: what processes said that they did and saw, and whether the logs bear it out.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{BufRead, BufReader},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, Stdio},
};

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{child, workload::Life};
use crate::harness::{event::CallEnding, *};

/// One line from a process to its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Note {
    Opening,
    Opened,
    Accepted { team: Text },
    Approved { team: Text, id: Text },
    Called { team: Text, key: Text },
    Shown { team: Text, cursor: Cursor, digest: u64 },
    Effect { team: Text, key: String, repeatable: bool },
    Done { job: u64 },
    Ended { error: Option<String> },
}

impl Note {
    pub(crate) fn shown(team: &str, item: &Item) -> Self {
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(serde_json::to_vec(item).unwrap());
        Self::Shown { team: team.into(), cursor: item.cursor, digest }
    }

    /// A short line reaches a pipe whole or not at all, and stays there when its writer is killed.
    pub(crate) fn tell(&self) {
        println!("{}", json!(self));
    }

    /// The note on a line, unless the line is the test runner's.
    pub(crate) fn read(line: &str) -> Option<Self> {
        line.starts_with(['{', '"']).then(|| serde_json::from_str(line).unwrap())
    }
}

/// When a process is killed: so long after it has told so many notes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    notes: usize,
    delay: Duration,
}

impl Moment {
    /// While it opens its store, or soon after. Each order of magnitude is as likely, which suits any machine's speed.
    pub(super) fn early(random: &mut fastrand::Rng) -> Self {
        Self { notes: 1, delay: Duration::from_micros(100).mul_f64(1000f64.powf(random.f64())) }
    }

    /// While its teams recover and run.
    pub(super) fn at_work(random: &mut fastrand::Rng) -> Self {
        Self { notes: random.usize(2..150), delay: Duration::from_micros(random.u64(..3000)) }
    }
}

/// All that the processes on one store have told.
#[derive(Default)]
pub(crate) struct Ledger(pub(crate) Vec<Note>);

/// How much a check covered.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(super) teams: usize,
    pub(super) acknowledged: usize,
    pub(super) effects: usize,
    pub(super) interrupted: usize,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.teams += more.teams;
        self.acknowledged += more.acknowledged;
        self.effects += more.effects;
        self.interrupted += more.interrupted;
    }
}

impl Ledger {
    fn hear(&mut self, life: &Life, mut after_note: impl FnMut(usize, &mut Child)) -> (&[Note], Option<i32>) {
        let before = self.0.len();
        let mut process = child::command("real::workload::process", life).stdout(Stdio::piped()).spawn().unwrap();
        for line in BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap) {
            if let Some(note) = Note::read(&line) {
                self.0.push(note);
                after_note(self.0.len() - before, &mut process);
            }
        }
        (&self.0[before..], process.wait().unwrap().signal())
    }

    /// Runs a process and sends it SIGKILL. Says whether it had opened its store by then.
    pub(super) fn kill(&mut self, life: &Life, moment: Moment) -> bool {
        let (notes, signal) = self.hear(life, |notes, process| {
            if notes == moment.notes {
                std::thread::sleep(moment.delay);
                process.kill().unwrap();
            }
        });
        let ended = matches!(notes.last(), Some(Note::Ended { .. }));
        assert!(signal == Some(9) && !ended, "{life:?} stopped by itself, after {:?}", notes.last());
        notes.contains(&Note::Opened)
    }

    /// Runs a process until it ends by itself, and returns its error.
    pub(super) fn run(&mut self, life: &Life) -> Option<String> {
        match self.hear(life, |_, _| ()).0.last() {
            Some(Note::Ended { error }) => error.clone(),
            last => panic!("{life:?} crashed or hung, after {last:?}"),
        }
    }

    /// Lets one more process finish every run, and then holds the store to all that was told.
    pub(super) fn settle(mut self, store: &Path) -> Tally {
        assert_eq!(self.run(&Life { store: store.into(), ..Life::default() }), None);
        let feeds = tokio::runtime::Runtime::new().unwrap().block_on(audited_feeds(store));
        self.check(&feeds)
    }

    /// Holds the logs to all that was told.
    pub(crate) fn check(&self, feeds: &HashMap<Text, Vec<Item>>) -> Tally {
        let mut tally = Tally { teams: feeds.len(), ..Tally::default() };
        let mut effects = HashMap::<&str, usize>::new();
        let calls: HashMap<_, _> = feeds.values().flat_map(|feed| calls(feed)).collect();
        for note in &self.0 {
            let feed = |team| feeds.get(team).unwrap_or_else(|| panic!("the team of {note:?} is lost"));
            let kept = match note {
                Note::Accepted { team } => feed(team).iter().any(|item| matches!(item.event, Event::RunStarted { .. })),
                // An approval that was lost would be asked for again, and so be told twice.
                Note::Approved { .. } => self.0.iter().filter(|other| *other == note).count() == 1,
                Note::Called { team, key } => calls_with_key(feed(team), key) == 1,
                Note::Shown { team, cursor, .. } => {
                    feed(team).get(cursor.offset as usize - 1).is_some_and(|item| Note::shown(team, item) == *note)
                }
                Note::Effect { key, repeatable, .. } => {
                    let times = effects.entry(key).or_default();
                    *times += 1;
                    assert!(*repeatable || *times == 1, "{note:?} happened twice");
                    assert!(calls.contains_key(key), "{note:?} has no intent in the log");
                    tally.effects += 1;
                    continue;
                }
                Note::Opening | Note::Opened | Note::Done { .. } | Note::Ended { .. } => continue,
            };
            assert!(kept, "{note:?} was acknowledged, and is not in the log once");
            tally.acknowledged += 1;
        }
        for (key, ending) in &calls {
            match ending {
                Some(CallEnding::Returned) => assert!(effects.contains_key(&**key), "{key} returned but never ran"),
                Some(CallEnding::Interrupted) => tally.interrupted += 1,
                other => panic!("{key} ended {other:?}"),
            }
        }
        tally
    }
}

/// How many operator calls were recorded under this idempotency key.
pub(crate) fn calls_with_key(feed: &[Item], key: &str) -> usize {
    let has_key =
        |item: &&Item| matches!(&item.event, Event::OperatorCalled { key: Some((it, _)), .. } if **it == *key);
    feed.iter().filter(has_key).count()
}

/// How each tool call that was started has ended, by its idempotency key.
fn calls(feed: &[Item]) -> HashMap<String, Option<CallEnding>> {
    let Event::TeamCreated { uid } = &feed[0].event else { panic!("a feed begins with {:?}", feed[0]) };
    let (mut started, mut ended) = (HashSet::new(), HashMap::new());
    for item in feed {
        match item.event {
            Event::ToolStarted { call, .. } => drop(started.insert(call)),
            Event::ToolEnded { call, ending, .. } => assert_eq!(ended.insert(call, ending), None),
            _ => {}
        }
    }
    started.into_iter().map(|call| (format!("{uid}-{call}"), ended.get(&call).copied())).collect()
}

/// Every team's feed. Each team must have completed, and must pass the kit's check.
pub(crate) async fn audited_feeds(dir: &Path) -> HashMap<Text, Vec<Item>> {
    let store = Store::open(dir, OpenOptions::default()).await.unwrap();
    let harness = Harness::on(&store, Runtime::builder).unwrap();
    harness.check().await.unwrap();
    let mut feeds = HashMap::new();
    for listed in harness.runtime().list(None, usize::MAX).await.unwrap() {
        let team = harness.runtime().existing(&listed.team);
        let view = team.view().await.unwrap();
        assert_eq!((view.status, view.text()), (RunStatus::Completed, "End."), "{view:?}");
        assert_eq!(view.statuses(["worker-1", "worker-2"]), [Status::Idle; 2], "{view:?}");
        feeds.insert(listed.team, team.events(None).try_collect().await.unwrap());
    }
    store.close().await;
    feeds
}
