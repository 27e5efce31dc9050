//! Turns the docs' pages into doc tests. A page shows only the lines that matter, so each fragment gets the rest here.

use std::{env, fmt::Write, fs, io, path::PathBuf};

/// The names that a fragment may use without making them.
const BEFORE: &str = "```rust,no_run
#![allow(unused)]
use std::time::Duration;
use tracing::Level;
use tracing_subscriber::{filter::*, prelude::*};
use troupe::{*, openai::{Endpoints, OpenAi}, server::{Access, Caller, RequestLimits, Server}, telemetry::Otlp, tools::*};
async fn fragment(
    runtime: Runtime, team: Team, model: OpenAi, workspace: Workspace, agent: Agent, lead: Agent, reviewer: Agent,
    tracer: opentelemetry::trace::noop::NoopTracer,
) -> anyhow::Result<()> {
";
const AFTER: &str = "Ok(()) }\nfn main() {}\n";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../README.md\ncargo::rerun-if-changed=../docs");
    let docs = fs::read_dir("../docs")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let mut modules = String::new();
    for page in
        docs.into_iter().chain(["../README.md".into()]).filter(|path| path.extension().is_some_and(|it| it == "md"))
    {
        let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
        let _ = writeln!(modules, "#[doc = {:?}] mod {name} {{}}", tests_of(&fs::read_to_string(&page)?));
    }
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("pages.rs"), modules)
}

fn tests_of(page: &str) -> String {
    let blocks = page.split("\n```rust").skip(1).filter_map(|rest| rest.split_once("\n```")?.0.split_once('\n'));
    let test = |(flags, code): (&str, &str)| match code.contains("fn main") {
        true => format!("```rust{flags}\n{code}\n```\n\n"),
        false => format!("{BEFORE}{code}\n{AFTER}```\n\n"),
    };
    blocks.map(test).collect()
}
