//! `demo`: a recursive team surveys a real folder. All of it is real but the model, which is a script.

mod args;
mod chaos;
mod check;
mod dashboard;
mod model;
mod reading;
mod script;
mod team;
#[cfg(test)]
mod tests;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use os_display::Quotable;
use troupe::{OpenOptions, Store, tools::Workspace};

pub(crate) use self::args::Demo;
use self::{chaos::Chaos, model::DemoModel};
use crate::{
    args::Globals,
    drive::{self, Resumable},
    exit::{Ending, Exit, Fault},
    output,
    render::text,
    store::{self, IfMissing},
    telemetry,
};

/// The mean time of a turn while somebody watches.
const PACE: Duration = Duration::from_millis(250);
/// The same in the dashboard, where there must be time to choose a member and kill it.
const DASHBOARD_PACE: Duration = Duration::from_secs(2);

pub(crate) async fn demo(globals: &Globals, args: Demo) -> Ending {
    if args.dashboard && args.store.is_given {
        // A server takes up every unfinished run in its store, and would give those of a lead of the same name the script.
        return Err(Fault::bad_input("invalid_request", "--dashboard uses a temporary store; leave out --store"));
    }
    let files = Workspace::open(&args.dir).map_err(|error| Fault::bad_input("invalid_request", error))?;
    let is_watched = io::stderr().is_terminal() && !globals.quiet;
    let (mut chaos, trigger) = Chaos::new();
    let pace = match (args.dashboard, is_watched) {
        (true, _) => DASHBOARD_PACE,
        (false, true) => PACE,
        (false, false) => Duration::ZERO,
    };
    let model = DemoModel::new(pace, args.chaos.then_some(trigger));
    let builder = telemetry::builder().lead(team::lead(&files, &model, team::limits()));

    let (store, name, scratch) = if args.store.is_given {
        // An earlier demo's team would go on with its own conversation.
        (store::hold(globals, IfMissing::Create).await?, format!("demo-{:08x}", fastrand::u32(..)), None)
    } else {
        let scratch = tempfile::tempdir().map_err(|error| {
            Fault::failed("failed", format!("can't make a temporary store: {error}; name a folder with --store"))
        })?;
        (Store::open(scratch.path().join("store"), OpenOptions::default()).await?, "demo".into(), Some(scratch))
    };
    let runtime = builder.on(store)?.tenant(&globals.tenant);
    let team = runtime.team(team::LEAD, &name).await?;

    let (words, dir) = (script::words(), files.dir().maybe_quote());
    output::note(text::line(&format!("A team is counting the lines that say {words} in {dir}")));
    output::note("Its model is a built-in script, not an LLM. Its tools, actors and store are real.\n");
    let show = async {
        if args.dashboard {
            dashboard::serve(globals, args.listen, &runtime, &team).await
        } else {
            drive::run(globals, &runtime, &team, script::task(&[script::ROOT]), Resumable::No).await
        }
    };
    let ending = tokio::select! {
        ending = show => ending,
        never = chaos.strike(&team, team::limits().max_crashes) => match never {},
    };
    drop(scratch);

    if args.chaos {
        output::note(chaos.to_string());
    }
    if matches!(ending, Ok(Exit::DONE)) {
        let command = tokio::task::block_in_place(|| check::command(files.dir()));
        output::note(format!("\nCheck the count with:\n  {}", text::line(&command)));
    }
    ending
}
