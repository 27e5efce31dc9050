//! Times one workload through the public API, checks its counts and its answer, and prints one line of JSON.

mod database;
mod http;
mod measure;
mod model;
mod outside;
mod search;
mod wide;
mod workload;

use std::path::PathBuf;

use anyhow::Context;
use clap::{Parser, ValueEnum, builder::PossibleValuesParser};

use crate::{wide::Wide, workload::Workload};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times one workload with a model that answers at once.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    outside: Option<outside::Outside>,
    #[command(flatten)]
    inside: Option<Inside>,
}

#[derive(clap::Args)]
struct Inside {
    #[arg(value_parser = workloads())]
    workload: String,
    size: u64,
    /// An empty or missing folder for a durable store, or a postgres:// URL. Without it the store is in memory.
    #[arg(long)]
    store: Option<PathBuf>,
    /// Makes the operator's calls of a wide workload through the store's socket, as another process would.
    #[arg(long, requires = "store")]
    socket: bool,
}

fn workloads() -> PossibleValuesParser {
    let shared = Workload::value_variants().iter().map(ValueEnum::to_possible_value);
    PossibleValuesParser::new(shared.chain(Wide::value_variants().iter().map(ValueEnum::to_possible_value)).flatten())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { outside, inside } = Arguments::parse();
    if let Some(outside) = outside {
        println!("{}", outside.run().await?);
        return Ok(());
    }
    let Inside { workload, size, store, socket } = inside.context("name a workload")?;
    let line = database::on_empty(store.as_deref(), async |store| match Wide::from_str(&workload, false) {
        Ok(wide) => wide.run(size as usize, store, socket).await,
        Err(_) => Workload::from_str(&workload, false).map_err(anyhow::Error::msg)?.run(size, store).await,
    });
    let line = line.await?;
    println!("{line}");
    Ok(())
}
