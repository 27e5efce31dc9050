//! A runtime under watch: it takes planned faults, can be restarted, and can be checked against Troupe's promises.

use std::{fmt, fmt::Write, sync::Arc, time::Duration};

use troupe_actors::{Host, TeamKey};
use troupe_rules::{Audit, Event, Purpose};

use super::{Fault, faulty::Faulty, witness::Witness};
use crate::{Builder, Error, Load, Runtime, Store, TeamView, Text, event::CallEnding};

/// How long a runtime may take to go quiet before it is checked.
const SETTLING: Duration = Duration::from_secs(20);
/// How much a breach shows.
const TEAMS_SHOWN: usize = 5;
const CALLS_SHOWN: usize = 10;

/// A runtime on a store that outlives it, with every commit counted and watched.
pub struct Harness {
    builder: Box<dyn Fn() -> Builder + Send + Sync>,
    store: Store,
    witness: Arc<Witness>,
    runtime: Runtime,
}

/// A broken promise, or a failed expectation. `unwrap` prints it as it is displayed.
#[derive(Clone, thiserror::Error)]
#[error("{what}\n{}{tree}", if rerun.is_empty() { String::new() } else { format!("To see it again: {rerun}\n") })]
#[non_exhaustive]
pub struct Breach {
    /// What went wrong.
    pub what: String,
    /// The call that injects the same faults.
    pub rerun: String,
    /// The teams as they stood, and the tool calls that did not simply return.
    pub tree: String,
}

impl fmt::Debug for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Harness {
    /// A harness on a store in memory. `builder` is called for each start of the runtime.
    pub fn new(builder: impl Fn() -> Builder + Send + Sync + 'static) -> Result<Self, Error> {
        Self::on(&Store::memory(), builder)
    }

    /// A harness on a store of your own, which it never closes.
    pub fn on(store: &Store, builder: impl Fn() -> Builder + Send + Sync + 'static) -> Result<Self, Error> {
        let witness = Arc::<Witness>::default();
        let store = store.tapped(Faulty(witness.clone()));
        Ok(Self { runtime: start(builder(), &store, &witness)?, builder: Box::new(builder), store, witness })
    }

    /// The present runtime. After a restart, get it and its teams again.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// How many commits there have been, lost ones too.
    pub fn steps(&self) -> u64 {
        self.witness.0.lock().steps
    }

    /// Plans a fault for a step, counting from 1. Once the process has died, calls fail with [`Error::ShutDown`].
    pub fn inject(&self, step: u64, fault: Fault) {
        self.witness.0.lock().planned.insert(step, fault);
    }

    /// Kills the process, unless it is dead, and starts another, which takes up every unfinished run.
    pub async fn restart(&mut self) -> Result<(), Error> {
        loop {
            super::kill_process(&self.runtime).await;
            self.runtime = start((self.builder)(), &self.store, &self.witness)?;
            match self.runtime.resume_all().await {
                // A planned fault can kill it again during the recovery.
                Err(Error::ShutDown) => {}
                resumed => return resumed.map(drop),
            }
        }
    }

    /// Whether a planned fault has killed the process.
    pub fn is_dead(&self) -> bool {
        self.host().is_halted()
    }

    fn host(&self) -> &Host {
        self.runtime.host().expect("a harness builds its runtime on a store")
    }

    /// The members that had an actor after a step.
    pub(super) fn busy_after(&self, step: u64) -> Vec<Text> {
        self.witness.0.lock().busy.get(&step).cloned().unwrap_or_default()
    }

    /// Waits until no team is running, and checks every team in the store against these invariants:
    ///
    /// 1. In every request, each tool call has exactly one result.
    /// 2. A tool that is not repeatable ran at most once for each call, and none ran without a needed approval.
    /// 3. Each accepted message entered its recipient's conversation once, or is recorded as undeliverable.
    /// 4. Each piece of work has one outcome, reported once to a living parent.
    /// 5. No limit, permission or budget was ever exceeded, and usage adds up.
    /// 6. When a run ends, no task, slot or reservation is left.
    /// 7. State rebuilt from the logs equals live state, and nothing was acted on before it was written.
    pub async fn check(&self) -> Result<(), Breach> {
        let host = self.host();
        let checked = async {
            tokio::time::timeout(SETTLING, host.quiet()).await.map_err(|_| "the runtime does not go quiet")?;
            // A model call is dropped by its actor's death, a moment after its team has been unloaded.
            let released = async {
                while host.load() != Load::default() {
                    tokio::task::yield_now().await;
                }
            };
            tokio::time::timeout(SETTLING, released)
                .await
                .map_err(|_| format!("something is left running: {:?}", host.load()))?;
            for (key, _) in host.list(None, None, usize::MAX).await? {
                self.check_team(host, &key).await.map_err(|what| format!("in the team {}, {what}", key.team()))?;
            }
            Ok::<_, crate::ToolError>(())
        };
        match checked.await {
            Ok(()) => Ok(()),
            Err(what) => Err(self.breach(what.to_string()).await),
        }
    }

    async fn check_team(&self, host: &Host, key: &TeamKey) -> Result<(), crate::ToolError> {
        let (records, stored) = (host.records(key, None).await?, host.rebuild(key).await?);
        let mut seen = self.witness.0.lock();
        let (team, mut audit) = (seen.teams.entry(key.log().clone()).or_default(), Audit::default());
        team.breach.clone().map_or(Ok(()), Err)?;
        for step in records.chunk_by(|_, next| !next.opens_step) {
            audit.check(step)?;
            // A turn that ended in the step that began it was never sent.
            let turns =
                step.iter().filter(|record| matches!(record.event, Event::TurnStarted { purpose: Purpose::Work, .. }));
            for turn in turns.filter(|turn| audit.state().duty_id(turn.member) == Some(turn.offset)) {
                if team
                    .requests
                    .get(&turn.offset)
                    .is_some_and(|sent| sent != audit.conversation(turn.member).messages())
                {
                    return Err(format!(
                        "the request sent for record {} is not the one that the log gives",
                        turn.offset
                    )
                    .into());
                }
            }
        }
        let live = (team.state.next_offset() == stored.next_offset()).then_some(&team.state);
        if stored != *audit.state() || live.is_some_and(|live| *live != stored) {
            return Err("the state that its log gives differs from its checkpoint or its live state".into());
        }
        Ok(())
    }

    /// Each tool call that did not simply return, as its tool and ending, and then what its model was told.
    pub(super) async fn mishaps(&self) -> Vec<(String, Text)> {
        let (host, mut mishaps) = (self.host(), Vec::new());
        for (key, _) in host.list(None, None, TEAMS_SHOWN).await.unwrap_or_default() {
            for record in host.records(&key, None).await.unwrap_or_default().iter() {
                if let Event::ToolEnded { tool, ending, result, .. } = &record.event
                    && *ending != CallEnding::Returned
                {
                    mishaps.push((format!("call of {tool}: {ending}"), result.clone()));
                }
            }
        }
        mishaps
    }

    pub(super) async fn breach(&self, what: String) -> Breach {
        let (host, mut tree) = (self.host(), String::new());
        for (key, _) in host.list(None, None, TEAMS_SHOWN).await.unwrap_or_default() {
            if let Ok(state) = host.rebuild(&key).await {
                draw(&state.view(key.team().clone()), &mut tree);
            }
        }
        for (call, result) in self.mishaps().await.iter().take(CALLS_SHOWN) {
            let _ = writeln!(tree, "{call}: {result:.200}");
        }
        Breach { what, rerun: String::new(), tree }
    }
}

fn start(mut builder: Builder, store: &Store, witness: &Arc<Witness>) -> Result<Runtime, Error> {
    builder.options.observer = Some(witness.clone());
    let runtime = builder.on(store.clone())?;
    witness.0.lock().host = runtime.weak_host();
    Ok(runtime)
}

fn draw(team: &TeamView, out: &mut String) {
    let error = team.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    let _ = writeln!(out, "team {}: {}{error}", team.team, team.status);
    let mut unseen: Vec<_> = team.members.first().map(|lead| (1, lead)).into_iter().collect();
    while let Some((depth, member)) = unseen.pop() {
        let (indent, step) = ("  ".repeat(depth), member.step.as_deref().unwrap_or_default());
        let _ = writeln!(
            out,
            "{indent}{}: {} {step} ({} turns, {} restarts)",
            member.name, member.status, member.usage.turns, member.restarts
        );
        let children = team.members.iter().rev().filter(|child| child.parent.as_ref() == Some(&member.name));
        unseen.extend(children.map(|child| (depth + 1, child)));
    }
}
