//! A run's progress on stderr: a live tree on a terminal, and plain lines elsewhere.
//!
//! Both look at the team now and then, rather than at each commit, so their cost does not grow with the run's speed.

mod lines;
mod live;

use std::time::{Duration, Instant};

use console::Term;
use tokio::{sync::oneshot, task::JoinHandle};
use troupe::{Team, TeamView};

use self::{lines::Lines, live::Live};
use crate::output;

/// The shortest pause between two looks.
const PAUSE: Duration = Duration::from_millis(100);
/// A pause is also this many times as long as the look before it, which leaves a large team most of the machine.
const PAUSE_PER_LOOK: u32 = 10;

pub(crate) struct Progress(Option<(oneshot::Sender<Option<TeamView>>, JoinHandle<()>)>);

enum Display {
    Live(Box<Live>),
    Lines(Lines),
}

impl Progress {
    /// Shows what the team does from now on.
    pub(crate) async fn start(team: &Team, quiet: bool) -> Self {
        let terminal = Term::stderr();
        let display = match terminal.is_term() && !console::is_dumb() {
            _ if quiet => return Self(None),
            true => Display::Live(Box::new(Live::new(terminal))),
            false => Display::Lines(Lines::from_now(team).await),
        };
        let (finish, finished) = oneshot::channel();
        Self(Some((finish, tokio::spawn(display.show(team.clone(), finished)))))
    }

    /// Shows how the team ended up, and leaves stderr to the caller.
    pub(crate) async fn finish(self, outcome: Option<&TeamView>) {
        if let Some((finish, showing)) = self.0
            && finish.send(outcome.cloned()).is_ok()
        {
            let _ = showing.await;
        }
    }
}

impl Display {
    async fn show(mut self, team: Team, mut finished: oneshot::Receiver<Option<TeamView>>) {
        let mut pause = PAUSE;
        let outcome = loop {
            if let Ok(outcome) = tokio::time::timeout(pause, &mut finished).await {
                break outcome.ok().flatten();
            }
            let began = Instant::now();
            let text = match &mut self {
                Self::Live(live) => team.view().await.map(|view| live.frame(view)).unwrap_or_default(),
                Self::Lines(lines) => lines.news(&team).await,
            };
            pause = PAUSE.max(began.elapsed() * PAUSE_PER_LOOK);
            write(text).await;
        };
        write(match self {
            Self::Live(live) => live.last_frame(outcome),
            Self::Lines(mut lines) => lines.news(&team).await,
        })
        .await;
    }
}

/// Writes off the team's threads, since stderr blocks when its reader is slow.
async fn write(text: String) {
    if !text.is_empty() {
        let _ = tokio::task::spawn_blocking(move || output::progress(&text)).await;
    }
}
