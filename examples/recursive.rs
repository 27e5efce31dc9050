//! One agent that starts copies of itself, to explain the current folder. Limits and a budget bound the tree.
//!
//! ```sh
//! TROUPE_MODEL=… OPENAI_API_KEY=… cargo run --example recursive
//! ```

use anyhow::bail;
use troupe::{Agent, Budget, Lead, Limits, Runtime, TeamView, openai::OpenAi, tools::Workspace};

const INSTRUCTIONS: &str = "\
Explain the folder that you are given. List it first. If it is small, read its main files. If it is large, start a guide \
for each of its most important subfolders, up to three, and wait for them. If a start is refused, do that part yourself. \
Answer in under 150 words.";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let model = OpenAi::from_env()?;
    let files = Workspace::open(".")?;

    let guide = Agent::new("guide", &model)
        .description("Explains one folder.")
        .instructions(INSTRUCTIONS)
        .tools([files.list_files(), files.read_file()])
        // Its own name is what allows recursion.
        .starts(["guide"]);
    // These bind the whole tree. A start past a limit is refused, and the model is told why.
    let lead = Lead::new(guide)
        .limits(Limits::new().max_depth(2).max_instances(10))
        .budget(Budget::new().turns(80).tokens(1_000_000));

    let runtime = Runtime::builder().lead(lead).in_memory()?;
    let outcome = runtime.team("guide", "tour").await?.run("Explain the folder `.`").await?;

    print_tree(&outcome, None, 0);
    if let Some(error) = outcome.error {
        bail!(error);
    }
    println!("\n{}", outcome.text());
    Ok(())
}

fn print_tree(team: &TeamView, parent: Option<&str>, indent: usize) {
    for member in team.members.iter().filter(|member| member.parent.as_deref() == parent) {
        println!("{:indent$}{}: {}, {} tokens", "", member.name, member.status, member.total.tokens());
        print_tree(team, Some(&member.name), indent + 2);
    }
}
