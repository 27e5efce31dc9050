//! `send`, `cancel`, `close`, `approve` and `deny`, and what every write shares.

use troupe::{Code, Decided, Error, RunStatus, Team, Value, json};

use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    output,
    render::text,
    store::{self, IfMissing},
};

/// How often a write is made before its outcome is given up as unknown.
const TRIES: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The team's name
    pub(super) team: String,
    /// An idempotency key: the same command with the same key gives the first outcome, and records nothing
    #[arg(long, default_value_t = format!("{:016x}", fastrand::u64(..)), hide_default_value = true)]
    pub(super) key: String,
}

#[derive(clap::Args)]
pub(crate) struct Send {
    #[command(flatten)]
    target: Target,
    /// Who gets the message. One for the lead steers the run
    member: String,
    /// The message
    text: String,
}

#[derive(clap::Args)]
pub(crate) struct End {
    #[command(flatten)]
    target: Target,
    /// Only this member, with all under it
    member: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Approve {
    #[command(flatten)]
    target: Target,
    /// The approval, as `troupe show` lists it
    id: String,
}

#[derive(clap::Args)]
pub(crate) struct Deny {
    #[command(flatten)]
    approval: Approve,
    /// What the model is told
    #[arg(long)]
    reason: Option<String>,
}

pub(crate) async fn send(globals: &Globals, Send { target, member, text }: Send) -> Ending {
    let call = async |team: &Team| {
        Ok(team.send(&member, &*text).await?.map(|id| json!({ "status": "sent", "id": id, "member": member })))
    };
    write(globals, &target, &format!("Sent to {member}."), call).await
}

pub(crate) async fn cancel(globals: &Globals, End { target, member }: End) -> Ending {
    let call = async |team: &Team| {
        let decided = match &member {
            Some(member) => team.cancel_member(member).await?,
            None => team.cancel().await?,
        };
        Ok(decided.map(|()| json!({ "status": "cancelled", "member": member })))
    };
    let what = member.as_ref().unwrap_or(&target.team);
    write(globals, &target, &format!("Cancelled the work of {what}."), call).await
}

pub(crate) async fn close(globals: &Globals, End { target, member }: End) -> Ending {
    let call = async |team: &Team| {
        let decided = match &member {
            Some(member) => team.close_member(member).await?,
            None => team.close().await?,
        };
        Ok(decided.map(|()| json!({ "status": "closed", "member": member })))
    };
    write(globals, &target, &format!("Closed {} to new work.", member.as_ref().unwrap_or(&target.team)), call).await
}

pub(crate) async fn approve(globals: &Globals, Approve { target, id }: Approve) -> Ending {
    let call = async |team: &Team| Ok(team.approve(&id).await?.map(|()| json!({ "status": "approved", "id": id })));
    write(globals, &target, &format!("{id} is approved."), call).await
}

pub(crate) async fn deny(globals: &Globals, Deny { approval: Approve { target, id }, reason }: Deny) -> Ending {
    let call = async |team: &Team| {
        Ok(team.deny(&id, reason.as_deref()).await?.map(|()| json!({ "status": "denied", "id": id })))
    };
    write(globals, &target, &format!("{id} is denied."), call).await
}

async fn write(globals: &Globals, target: &Target, done: &str, call: impl AsyncFn(&Team) -> Decided<Value>) -> Ending {
    let runtime = store::visit(globals, IfMissing::Fail).await?;
    let team = runtime.existing(&target.team).with_key(&*target.key);
    let written = surely(globals, target, async || call(&team).await).await;
    // The write stands, so a failure to look at the team is not the command's.
    let needs_resume = written.is_ok() && needs_resume(&team).await.unwrap_or(true);
    runtime.shutdown().await;
    let mut result = written?;
    if globals.json {
        result["needs_resume"] = needs_resume.into();
        output::json(&result)?;
    } else if needs_resume {
        output::result(text::line(&format!("{done} {}", only_recorded(globals, target))))?;
    } else {
        output::result(text::line(done))?;
    }
    Ok(Exit::DONE)
}

/// Makes a call that carries the target's key, again if the store's holder stopped in the middle of it.
pub(super) async fn surely<T>(
    globals: &Globals,
    target: &Target,
    call: impl AsyncFn() -> Decided<T>,
) -> Result<T, Fault> {
    for _ in 0..TRIES {
        match store::patiently(globals, async || call().await?.map_err(Error::Refused)).await {
            Err(Error::Refused(refusal)) if refusal.code == Code::OutcomeUnknown => {}
            decided => return Ok(decided?),
        }
    }
    let retry = format!("the call may have been recorded; it is safe to repeat with --key {}", target.key);
    Err(Code::OutcomeUnknown.because(retry).into())
}

/// Whether the team has work that nothing is doing.
async fn needs_resume(team: &Team) -> Result<bool, Error> {
    let is_served = team.is_served().await?;
    Ok(match team.view().await?.status {
        RunStatus::Completed | RunStatus::Cancelled => false,
        RunStatus::Running | RunStatus::Parked => !is_served,
        RunStatus::Failed | RunStatus::BudgetExhausted => true,
    })
}

pub(super) fn only_recorded(globals: &Globals, target: &Target) -> String {
    format!("Nothing is running the team. Go on with: {}", globals.command_line(&["resume", &target.team]))
}
