//! The `troupe` command, built on the library's public API alone.
//!
//! Results go to stdout and all else to stderr, both through [`output`]. Stores are opened only by [`store`].

mod args;
mod commands;
mod demo;
mod drive;
mod exit;
mod history;
mod listen;
mod metrics;
mod output;
mod password;
mod progress;
mod render;
mod signals;
mod store;
mod telemetry;
mod warnings;

use crate::{
    args::{Args, Command, Globals},
    commands::{ask, check, completions, events, init, list, operate, run, serve, show},
    exit::Ending,
    telemetry::Telemetry,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let Args { mut globals, command } = Args::read();
    password::hide(&mut globals.store);
    let telemetry = Telemetry::install(&command);
    let tokio = tokio::runtime::Runtime::new().expect("the system should give threads and files to start with");
    let ending = tokio.block_on(dispatch(&globals, command));
    telemetry.finish(tokio);
    ending.unwrap_or_else(|fault| fault.report(globals.json)).now()
}

async fn dispatch(globals: &Globals, command: Command) -> Ending {
    match command {
        Command::Run(args) => run::run(globals, args).await,
        Command::Resume(args) => run::resume(globals, args).await,
        Command::Serve(args) => serve::serve(globals, args).await,
        Command::Send(args) => operate::send(globals, args).await,
        Command::Ask(args) => ask::ask(globals, args).await,
        Command::Cancel(args) => operate::cancel(globals, args).await,
        Command::Close(args) => operate::close(globals, args).await,
        Command::Approve(args) => operate::approve(globals, args).await,
        Command::Deny(args) => operate::deny(globals, args).await,
        Command::List => list::list(globals).await,
        Command::Show(args) => show::show(globals, args).await,
        Command::Events(args) => events::events(globals, args).await,
        Command::Check(args) => check::check(globals, args).await,
        Command::History(command) => history::dispatch(globals, command).await,
        Command::Init(args) => init::init(globals, args),
        Command::Demo(args) => demo::demo(globals, args).await,
        Command::Completions(args) => completions::completions(args),
    }
}
