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
mod output;
mod progress;
mod render;
mod signals;
mod store;
mod warnings;

use clap::Parser;

use crate::{
    args::{Args, Command, Globals},
    commands::{ask, check, completions, events, init, list, operate, run, serve, show},
    exit::Ending,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() {
    let Args { globals, command } = Args::parse();
    let warnings = warnings::Warnings::gather();
    let ending = dispatch(&globals, command).await;
    warnings.print();
    // Returning would wait for blocking tasks, such as a search that was given up.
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
