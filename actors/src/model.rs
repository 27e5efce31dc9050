//! The `Model` trait, and the request that it answers.

use std::{any::Any, fmt, sync::Arc};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use troupe_rules::{Message, ModelError, ModelInfo, Offset, Purpose, Reply, Text, ToolSpec};

use crate::{TeamKey, cell::Cell};

/// A language model. One call is one attempt: Troupe does the retrying, budgeting and recording.
///
/// ```
/// # mod troupe { pub use troupe_actors::*; pub use troupe_rules::*; }
/// use troupe::{Model, ModelError, ModelInfo, Reply, Request};
///
/// #[derive(Clone)]
/// struct Echo;
///
/// impl Model for Echo {
///     fn info(&self) -> ModelInfo {
///         ModelInfo::new("echo")
///     }
///
///     async fn call(&self, request: Request) -> Result<Reply, ModelError> {
///         request.stream(request.task());
///         Ok(Reply::say(request.task()))
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// Its name, window, output cap and price.
    fn info(&self) -> ModelInfo;

    /// Answers one request. The future is dropped if the member is cancelled or its actor dies.
    fn call(&self, request: Request) -> impl Future<Output = Result<Reply, ModelError>> + Send;

    /// The model to use once this one's retries are spent.
    fn fallback(&self) -> Option<AnyModel> {
        None
    }

    /// Who serves it, for traces.
    fn provider(&self) -> Provider<'_> {
        Provider { name: "custom", server: None }
    }
}

/// Who serves a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provider<'a> {
    /// The API that it speaks, as OpenTelemetry's `gen_ai.provider.name` has it: `openai`, `anthropic` and so on.
    pub name: &'a str,
    /// Its host and port.
    pub server: Option<(&'a str, u16)>,
}

/// A model of any type.
#[derive(Clone)]
pub struct AnyModel(Arc<dyn Erased>);

impl AnyModel {
    /// Hides the type of `model`.
    pub fn new(model: impl Model) -> Self {
        Self(Arc::new(model))
    }
}

impl Model for AnyModel {
    fn info(&self) -> ModelInfo {
        self.0.erased_info()
    }

    fn call(&self, request: Request) -> impl Future<Output = Result<Reply, ModelError>> + Send {
        self.0.erased_call(request)
    }

    fn fallback(&self) -> Option<AnyModel> {
        self.0.erased_fallback()
    }

    fn provider(&self) -> Provider<'_> {
        self.0.erased_provider()
    }
}

impl fmt::Debug for AnyModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyModel").field(&self.info().name).finish()
    }
}

trait Erased: Send + Sync {
    fn erased_info(&self) -> ModelInfo;
    fn erased_call(&self, request: Request) -> BoxFuture<'_, Result<Reply, ModelError>>;
    fn erased_fallback(&self) -> Option<AnyModel>;
    fn erased_provider(&self) -> Provider<'_>;
}

impl<M: Model> Erased for M {
    fn erased_info(&self) -> ModelInfo {
        self.info()
    }

    fn erased_call(&self, request: Request) -> BoxFuture<'_, Result<Reply, ModelError>> {
        Box::pin(self.call(request))
    }

    fn erased_fallback(&self) -> Option<AnyModel> {
        self.fallback()
    }

    fn erased_provider(&self) -> Provider<'_> {
        self.provider()
    }
}

/// One request to a model. Cloning it copies no text.
#[derive(Clone)]
pub struct Request {
    pub(crate) speaker: Arc<Speaker>,
    pub(crate) messages: Arc<Vec<Message>>,
    pub(crate) max_output_tokens: u64,
    pub(crate) purpose: Purpose,
    /// Where the answer's text goes as it is written, and the attempt that it belongs to.
    pub(crate) deltas: Option<(Arc<Cell>, Offset)>,
}

/// What stays the same from one of a member's requests to the next. It is made anew when earlier messages change.
#[derive(Default)]
pub(crate) struct Speaker {
    pub(crate) team: TeamKey,
    pub(crate) member: Text,
    pub(crate) agent: Text,
    /// Shared by all members of the agent, and first, so that providers can cache it across them.
    pub(crate) instructions: Text,
    pub(crate) introduction: Text,
    pub(crate) tools: Arc<[ToolSpec]>,
    pub(crate) memo: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Speaker {
    /// The same speaker, with no memo.
    pub(crate) fn renewed(&self) -> Self {
        let Self { team, member, agent, instructions, introduction, tools, .. } = self;
        let (member, agent, tools) = (member.clone(), agent.clone(), tools.clone());
        Self {
            team: team.clone(),
            member,
            agent,
            instructions: instructions.clone(),
            introduction: introduction.clone(),
            tools,
            memo: Mutex::default(),
        }
    }
}

impl Request {
    /// A request made by hand, to try a model outside a team.
    pub fn new(instructions: &str, messages: Vec<Message>, tools: Vec<ToolSpec>, max_output_tokens: u64) -> Self {
        let speaker =
            Arc::new(Speaker { instructions: instructions.into(), tools: tools.into(), ..Speaker::default() });
        Self { speaker, messages: Arc::new(messages), max_output_tokens, purpose: Purpose::Work, deltas: None }
    }

    /// A copy to keep after the call. It streams nothing, and does not keep its runtime alive.
    pub fn detached(&self) -> Self {
        Self { deltas: None, ..self.clone() }
    }

    /// The team that asks, for a queue in which teams take turns.
    #[doc(hidden)]
    pub fn team_key(&self) -> &TeamKey {
        &self.speaker.team
    }

    /// The name of the member that asks.
    pub fn member(&self) -> &str {
        &self.speaker.member
    }

    /// The name of that member's agent.
    pub fn agent(&self) -> &str {
        &self.speaker.agent
    }

    /// The system message, which may be empty.
    pub fn instructions(&self) -> String {
        [&*self.speaker.instructions, &self.speaker.introduction].concat()
    }

    /// The conversation. It ends with a user message or a tool result, and each call in it has its result.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The first user message: the member's task, or the lead's first prompt.
    pub fn task(&self) -> &str {
        self.messages.iter().find(|message| matches!(message, Message::User(_))).map_or("", Message::text)
    }

    /// How many replies the conversation holds. A script that goes by this is right after a restart too.
    pub fn replies(&self) -> usize {
        self.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count()
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.speaker.tools
    }

    /// The output cap. Budgets rely on it, so a model must never write more.
    pub fn max_output_tokens(&self) -> u64 {
        self.max_output_tokens
    }

    /// Whether this is the member's own work or a summary of it.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// Shows a piece of the answer's text to whoever is watching. It is not stored.
    pub fn stream(&self, text: &str) {
        if let Some((cell, attempt)) = &self.deltas {
            cell.stream(&self.speaker.member, *attempt, text);
        }
    }

    /// Lends a value that lasts from one request of this conversation to the next, such as its encoded messages.
    ///
    /// While one value lasts, the instructions and tools stay the same, and the messages only grow, except that the
    /// last one may be replaced.
    pub fn memo<T: Default + Send + 'static, R>(&self, with: impl FnOnce(&mut T) -> R) -> R {
        let mut slot = self.speaker.memo.lock();
        let mut memo: Box<T> = slot.take().and_then(|memo| memo.downcast().ok()).unwrap_or_default();
        let result = with(&mut memo);
        *slot = Some(memo);
        result
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("member", &self.member())
            .field("messages", &self.messages)
            .finish_non_exhaustive()
    }
}
