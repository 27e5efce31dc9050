//! The routes that write. Each answers once its call is on disk.

use std::time::Duration;

use axum::{Json, response::NoContent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Accepted, Answered, MemberName, ceiling};
use crate::{
    Answer, Budget, Code, Cursor, Error, Millis, Prompt, RunId, Start, Started, Text, Value,
    api::Address,
    event::Offset,
    server::{
        extract::{Body, Keyed, Named, Path, Visit},
        problem::Problem,
    },
    testing,
};

/// A prompt.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    /// What the lead is told.
    #[schemars(length(min = 1), example = &"Compare battery and solar prices.")]
    prompt: Text,
    /// The lead of a new team. It is needed only where the server has several.
    lead: Option<Text>,
    /// The run's own data, for tools and guardrails. No model sees it.
    data: Option<Value>,
    /// Replaces parts of the team's budget for this run.
    budget: Option<Budget>,
}

/// The run that was opened, queued or resumed.
#[derive(Serialize, JsonSchema)]
pub(super) struct Run {
    /// Its number, from 1.
    run: RunId,
}

pub(super) async fn run(visit: Visit, Keyed(mut team): Keyed, Body(body): Body<NewRun>) -> Answered<Accepted<Run>> {
    let NewRun { prompt, lead, data, budget } = body;
    let leads = visit.runtime.leads();
    team.address =
        Address { lead: lead.or_else(|| leads.first().filter(|_| leads.len() == 1).cloned()), ..team.address };
    let budget = ceiling::for_run(&visit, &team, budget.unwrap_or_default()).await?;
    let prompt = data.into_iter().fold(Prompt::new(prompt).budget(budget), Prompt::data);
    match team.submit(prompt).await {
        Err(Error::UnknownTeam(_)) => Err(Problem::invalid(format!("a new team needs a `lead`, one of {leads:?}"))),
        decided => Ok(Accepted(Run { run: decided?? })),
    }
}

/// How to go on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resume {
    /// Replaces parts of the run's budget.
    budget: Option<Budget>,
}

pub(super) async fn resume(
    visit: Visit,
    Keyed(team): Keyed,
    Body(Resume { budget }): Body<Resume>,
) -> Answered<Accepted<Run>> {
    let budget = ceiling::for_resume(&visit, &team, budget.unwrap_or_default()).await?;
    Ok(Accepted(Run { run: team.submit_resume(budget).await?? }))
}

pub(super) async fn start(Keyed(team): Keyed, Body(start): Body<Start>) -> Answered<Accepted<Started>> {
    Ok(Accepted(team.start(start).await??))
}

/// A message. One for the lead steers the run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMessage {
    /// What it says.
    #[schemars(length(min = 1), example = &"Leave out wind.")]
    text: Text,
}

/// A message that is in its recipient's mailbox.
#[derive(Serialize, JsonSchema)]
pub(super) struct Sent {
    /// Its id.
    id: Offset,
}

pub(super) async fn send(
    Keyed(team): Keyed,
    Path(MemberName { member }): Path<MemberName>,
    Body(NewMessage { text }): Body<NewMessage>,
) -> Answered<Accepted<Sent>> {
    Ok(Accepted(Sent { id: team.send(&member, text).await?? }))
}

/// A question for a member other than the lead.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Question {
    /// What is asked.
    #[schemars(length(min = 1), example = &"Which source is that from?")]
    question: Text,
    /// How long it stays open. The default is the team's `ask_timeout`.
    #[schemars(range(min = 1))]
    timeout_ms: Option<Millis>,
    /// Whether to wait for the answer, which is the default.
    wait: Option<bool>,
}

pub(super) async fn ask(
    visit: Visit,
    Keyed(team): Keyed,
    Path(MemberName { member }): Path<MemberName>,
    Body(Question { question, timeout_ms, wait }): Body<Question>,
) -> Answered<Json<Answer>> {
    let timeout = timeout_ms.map(Duration::from);
    if wait == Some(false) {
        let ask = team.submit_ask(&member, question, timeout).await??;
        return Ok(Json(team.ask_status(ask).await??));
    }
    let _place = visit.stay()?;
    Ok(Json(team.ask(&member, question, timeout).await??))
}

/// No arguments. A body that names a member is refused, and does not end the whole run or team.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

pub(super) async fn cancel(Keyed(team): Keyed, _: Body<Nothing>) -> Answered<NoContent> {
    Ok(team.cancel().await?.map(|()| NoContent)?)
}

pub(super) async fn close(Keyed(team): Keyed, _: Body<Nothing>) -> Answered<NoContent> {
    Ok(team.close().await?.map(|()| NoContent)?)
}

pub(super) async fn cancel_member(
    Keyed(team): Keyed,
    Path(name): Path<MemberName>,
    _: Body<Nothing>,
) -> Answered<NoContent> {
    Ok(team.cancel_member(&name.member).await?.map(|()| NoContent)?)
}

pub(super) async fn close_member(
    Keyed(team): Keyed,
    Path(name): Path<MemberName>,
    _: Body<Nothing>,
) -> Answered<NoContent> {
    Ok(team.close_member(&name.member).await?.map(|()| NoContent)?)
}

pub(super) async fn kill(Named(team): Named, Path(MemberName { member }): Path<MemberName>) -> Answered<NoContent> {
    if testing::kill_member(&team, &member).await {
        return Ok(NoContent);
    }
    team.cursor().await?;
    Err(Code::Conflict.because(format!("`{member}` has no actor, since it has no work")).into())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ApprovalId {
    /// The `id` of an entry of the team's `pending`.
    id: String,
}

/// A decision on a call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    /// Whether the call may run.
    decision: Verdict,
    /// What the model is told of a denial.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Verdict {
    Approve,
    Deny,
}

pub(super) async fn decide(
    Keyed(team): Keyed,
    Path(ApprovalId { id }): Path<ApprovalId>,
    Body(Decision { decision, reason }): Body<Decision>,
) -> Answered<NoContent> {
    match decision {
        Verdict::Approve => team.approve(&id).await??,
        Verdict::Deny => team.deny(&id, reason.as_deref()).await??,
    }
    Ok(NoContent)
}

/// Where to fork to, and from.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewFork {
    /// The new team's name.
    #[schemars(example = &"report-42-again")]
    team: String,
    /// The last item to copy. The default is the feed's end.
    at: Option<Cursor>,
}

pub(super) async fn fork(visit: Visit, Keyed(team): Keyed, Body(fork): Body<NewFork>) -> Answered<NoContent> {
    // The copy is made in memory.
    let _place = visit.weigh_most()?;
    ceiling::check_fork(&visit, &team, fork.at).await?;
    Ok(team.fork(&fork.team, fork.at).await.map(|_| NoContent)?)
}

pub(super) async fn delete(Keyed(team): Keyed) -> Answered<NoContent> {
    Ok(team.delete().await.map(|()| NoContent)?)
}
