//! Times one workload through the public API, checks its counts and its answer, and prints one line of JSON.

mod measure;
mod model;
mod workload;

use std::path::PathBuf;

use clap::Parser;

use crate::workload::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times one workload with a model that answers at once.
#[derive(Parser)]
struct Arguments {
    workload: Workload,
    size: u64,
    /// An empty or missing folder for a durable store. Without it the store is in memory.
    #[arg(long)]
    store: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { workload, size, store } = Arguments::parse();
    println!("{}", workload.run(size, store.as_deref()).await?);
    Ok(())
}
