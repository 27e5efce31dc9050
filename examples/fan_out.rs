//! A planner splits a question into angles, workers research two at a time, and the planner sums up.
//!
//! The models are scripts, so `cargo run --example fan_out` needs no key. `OpenAi::from_env()?` can replace each.

use troupe::{Agent, FanOut, ModelError, ModelErrorKind, Reply, Runtime, json, testing::Scripted};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let researcher = Agent::new("researcher", &researcher_script()).instructions("Research your one angle.");
    let planner = Agent::new("planner", &planner_script())
        .instructions("Plan a few angles on the question. Then sum up, and say which angles are missing.")
        .fan_out(FanOut::new(researcher).max_parallel(2));

    let runtime = Runtime::builder().lead(planner).in_memory()?;
    let outcome = runtime.team("planner", "research").await?.run("Should we move to heat pumps?").await?;

    // A worker's label is its angle. One fails here, and by default the others go on.
    for worker in &outcome.members[1..] {
        println!("{} ({}): {}", worker.name, worker.label.as_deref().unwrap_or_default(), worker.status);
    }
    println!("{}: {}", outcome.status, outcome.text());
    Ok(())
}

fn planner_script() -> Scripted {
    let tasks =
        ["cost", "noise", "grants"].map(|angle| json!({ "angle": angle, "focus": format!("Look into {angle}.") }));
    Scripted::new([
        Reply::call("plan", json!({ "tasks": tasks })),
        Reply::say("Cost and noise are no obstacle. Nothing is known about grants."),
    ])
}

fn researcher_script() -> Scripted {
    Scripted::with(|request| -> troupe::testing::Line {
        if request.task().contains("grants") {
            ModelError::new(ModelErrorKind::Rejected, "the provider refused the request").into()
        } else {
            Reply::say("No obstacle.").into()
        }
    })
}
