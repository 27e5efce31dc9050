//! The operator's handle on one team.

use std::{fmt, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::Value;
use troupe_rules::Accepted;

use crate::{
    Answer, AskId, Budget, Cursor, Delta, Error, Event, Item, Page, Prompt, Refusal, RunId, Start, Started, TeamView,
    Text, WaitMode, Waited,
    api::{Address, Link, Operation, Order, Response, extract},
    event::Offset,
};

/// What an operator's call gives: an error if it could not be made, else its result or a refusal.
///
/// A [`Refusal`] converts to an [`Error`], so `.await??` treats both alike.
pub type Decided<T> = Result<Result<T, Refusal>, Error>;

/// A handle on one team. It is cheap to clone, and holds nothing of the team in memory.
///
/// Dropping the future of a call cancels nothing that the team has accepted.
///
/// ```
/// use troupe::{Agent, Code, Reply, RunStatus, Runtime, Start, WaitMode, testing::Scripted};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), troupe::Error> {
/// let model = Scripted::new([Reply::say("It is sound.")]);
/// let lead = Agent::new("lead", &model).starts([Agent::new("reviewer", &model)]);
/// let runtime = Runtime::builder().lead(lead).in_memory()?;
/// let team = runtime.team("lead", "change-118").await?;
///
/// let reviewer = team.start(Start::new("reviewer", "Review parser.rs.")).await??;
/// let waited = team.wait([reviewer.name], WaitMode::All, None).await??;
/// assert_eq!(waited.finished.len(), 1);
///
/// let refused = team.send("auditor-1", "Look too.").await?;
/// assert!(refused.is_err_and(|refusal| refusal.code == Code::UnknownMember));
///
/// assert_eq!(team.run("Sum up.").await?.status, RunStatus::Completed);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Team {
    pub(crate) link: Link,
    pub(crate) address: Address,
}

impl Team {
    /// The team's name.
    pub fn name(&self) -> &str {
        &self.address.team
    }

    /// A handle whose call carries this idempotency key. Use it for one call, and for that call's retries.
    ///
    /// The same key, principal and arguments give the first outcome, or join it. A refused call leaves its key unused.
    pub fn with_key(&self, key: impl Into<Text>) -> Self {
        Self { link: self.link.clone(), address: Address { key: Some(key.into()), ..self.address.clone() } }
    }

    async fn perform(&self, operation: Operation) -> Result<Response, Error> {
        self.link.perform(&self.address, operation).await
    }

    async fn order(&self, order: Order) -> Decided<()> {
        extract!(self.perform(Operation::Submit(order)).await?, Response::Accepted(_) => ())
    }

    async fn view_from(&self, operation: Operation) -> Result<TeamView, Error> {
        Ok(extract!(self.perform(operation).await?, Response::View(view) => *view)??)
    }

    /// Gives the lead a prompt, and returns once its run has completed, parked, stopped or been cancelled.
    ///
    /// An unfinished run goes on first. If that one parks or stops, this returns it, and the prompt stays queued.
    pub async fn run(&self, prompt: impl Into<Prompt>) -> Result<TeamView, Error> {
        self.view_from(Operation::Run(Order::Run(prompt.into()))).await
    }

    /// Gives the lead a prompt, and returns as soon as it is on disk.
    pub async fn submit(&self, prompt: impl Into<Prompt>) -> Decided<RunId> {
        extract!(self.perform(Operation::Submit(Order::Run(prompt.into()))).await?, Response::Accepted(Accepted::Run(run)) => run)
    }

    /// Returns once `run`, or with none the last run, has completed, parked, stopped or been cancelled.
    pub async fn outcome(&self, run: impl Into<Option<RunId>>) -> Result<TeamView, Error> {
        self.view_from(Operation::Outcome(run.into())).await
    }

    /// Goes on with an unfinished run, and returns as [`Team::run`] does. A finished run just gives its outcome.
    pub async fn resume(&self) -> Result<TeamView, Error> {
        self.resume_with(Budget::new()).await
    }

    /// Resumes, with the parts that `budget` sets in place of the run's own.
    pub async fn resume_with(&self, budget: Budget) -> Result<TeamView, Error> {
        self.view_from(Operation::Run(Order::Resume(budget))).await
    }

    /// Resumes as [`Team::resume_with`] does, but returns as soon as that is on disk.
    pub async fn submit_resume(&self, budget: Budget) -> Decided<RunId> {
        extract!(self.perform(Operation::Submit(Order::Resume(budget))).await?, Response::Accepted(Accepted::Run(run)) => run)
    }

    /// Starts a member under the lead, as the lead's own `start` would. Outside a run it opens one.
    pub async fn start(&self, start: Start) -> Decided<Started> {
        extract!(self.perform(Operation::Submit(Order::Start(start))).await?, Response::Accepted(Accepted::Started(member)) => member)
    }

    /// Sends a member a message, and returns its id. A message for the lead steers the run. Outside a run it opens one.
    pub async fn send(&self, to: &str, text: impl Into<Text>) -> Decided<Offset> {
        let order = Order::Send { to: to.into(), text: text.into() };
        extract!(self.perform(Operation::Submit(order)).await?, Response::Accepted(Accepted::Sent(id)) => id)
    }

    /// Asks a member other than the lead, and waits for the answer. With no timeout it uses the team's.
    ///
    /// If the run parks or stops first, the question is returned still open, for [`Team::ask_status`].
    pub async fn ask(&self, to: &str, question: impl Into<Text>, timeout: Option<Duration>) -> Decided<Answer> {
        extract!(self.perform(Operation::Ask(ask(to, question.into(), timeout))).await?, Response::Answer(answer) => answer)
    }

    /// Asks as [`Team::ask`] does, but returns as soon as the question is on disk.
    pub async fn submit_ask(&self, to: &str, question: impl Into<Text>, timeout: Option<Duration>) -> Decided<AskId> {
        extract!(self.perform(Operation::Submit(ask(to, question.into(), timeout))).await?, Response::Accepted(Accepted::Asked(id)) => id)
    }

    /// How one of the operator's questions stands.
    pub async fn ask_status(&self, ask: AskId) -> Decided<Answer> {
        extract!(self.perform(Operation::AskStatus(ask)).await?, Response::Answer(answer) => answer)
    }

    /// Waits until enough of `members` have no work left, and returns their reports. Their parents still get them too.
    ///
    /// It goes on waiting while the run is parked or stopped, so give it a timeout unless somebody will move the run.
    pub async fn wait(
        &self,
        members: impl IntoIterator<Item = impl Into<Text>>,
        mode: WaitMode,
        timeout: Option<Duration>,
    ) -> Decided<Waited> {
        let wait = Operation::Wait {
            members: members.into_iter().map(Into::into).collect(),
            mode,
            timeout_ms: timeout.map(Into::into),
        };
        extract!(self.perform(wait).await?, Response::Waited(waited) => waited)
    }

    /// Ends a member and its subtree at once.
    pub async fn cancel_member(&self, member: &str) -> Decided<()> {
        self.order(Order::Cancel { member: Some(member.into()) }).await
    }

    /// Cancels the run and every member but the lead, which is left ready for a new prompt.
    pub async fn cancel(&self) -> Decided<()> {
        self.order(Order::Cancel { member: None }).await
    }

    /// Lets a member take no more mail, and ends it with its subtree when its work is done.
    pub async fn close_member(&self, member: &str) -> Decided<()> {
        self.order(Order::Close { member: Some(member.into()) }).await
    }

    /// Takes no new work, and ends the team for good when the work in hand is done. A stopped run is cancelled.
    pub async fn close(&self) -> Decided<()> {
        self.order(Order::Close { member: None }).await
    }

    /// Approves a pending call. The run goes on by itself.
    pub async fn approve(&self, id: &str) -> Decided<()> {
        self.order(Order::Decide { id: id.into(), approved: true, reason: None }).await
    }

    /// Denies a pending call. The model is told the reason.
    pub async fn deny(&self, id: &str, reason: Option<&str>) -> Decided<()> {
        self.order(Order::Decide { id: id.into(), approved: false, reason: reason.map(Into::into) }).await
    }

    /// The team as it stands.
    pub async fn view(&self) -> Result<TeamView, Error> {
        self.view_from(Operation::View).await
    }

    /// The note that [`Lead::origin`](crate::Lead::origin) logged with the team's last definitions.
    pub async fn origin(&self) -> Result<Option<Value>, Error> {
        Ok(
            extract!(self.perform(Operation::Origin).await?, Response::Origin(origin) => origin.map(|it| it.to_value()))??,
        )
    }

    /// Whether the process that holds the store runs this team. If none does, a write is only recorded.
    pub async fn is_served(&self) -> Result<bool, Error> {
        Ok(extract!(self.perform(Operation::IsServed).await?, Response::IsServed(served) => served)??)
    }

    /// The feed's present end. Following from it gives only what happens next.
    pub async fn cursor(&self) -> Result<Cursor, Error> {
        Ok(extract!(self.perform(Operation::Cursor).await?, Response::Cursor(cursor) => cursor)??)
    }

    pub(crate) async fn page(&self, operation: Operation) -> Result<Page, Error> {
        Ok(extract!(self.perform(operation).await?, Response::Page(page) => page)??)
    }

    /// One member's whole log. It reads that and the team's state, and not the rest of the feed.
    pub async fn log(&self, member: &str) -> Result<Vec<Item>, Error> {
        Ok(self.page(Operation::Log(member.into())).await?.items)
    }

    /// The feed after a cursor, or from its start, up to its present end.
    pub fn events(&self, after: Option<Cursor>) -> impl Stream<Item = Result<Item, Error>> + Send + use<> {
        self.feed(after, false)
    }

    /// The feed after a cursor, or from its start, until the team closes. It reads only as fast as it is polled.
    pub fn follow(&self, after: Option<Cursor>) -> impl Stream<Item = Result<Item, Error>> + Send + use<> {
        self.feed(after, true)
    }

    fn feed(&self, after: Option<Cursor>, follow: bool) -> impl Stream<Item = Result<Item, Error>> + Send + use<> {
        let pages = stream::try_unfold(Some((self.clone(), after)), move |next| async move {
            let Some((team, after)) = next else { return Ok::<_, Error>(None) };
            let page = team.page(Operation::Events { after, follow }).await?;
            let restarted = matches!(page.items.last(), Some(Item { event: Event::EpochRestarted {}, .. }));
            let more = if follow { !page.closed } else { !page.at_end && !restarted };
            Ok(Some((stream::iter(page.items).map(Ok), more.then_some((team, Some(page.cursor))))))
        });
        pages.try_flatten()
    }

    /// The text of every member's answers from now on, as it is written. Agents with guardrails stream nothing.
    ///
    /// It ends when the runtime that holds the store stops. From another process, it begins when it is first polled.
    pub fn deltas(&self) -> Result<impl Stream<Item = Delta> + Send + use<>, Error> {
        let key = self.key()?;
        Ok(match &self.link {
            Link::Local(holder) => holder.host.deltas(&key).left_stream(),
            Link::Remote(client) => client.clone().deltas(self.address.clone()).right_stream(),
        })
    }

    pub(crate) fn key(&self) -> Result<troupe_actors::TeamKey, Error> {
        self.address.team_key()
    }

    /// Copies the team, up to the end of the step that holds `at`, into a new one. An unfinished run starts stopped.
    pub async fn fork(&self, name: &str, at: Option<Cursor>) -> Result<Self, Error> {
        self.perform(Operation::Fork { to: name.into(), at }).await?;
        Ok(Self { link: self.link.clone(), address: Address { team: name.into(), key: None, ..self.address.clone() } })
    }

    /// Deletes the team's log. A team that is running is refused.
    pub async fn delete(&self) -> Result<(), Error> {
        self.perform(Operation::Delete).await.map(drop)
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Team").field("tenant", &self.address.tenant).field("name", &self.name()).finish_non_exhaustive()
    }
}

fn ask(to: &str, question: Text, timeout: Option<Duration>) -> Order {
    Order::Ask { to: to.into(), question, timeout_ms: timeout.map(Into::into) }
}
