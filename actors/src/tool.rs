//! Tools: typed outside, erased inside.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use troupe_rules::{Text, ToolDef, ToolSpec, briefing::as_parameters};

use crate::{Context, schema};

/// Why a tool failed. The model reads it as `{"status":"error","message":…}`. Any error or string converts to it.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

type Run = dyn Fn(Context, Text) -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync;

type Fit = dyn Fn(Option<&Path>) -> Tool + Send + Sync;

/// Something that a member can call.
///
/// ```
/// # use troupe_actors as troupe;
/// use schemars::JsonSchema;
/// use serde::Deserialize;
/// use troupe::{Context, Tool, ToolError};
///
/// #[derive(Deserialize, JsonSchema)]
/// struct Order {
///     /// The number on the receipt.
///     id: u64,
/// }
///
/// async fn track(context: Context, order: Order) -> Result<String, ToolError> {
///     Ok(format!("Order {} of {} has shipped.", order.id, context.tenant()))
/// }
///
/// let tool = Tool::new("track", "Say where an order is.", track).repeatable();
/// assert!(tool.spec().parameters.as_str().contains("The number on the receipt."));
/// ```
#[derive(Clone)]
pub struct Tool {
    pub(crate) spec: ToolSpec,
    repeatable: bool,
    needs_approval: bool,
    pub(crate) timeout: Duration,
    pub(crate) sees_children: bool,
    fit: Option<Arc<Fit>>,
    run: Arc<Run>,
}

impl Tool {
    /// A tool from an async function. Its schema is derived from the argument type.
    ///
    /// A string that it returns reaches the model as it is, and any other value as JSON.
    pub fn new<A, R, F>(name: &str, description: &str, run: impl Fn(Context, A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self::with_schema(name, description, schema::of::<A>(), move |context, arguments| {
            let running = serde_json::from_str(&arguments).map(|arguments| run(context, arguments));
            async move {
                Ok(match serde_json::to_value(running?.await?)? {
                    Value::String(text) => text,
                    value => value.to_string(),
                })
            }
        })
    }

    /// A tool whose schema is known only at run time. It gets its arguments as JSON text that fits `parameters`.
    pub fn with_schema<F>(
        name: &str,
        description: &str,
        parameters: Value,
        run: impl Fn(Context, Text) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        let parameters = as_parameters(parameters).into();
        Self {
            spec: ToolSpec { name: name.into(), description: description.into(), parameters },
            repeatable: false,
            needs_approval: false,
            timeout: Duration::from_secs(60),
            sees_children: false,
            fit: None,
            run: Arc::new(move |context, arguments| Box::pin(run(context, arguments))),
        }
    }

    /// Marks it safe to run again after a crash, which it then does under the same idempotency key.
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// Sets how long one call may take. The default is 60 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Makes every call of it need approval, whichever agent has it.
    pub fn needs_approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    /// Lets it look up its caller's children with [`Context::child`], which costs each call a list of them.
    #[doc(hidden)]
    pub fn sees_children(self) -> Self {
        Self { sees_children: true, ..self }
    }

    /// Has `fit` give its description and code once the store's folder is known, and say if it needs approval there.
    #[doc(hidden)]
    pub fn fitted_by(self, fit: impl Fn(Option<&Path>) -> Self + Send + Sync + 'static) -> Self {
        Self { fit: Some(Arc::new(fit)), ..self }
    }

    /// The tool as it runs beside a store in this folder.
    #[doc(hidden)]
    pub fn fitted(mut self, store_dir: Option<&Path>) -> Self {
        let Some(Self { spec, needs_approval, run, .. }) = self.fit.take().map(|fit| fit(store_dir)) else {
            return self;
        };
        Self { spec, needs_approval: self.needs_approval || needs_approval, run, ..self }
    }

    /// The tool without its code, as it is logged.
    #[doc(hidden)]
    pub fn definition(&self) -> ToolDef {
        ToolDef { id: None, spec: self.spec.clone(), repeatable: self.repeatable, needs_approval: self.needs_approval }
    }

    /// The tool as a model sees it.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// Runs the tool directly, with no validation, timeout or record. This is for testing a tool alone.
    pub fn call(&self, context: Context, arguments: impl Into<Text>) -> BoxFuture<'static, Result<String, ToolError>> {
        (self.run)(context, arguments.into())
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.spec.name).finish()
    }
}
