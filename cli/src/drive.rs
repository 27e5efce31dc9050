//! A run from start to end: its progress, signals, result and exit code.

use troupe::{Error, Prompt, Runtime, Team, TeamView};

use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    output,
    progress::Progress,
    render::{outcome, text},
    signals::{Signals, shut_down},
    store,
};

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
    let prompt: Prompt = prompt.into();
    let running = store::patiently(globals, async || team.run(prompt.clone()).await);
    conclude(globals, &attend(globals, runtime, team, running, resumable).await?, resumable)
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
    signals.unless_hurried(runtime, wind_down(runtime, progress, &rested)).await;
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
    // Progress reads the store, so it ends first. But after a signal, a stderr that nobody reads must hold nothing up.
    let begun = rested.is_err().then(|| shut_down(runtime));
    progress.finish(rested.iter().flatten().next()).await;
    begun.unwrap_or_else(|| shut_down(runtime)).await;
}
