//! A run stops before it could pass its budget, and goes on from there once the budget is raised.
//!
//! The models are scripts, so `cargo run --example budgets` needs no key. `OpenAi::from_env()?` can replace each.

use troupe::{Agent, Budget, Lead, Price, Reply, Runtime, TeamView, Tokens, json, testing::Scripted};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let writer = Agent::new("writer", &priced([Reply::say("A chapter.")])).budget(Budget::new().usd(0.20));
    let lead = Agent::new("lead", &lead_script()).instructions("Have each chapter written.").starts([writer]);

    let runtime = Runtime::builder().lead(Lead::new(lead).budget(Budget::new().usd(0.25))).in_memory()?;
    let team = runtime.team("lead", "book").await?;
    print_bill(&team.run("Write a book of four chapters.").await?);

    // This is the run's whole budget, not an addition. No finished turn is paid for again.
    print_bill(&team.resume_with(Budget::new().usd(1.00)).await?);
    Ok(())
}

fn print_bill(team: &TeamView) {
    println!("{} at {}", team.status, team.run_usage.usd);
    if let Some(error) = &team.error {
        println!("  {}", error.message);
    }
    for member in &team.members {
        println!("  {}: {}, {} alone, {} in all", member.name, member.status, member.usage.usd, member.total.usd);
    }
}

fn lead_script() -> Scripted {
    let wait = json!({ "members": ["writer-1", "writer-2", "writer-3", "writer-4"] });
    let starts = (1..=4).fold(Reply::default(), |reply, n| {
        reply.and_call("start", json!({ "agent": "writer", "task": format!("Write chapter {n}.") }))
    });
    priced([starts.and_call("wait", wait), Reply::say("The book is written.")])
}

/// A script whose every turn costs about five cents.
fn priced(replies: impl IntoIterator<Item = Reply>) -> Scripted {
    let replies = replies.into_iter().map(|reply| reply.using(Tokens::new(500, 5000)));
    Scripted::new(replies).price(Price::per_million(2.0, 10.0))
}
