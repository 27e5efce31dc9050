//! A run's progress on stderr: a live tree on a terminal, and plain lines elsewhere. A terminal is asked for approvals.
//!
//! Both look at the team now and then, rather than at each commit, so their cost does not grow with the run's speed.

mod approvals;
mod draft;
mod lines;
mod live;

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use console::Term;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
};
use troupe::{Delta, Error, RunStatus, Team, TeamView};

use self::{lines::Lines, live::Live};
use crate::output;

/// The shortest pause between two looks.
const PAUSE: Duration = Duration::from_millis(100);
/// A pause is also this many times as long as the look before it, which leaves a large team most of the machine.
const PAUSE_PER_LOOK: u32 = 10;

pub(crate) struct Progress {
    finish: oneshot::Sender<Option<TeamView>>,
    showing: JoinHandle<()>,
    /// Closes once no more approvals will be asked for.
    asking: watch::Receiver<()>,
}

enum Display {
    Live(Box<Live>),
    Lines(Lines),
    Quiet,
}

struct Watcher {
    team: Team,
    display: Display,
    asking: Option<watch::Sender<()>>,
    /// Whether the cursor is in the middle of a question.
    is_in_question: bool,
}

impl Progress {
    /// Shows what the team does from now on.
    pub(crate) async fn start(team: &Team, quiet: bool) -> Self {
        let terminal = Term::stderr();
        let display = match terminal.is_term() && !console::is_dumb() {
            _ if quiet => Display::Quiet,
            true => Display::Live(Box::new(Live::new(terminal))),
            false => Display::Lines(Lines::from_now(team).await),
        };
        let deltas = matches!(display, Display::Live(_)).then(|| team.deltas().ok()).flatten();
        let deltas = stream::iter(deltas).flatten().chain(stream::pending()).boxed();
        let ((finish, finished), (asks, asking)) = (oneshot::channel(), watch::channel(()));
        let watcher = Watcher {
            team: team.clone(),
            display,
            asking: approvals::can_ask().then_some(asks),
            is_in_question: false,
        };
        Self { finish, showing: tokio::spawn(watcher.show(deltas, finished)), asking }
    }

    /// Stays with a parked run for as long as its approvals are being asked for, and gives its outcome after them.
    pub(crate) async fn past_approvals(&self, team: &Team, mut view: TeamView) -> Result<TeamView, Error> {
        let mut asking = self.asking.clone();
        while view.status == RunStatus::Parked && asking.has_changed().is_ok() {
            // Taken before the look, so that a decision between the look and the wait is not missed.
            let mut news = pin!(team.follow(Some(team.cursor().await?)));
            if team.view().await?.status == RunStatus::Parked {
                tokio::select! {
                    _ = news.next() => {}
                    _ = asking.changed() => {}
                }
            }
            view = team.outcome(None).await?;
        }
        Ok(view)
    }

    /// Shows how the team ended up, and leaves stderr to the caller.
    pub(crate) async fn finish(self, outcome: Option<&TeamView>) {
        if self.finish.send(outcome.cloned()).is_ok() {
            let _ = self.showing.await;
        }
    }
}

impl Watcher {
    async fn show(mut self, mut deltas: BoxStream<'static, Delta>, mut finished: oneshot::Receiver<Option<TeamView>>) {
        let mut pause = PAUSE;
        let outcome = loop {
            tokio::select! {
                outcome = &mut finished => break outcome,
                () = tokio::time::sleep(pause) => {}
                () = self.display.listen(&mut deltas) => {}
            }
            let began = Instant::now();
            let needs_view = self.asking.is_some() || matches!(self.display, Display::Live(_));
            let view = if needs_view { self.team.view().await.ok() } else { None };
            let question =
                view.as_ref().and_then(|view| view.pending.first()).filter(|_| self.asking.is_some()).cloned();
            let text = match &mut self.display {
                Display::Live(live) if question.is_some() => live.erase(),
                Display::Live(live) => view.map(|view| live.frame(view)).unwrap_or_default(),
                Display::Lines(lines) => lines.news(&self.team).await,
                Display::Quiet => String::new(),
            };
            pause = PAUSE.max(began.elapsed() * PAUSE_PER_LOOK);
            write(text).await;
            if let Some(approval) = question {
                tokio::select! {
                    outcome = &mut finished => {
                        self.is_in_question = true;
                        break outcome;
                    }
                    go_on = approvals::ask(&self.team, &approval) => self.asking = self.asking.filter(|_| go_on),
                }
            }
        };
        let last = match self.display {
            Display::Live(live) => live.last_frame(outcome.ok().flatten()),
            Display::Lines(mut lines) => lines.news(&self.team).await,
            Display::Quiet => String::new(),
        };
        write(if self.is_in_question { format!("\n{last}") } else { last }).await;
    }
}

impl Display {
    /// Takes in deltas between looks. It never returns.
    async fn listen(&mut self, deltas: &mut BoxStream<'static, Delta>) {
        if let Self::Live(live) = self
            && live.draft.is_ready()
        {
            while let Some(delta) = deltas.next().await {
                live.draft.take(delta);
            }
        }
        std::future::pending().await
    }
}

/// Writes off the team's threads, since stderr blocks when its reader is slow.
async fn write(text: String) {
    if !text.is_empty() {
        let _ = tokio::task::spawn_blocking(move || output::progress(&text)).await;
    }
}
