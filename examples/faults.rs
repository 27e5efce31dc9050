//! Runs a team once for every fault at every step, and checks each run. It is scripted, and needs no key.

use std::sync::{Arc, Mutex};

use troupe::{
    Agent, Context, Reply, Tool, json,
    testing::{Scripted, Sweep},
};

#[tokio::main(flavor = "current_thread")] // or #[tokio::test]
async fn main() -> anyhow::Result<()> {
    // It stands for the world outside, so it outlives every crash. Payments with one key count as one.
    let bank = Arc::new(Mutex::new(std::collections::HashSet::new()));
    let payments = bank.clone();
    let refund = Tool::with_schema("refund", "Pays an order back.", json!({}), move |context: Context, _| {
        payments.lock().expect("no holder panics").insert(context.idempotency_key());
        async { Ok("Paid.".into()) }
    });
    let clerk = Scripted::new([Reply::call("refund", json!({})), Reply::say("Paid.")]);
    let start = Reply::call("start", json!({ "agent": "clerk", "task": "Refund order 7." }));
    let model = Scripted::new([start.and_call("wait", json!({ "members": ["clerk-1"] })), Reply::say("Refunded.")]);
    let lead = Agent::new("lead", &model).starts([Agent::new("clerk", &clerk).tool(refund.repeatable())]);

    let sweep = Sweep::new(move || lead.clone(), "Please refund order 7.").expect(move |outcome| {
        let paid = bank.lock().expect("no holder panics").drain().count();
        assert_eq!((outcome.text(), paid), ("Refunded.", 1));
    });
    let swept = sweep.run().await?;
    println!("{} runs with a fault, over {} steps, and every promise held.", swept.runs, swept.steps);
    Ok(())
}
