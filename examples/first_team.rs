//! A lead and a researcher answer a question about the current folder.
//!
//! ```sh
//! TROUPE_MODEL=… OPENAI_API_KEY=… cargo run --example first_team -- "What does this project do?"
//! ```

use anyhow::{Context, bail};
use troupe::{Agent, Runtime, openai::OpenAi, tools::Workspace};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let question = std::env::args().nth(1).context("give a question as the argument")?;
    let model = OpenAi::from_env()?;
    let files = Workspace::open(".")?;

    let researcher = Agent::new("researcher", &model)
        .description("Answers one question from the files.")
        .instructions("Answer from the files, and name the paths that you used.")
        .tools([files.list_files(), files.search(), files.read_file()]);
    let lead = Agent::new("lead", &model)
        .instructions("Start a researcher for each part of the question, wait for them, then answer briefly.")
        .starts([researcher]);

    // The team lives in `.troupe`, so a second question continues the same conversation.
    let runtime = Runtime::builder().lead(lead).open(".troupe").await?;
    let outcome = runtime.team("lead", "first-team").await?.run(question).await?;
    runtime.shutdown().await;

    if let Some(error) = outcome.error {
        bail!(error);
    }
    println!("{}", outcome.text());
    Ok(())
}
