//! Errands: the tools and chores that run for a member. They belong to the team's cell, so they outlive any actor.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tracing::{Instrument, Span};
use troupe_rules::{Command, Duty, DutyKind, MemberId, Offset, Outcome, ReadOutput, Ruling, Text, ToolDef, size};
use troupe_store::{Reader, Term};

use crate::{
    Context, Kit, ToolError,
    cell::{Cell, Input},
    check,
    error::panic_message,
    guardrail::{Court, Subject},
    log,
};

/// How long a cancelled tool that watches its token has to clean up.
const GRACE: Duration = Duration::from_secs(2);
/// How long a set-up or a hand-over may take.
const CHORE_TIME: Duration = Duration::from_secs(300);

/// An errand that has been sent out. Dropping this cancels it.
pub(crate) struct Sent {
    pub(crate) duty: Offset,
    _cancel: oneshot::Sender<()>,
}

pub(crate) struct Errand {
    pub(crate) cell: Arc<Cell>,
    pub(crate) member: MemberId,
    pub(crate) duty: Duty,
    pub(crate) kit: Arc<Kit>,
    pub(crate) context: Context,
    pub(crate) source: Source,
    /// On a shared store, the term in which its intent was committed.
    pub(crate) term: Option<Term>,
}

/// Where a tool's code comes from.
pub(crate) enum Source {
    Kit,
    Equipment(Box<ToolDef>),
    /// `read_output`, with the log and the model's window.
    Log(Box<Reader>, Option<u64>),
}

/// Why an errand's own future did not finish.
enum Stop {
    Cancelled,
    Failed(String),
}

impl Errand {
    pub(crate) fn send(self, span: Span) -> Sent {
        let (cancel, mut cancelled) = oneshot::channel();
        let sent = Sent { duty: self.duty.id, _cancel: cancel };
        let tracked = self.cell.shared.tasks.token();
        let errand = async move {
            let mut rulings = Vec::new();
            let outcome = match self.run(&mut cancelled, &mut rulings).await {
                Ok(outcome) => outcome,
                Err(Stop::Failed(message)) => Outcome::Failed(size::prefix(&message, size::TEXT_BYTES).into()),
                Err(Stop::Cancelled) => return,
            };
            self.cell.push(Input::Command(Command::Done { member: self.member, duty: self.duty.id, rulings, outcome }));
            drop(tracked);
        };
        tokio::spawn(errand.instrument(span));
        sent
    }

    async fn run(&self, cancelled: &mut oneshot::Receiver<()>, rulings: &mut Vec<Ruling>) -> Result<Outcome, Stop> {
        let shared = &self.cell.shared;
        let _permit = tokio::select! {
            biased;
            _ = &mut *cancelled => return Err(Stop::Cancelled),
            permit = shared.tool_calls.acquire(&self.cell.key) => permit,
        };
        if let Some(cluster) =
            shared.store.cluster().filter(|cluster| self.term.is_none() || cluster.term() != self.term)
        {
            // Another worker may have the team by now. If so, the commit that gives this errand up is fenced.
            return tokio::select! {
                () = cluster.renewed() => Ok(Outcome::NotBegun),
                _ = cancelled => Err(Stop::Cancelled),
            };
        }
        match &self.duty.kind {
            _ if shared.is_draining() => Ok(Outcome::NotBegun),
            DutyKind::Tool { tool, arguments, .. } => {
                let result = self.call(tool, arguments, cancelled).await;
                if self.kit.guardrails.is_empty() {
                    return result.map(|text| Outcome::Returned(text.into()));
                }
                Box::pin(self.screen_result(tool, result, rulings, cancelled)).await
            }
            DutyKind::Screen { tool, arguments, .. } => {
                Box::pin(self.screen_call(tool, arguments, rulings, cancelled)).await
            }
            DutyKind::SetUp => Box::pin(self.watch(self.set_up(), CHORE_TIME, cancelled)).await,
            DutyKind::HandOver => Box::pin(self.watch(self.hand_over(), CHORE_TIME, cancelled)).await,
            DutyKind::Turn { .. } => unreachable!("a turn belongs to its member's actor"),
        }
    }

    async fn call(&self, name: &str, arguments: &Text, cancelled: &mut oneshot::Receiver<()>) -> Result<String, Stop> {
        let found;
        let tool = match &self.source {
            Source::Kit => self.kit.tools.get(name).map(|(tool, _)| tool),
            Source::Equipment(definition) => {
                found = self.kit.equipment.iter().find_map(|equipment| equipment.tool(definition));
                found.as_ref()
            }
            Source::Log(reader, window) => {
                let asked: ReadOutput =
                    serde_json::from_str(arguments).map_err(|error| Stop::Failed(error.to_string()))?;
                let found = match asked.at() {
                    Some(at) => Box::pin(log::event_of(reader, self.member, at)).await,
                    None => Ok(None),
                };
                let found = found.map_err(|error| Stop::Failed(error.to_string()))?;
                return asked.answer(found, *window).map_err(Stop::Failed);
            }
        };
        let tool = tool.ok_or_else(|| Stop::Failed(format!("the tool `{name}` is no longer defined")))?;
        if let Some(observer) = &self.cell.shared.observer {
            observer.running(&self.cell.key, self.duty.id, self.context.call, &tool.definition());
        }
        self.watch(async { tool.call(self.context.clone(), arguments.clone()).await }, tool.timeout, cancelled).await
    }

    /// Runs user code until it ends, panics, times out or is cancelled.
    async fn watch<T>(
        &self,
        work: impl Future<Output = Result<T, ToolError>>,
        limit: Duration,
        cancelled: &mut oneshot::Receiver<()>,
    ) -> Result<T, Stop> {
        let mut work = std::pin::pin!(AssertUnwindSafe(work).catch_unwind());
        let stop = tokio::select! {
            biased;
            done = self.cell.shared.clock.timeout(limit, &mut work) => match done {
                Some(Ok(result)) => return result.map_err(|error| Stop::Failed(error.to_string())),
                Some(Err(panic)) => return Err(Stop::Failed(format!("the tool panicked: {}", panic_message(&*panic)))),
                None => Stop::Failed(format!("it timed out after {limit:?}; its effect may have happened")),
            },
            _ = cancelled => Stop::Cancelled,
        };
        if let Some(token) = self.context.cancellation.get() {
            token.cancel();
            let _ = Box::pin(tokio::time::timeout(GRACE, work)).await;
        }
        Err(stop)
    }

    async fn hear(
        &self,
        subject: Subject,
        rulings: &mut Vec<Ruling>,
        cancelled: &mut oneshot::Receiver<()>,
    ) -> Result<Result<Subject, Text>, Stop> {
        let clock = &self.cell.shared.clock;
        let mut court = Court { guardrails: &self.kit.guardrails, context: &self.context, clock, rulings: Vec::new() };
        let heard = tokio::select! {
            biased;
            heard = court.hear(subject) => heard,
            _ = cancelled => return Err(Stop::Cancelled),
        };
        *rulings = court.rulings;
        Ok(heard)
    }

    async fn screen_call(
        &self,
        tool: &Text,
        arguments: &str,
        rulings: &mut Vec<Ruling>,
        cancelled: &mut oneshot::Receiver<()>,
    ) -> Result<Outcome, Stop> {
        let original: serde_json::Value =
            serde_json::from_str(arguments).map_err(|error| Stop::Failed(error.to_string()))?;
        match self.hear(Subject::Call(tool.clone(), original.clone()), rulings, cancelled).await? {
            Ok(Subject::Call(_, arguments)) if arguments != original => {
                let arguments = arguments.to_string();
                let found =
                    if let Source::Equipment(tool) = &self.source { std::slice::from_ref(&tool.spec) } else { &[] };
                check::arguments(tool, &arguments, &self.kit, found)
                    .map_err(|fault| Stop::Failed(format!("after a guardrail's rewrite, {fault}")))?;
                Ok(Outcome::Screened(Some(arguments.into())))
            }
            Ok(_) => Ok(Outcome::Screened(None)),
            Err(reason) => Ok(Outcome::Refused(reason)),
        }
    }

    async fn screen_result(
        &self,
        tool: &Text,
        result: Result<String, Stop>,
        rulings: &mut Vec<Ruling>,
        cancelled: &mut oneshot::Receiver<()>,
    ) -> Result<Outcome, Stop> {
        let (outcome, text): (fn(Text) -> Outcome, _) = match result {
            Ok(text) => (Outcome::Returned, text),
            Err(Stop::Failed(message)) => (Outcome::Failed, message),
            Err(Stop::Cancelled) => return Err(Stop::Cancelled),
        };
        Ok(match self.hear(Subject::Result(tool.clone(), text), rulings, cancelled).await? {
            Ok(Subject::Result(_, text)) => outcome(text.into()),
            Ok(_) => unreachable!("a rewrite is of its subject's kind"),
            Err(reason) => Outcome::Refused(format!("the tool ran, but its result is withheld: {reason}").into()),
        })
    }

    async fn set_up(&self) -> Result<Outcome, ToolError> {
        let (mut tools, mut notes) = (Vec::<ToolDef>::new(), Vec::new());
        for equipment in &self.kit.equipment {
            let equipped = equipment.set_up(self.context.clone()).await?;
            equipment.check_patterns(&self.kit.patterns).await?;
            for tool in equipped.tools {
                let name = &tool.spec.name;
                if self.kit.tools.contains_key(name) || tools.iter().any(|earlier| earlier.spec.name == *name) {
                    return Err(format!("duplicate_name: two tools are named `{name}`").into());
                }
                tools.push(tool);
            }
            notes.extend(equipped.note);
        }
        Ok(Outcome::SetUp(tools, joined(&notes)))
    }

    async fn hand_over(&self) -> Result<Outcome, ToolError> {
        let mut notes = Vec::new();
        for equipment in &self.kit.equipment {
            notes.extend(equipment.hand_over(self.context.clone()).await?);
        }
        Ok(Outcome::HandedOver(joined(&notes)))
    }
}

fn joined(notes: &[String]) -> Option<Text> {
    (!notes.is_empty()).then(|| notes.join("\n").into())
}
