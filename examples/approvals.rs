//! A guardrail refuses one deploy outright, and another waits for the operator's approval.
//!
//! The models are scripts, so `cargo run --example approvals` needs no key. `OpenAi::from_env()?` can replace each.

use troupe::{
    Agent, Context, Guardrail, JsonSchema, Lead, Reply, RunStatus, Runtime, Tool, ToolError, Value, Verdict, json,
    schemars, testing::Scripted,
};

#[derive(serde::Deserialize, JsonSchema)]
struct Deploy {
    target: String,
}

async fn deploy(_: Context, Deploy { target }: Deploy) -> Result<String, ToolError> {
    println!("deploying to {target}");
    Ok("Deployed.".into())
}

struct Freeze;

impl Guardrail for Freeze {
    async fn before_tool(&self, _: &Context, tool: &str, arguments: &Value) -> Verdict<Value> {
        if tool == "deploy" && arguments["target"] == "production" {
            return Verdict::Refuse("production is frozen; deploy to staging".into());
        }
        Verdict::Allow
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let deployer = Agent::new("deployer", &deployer_script()).tool(Tool::new("deploy", "Deploy to a target.", deploy));
    let lead = Lead::new(Agent::new("lead", &lead_script()).starts([deployer])).approve(["deploy"]).guardrail(Freeze);

    let runtime = Runtime::builder().lead(lead).in_memory()?;
    let team = runtime.principal("release-manager").team("lead", "release").await?;
    let mut outcome = team.run("Ship it.").await?;

    // A parked team holds nothing in memory. With a store on disk, the decision can come days later.
    while outcome.status == RunStatus::Parked {
        for call in &outcome.pending {
            println!("approving {} {} for {}", call.tool, call.arguments, call.path.join("/"));
            team.approve(&call.id).await??;
        }
        outcome = team.outcome(None).await?;
    }
    println!("{}: {}", outcome.status, outcome.text());
    Ok(())
}

fn lead_script() -> Scripted {
    Scripted::new([
        Reply::call("start", json!({ "agent": "deployer", "task": "Deploy the release." }))
            .and_call("wait", json!({ "members": ["deployer-1"] })),
        Reply::say("The release is on staging."),
    ])
}

fn deployer_script() -> Scripted {
    let to = |target| Reply::call("deploy", json!({ "target": target }));
    Scripted::new([to("production"), to("staging"), Reply::say("Production is frozen, so I used staging.")])
}
