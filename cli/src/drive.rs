//! A run from start to end: its progress, signals, result and exit code.

use std::time::Duration;

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::timeout,
};
use troupe::{Error, Prompt, Runtime, Team, TeamView};

use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    output,
    progress::Progress,
    render::{outcome, text},
};

/// How long the last signal leaves for killing tools' processes, which would otherwise outlive this one.
const KILLING: Duration = Duration::from_millis(200);

/// Whether `troupe resume` can go on with a team, which takes a team file and a store on disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resumable {
    Yes,
    No,
}

/// Gives the team a prompt, shows the run until it rests, shuts the runtime down and prints the outcome.
pub(crate) async fn run(
    globals: &Globals,
    runtime: &Runtime,
    team: &Team,
    prompt: impl Into<Prompt>,
    resumable: Resumable,
) -> Ending {
    conclude(globals, &attend(globals, runtime, team, team.run(prompt), resumable).await?, resumable)
}

/// Shows a run until `call` gives its outcome and its approvals have been asked for, and shuts the runtime down.
pub(crate) async fn attend(
    globals: &Globals,
    runtime: &Runtime,
    team: &Team,
    call: impl Future<Output = Result<TeamView, Error>>,
    resumable: Resumable,
) -> Result<TeamView, Fault> {
    let mut signals = Signals::listen()?;
    let progress = Progress::start(team, globals.quiet).await;
    let rested = tokio::select! {
        outcome = async { progress.past_approvals(team, call.await?).await } => Ok(outcome),
        exit = signals.next() => Err(exit),
    };
    // The store is let go before the result is printed, so that a pager does not keep others out of it.
    tokio::select! {
        () = wind_down(runtime, progress, &rested) => {}
        exit = signals.next() => {
            let _ = timeout(KILLING, runtime.shutdown_within(Duration::ZERO)).await;
            exit.now()
        }
    }
    // Printing can block, and these signals no longer end the process by themselves.
    tokio::spawn(async move { signals.next().await.now() });

    match rested {
        Ok(outcome) => Ok(outcome?),
        Err(exit) => {
            let go_on = match resumable {
                Resumable::Yes => format!("; go on with: {}", globals.command_line(&["resume", team.name()])),
                Resumable::No => String::new(),
            };
            Err(Fault::stopped(exit, format!("a signal stopped the run{go_on}")))
        }
    }
}

/// Prints the outcome of a run that is at rest.
pub(crate) fn conclude(globals: &Globals, view: &TeamView, resumable: Resumable) -> Ending {
    if globals.json {
        output::json(view)?;
    } else if view.output.is_some() {
        output::result(text::block(view.text().trim_end()))?;
    }
    if !globals.quiet || !view.status.has_ended() {
        output::note(outcome::summary(view));
    }
    outcome::obstacles(view).into_iter().for_each(output::note);
    if resumable == Resumable::Yes {
        outcome::ways_on(globals, view).into_iter().for_each(output::note);
    }
    Ok(Exit::of_run(view.status))
}

/// Ends the progress and shuts down.
async fn wind_down(runtime: &Runtime, progress: Progress, rested: &Result<Result<TeamView, Error>, Exit>) {
    let shut_down = || {
        let runtime = runtime.clone();
        tokio::spawn(async move { runtime.shutdown().await })
    };
    // Progress reads the store, so it ends first. But after a signal, a stderr that nobody reads must hold nothing up.
    let begun = rested.is_err().then(shut_down);
    progress.finish(rested.iter().flatten().next()).await;
    let mut shutdown = begun.unwrap_or_else(shut_down);
    if timeout(output::NOTICEABLE, &mut shutdown).await.is_err() {
        let load = runtime.load();
        if let calls @ 1.. = load.model_calls + load.tool_calls {
            let calls = text::counted(calls as u64, "call");
            output::note(format!("Letting {calls} finish, for up to 10 s. Press Ctrl-C to exit at once."));
        }
        let _ = shutdown.await;
    }
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn listen() -> Result<Self, Fault> {
        let listen =
            |kind| signal(kind).map_err(|error| Fault::failed("failed", format!("can't take signals: {error}")));
        Ok(Self { interrupt: listen(SignalKind::interrupt())?, terminate: listen(SignalKind::terminate())? })
    }

    async fn next(&mut self) -> Exit {
        let kind = tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
        };
        Exit::of_signal(kind.as_raw_value())
    }
}
