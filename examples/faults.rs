//! Runs a team once for every fault at every step, and checks each run. It is scripted, and needs no key.

use troupe::{
    Agent, Reply, json,
    testing::{Scripted, Sweep},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let start = Reply::call("start", json!({ "agent": "counter", "task": "Count the open orders." }));
    let model = Scripted::new([start.and_call("wait", json!({ "members": ["counter-1"] })), Reply::say("Three.")]);
    let lead = Agent::new("lead", &model).starts([Agent::new("counter", &Scripted::new([Reply::say("3")]))]);

    let sweep = Sweep::new(move || lead.clone(), "How many orders are open?");
    let swept = sweep.expect(|outcome| assert_eq!(outcome.text(), "Three.")).run().await?;
    println!("{} runs with a fault, over {} steps, and every promise held.", swept.runs, swept.steps);
    Ok(())
}
