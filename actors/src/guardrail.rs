//! Guardrails: hooks before and after each model and tool call.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use troupe_rules::{Message, Reply, Ruling, Stage, Text, VerdictKind};

use crate::{Clock, Context, Request, error::panic_message};

/// A hook that takes longer than this blocks its member.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// What a guardrail decides.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict<T> {
    /// Let it through.
    Allow,
    /// Let this through in its place.
    Rewrite(T),
    /// Refuse this one call, for this reason.
    Refuse(String),
    /// End the member `blocked`, for this reason.
    Block(String),
}

/// Hooks around each model and tool call, summaries included. Each allows everything unless it is overridden.
///
/// Every verdict is logged. A hook that panics, or takes over a minute, blocks its member.
///
/// ```
/// # use troupe_actors as troupe;
/// use troupe::{Context, Guardrail, Verdict};
///
/// struct NoPrivateKeys;
///
/// impl Guardrail for NoPrivateKeys {
///     async fn after_tool(&self, _: &Context, _tool: &str, result: &str) -> Verdict<String> {
///         if result.contains("PRIVATE KEY-----") {
///             return Verdict::Refuse("it holds a private key".into());
///         }
///         Verdict::Allow
///     }
/// }
/// ```
pub trait Guardrail: Send + Sync + 'static {
    /// The name that its verdicts are logged under.
    fn name(&self) -> &str {
        std::any::type_name::<Self>().rsplit("::").next().unwrap_or_default()
    }

    /// Sees a request before it is sent. A refusal fails the member.
    ///
    /// A rewrite holds for this request only. The original is what was reserved, so it may add at most 256 bytes.
    fn before_model(
        &self,
        _context: &Context,
        _request: &Request,
    ) -> impl Future<Output = Verdict<Vec<Message>>> + Send {
        async { Verdict::Allow }
    }

    /// Sees a reply before it is stored. After a refusal the model is told the reason, and tries again.
    fn after_model(&self, _context: &Context, _reply: &Reply) -> impl Future<Output = Verdict<Reply>> + Send {
        async { Verdict::Allow }
    }

    /// Sees a call of any tool, team tools too, before any approval is asked for. A refusal is the call's result.
    fn before_tool(
        &self,
        _context: &Context,
        _tool: &str,
        _arguments: &Value,
    ) -> impl Future<Output = Verdict<Value>> + Send {
        async { Verdict::Allow }
    }

    /// Sees a tool's result or error before it is stored. A refusal takes its place. Team tools' results pass unseen.
    fn after_tool(
        &self,
        _context: &Context,
        _tool: &str,
        _result: &str,
    ) -> impl Future<Output = Verdict<String>> + Send {
        async { Verdict::Allow }
    }
}

/// A guardrail of any type.
#[derive(Clone)]
pub struct AnyGuardrail(Arc<dyn Erased>);

impl AnyGuardrail {
    /// Hides the type of `guardrail`.
    pub fn new(guardrail: impl Guardrail) -> Self {
        Self(Arc::new(guardrail))
    }
}

impl fmt::Debug for AnyGuardrail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyGuardrail").field(&self.0.erased_name()).finish()
    }
}

/// What a guardrail is shown. A rewrite is of the same kind.
pub(crate) enum Subject {
    Request(Request),
    Reply(Reply),
    Call(Text, Value),
    Result(Text, String),
}

trait Erased: Send + Sync {
    fn erased_name(&self) -> &str;
    fn judge<'a>(&'a self, context: &'a Context, subject: &'a Subject) -> BoxFuture<'a, Verdict<Subject>>;
}

impl<G: Guardrail> Erased for G {
    fn erased_name(&self) -> &str {
        self.name()
    }

    fn judge<'a>(&'a self, context: &'a Context, subject: &'a Subject) -> BoxFuture<'a, Verdict<Subject>> {
        Box::pin(async move {
            match subject {
                Subject::Request(request) => self.before_model(context, request).await.map(|messages| {
                    let (speaker, messages) = (Arc::new(request.speaker.renewed()), Arc::new(messages));
                    Subject::Request(Request { speaker, messages, ..request.clone() })
                }),
                Subject::Reply(reply) => self.after_model(context, reply).await.map(Subject::Reply),
                Subject::Call(tool, arguments) => self
                    .before_tool(context, tool, arguments)
                    .await
                    .map(|arguments| Subject::Call(tool.clone(), arguments)),
                Subject::Result(tool, result) => {
                    self.after_tool(context, tool, result).await.map(|result| Subject::Result(tool.clone(), result))
                }
            }
        })
    }
}

impl<T> Verdict<T> {
    fn map<U>(self, change: impl FnOnce(T) -> U) -> Verdict<U> {
        match self {
            Self::Allow => Verdict::Allow,
            Self::Rewrite(value) => Verdict::Rewrite(change(value)),
            Self::Refuse(reason) => Verdict::Refuse(reason),
            Self::Block(reason) => Verdict::Block(reason),
        }
    }
}

/// One member's guardrails at work on one duty.
pub(crate) struct Court<'a> {
    pub(crate) guardrails: &'a [AnyGuardrail],
    pub(crate) context: &'a Context,
    pub(crate) clock: &'a Clock,
    pub(crate) rulings: Vec<Ruling>,
}

impl Court<'_> {
    /// Shows `subject` to each guardrail in turn. Returns it as they left it, or the reason of the one that stopped it.
    pub(crate) async fn hear(&mut self, mut subject: Subject) -> Result<Subject, Text> {
        let stage = match subject {
            Subject::Request(_) => Stage::BeforeModel,
            Subject::Reply(_) => Stage::AfterModel,
            Subject::Call(..) => Stage::BeforeTool,
            Subject::Result(..) => Stage::AfterTool,
        };
        for AnyGuardrail(guardrail) in self.guardrails {
            let judged = AssertUnwindSafe(guardrail.judge(self.context, &subject)).catch_unwind();
            let verdict = match self.clock.timeout(TIME_LIMIT, judged).await {
                Some(Ok(verdict)) => verdict,
                Some(Err(panic)) => Verdict::Block(format!("it panicked: {}", panic_message(&*panic))),
                None => Verdict::Block(format!("it gave no verdict in {TIME_LIMIT:?}")),
            };
            let (verdict, reason) = match verdict {
                Verdict::Allow => (VerdictKind::Allowed, None),
                Verdict::Rewrite(rewritten) => {
                    subject = rewritten;
                    (VerdictKind::Rewrote, None)
                }
                Verdict::Refuse(reason) => (VerdictKind::Refused, Some(Text::from(reason))),
                Verdict::Block(reason) => (VerdictKind::Blocked, Some(reason.into())),
            };
            self.rulings.push(Ruling {
                guardrail: guardrail.erased_name().into(),
                stage,
                verdict,
                reason: reason.clone(),
            });
            if let Some(reason) = reason {
                return Err(reason);
            }
        }
        Ok(subject)
    }
}
