//! What a tool or a guardrail knows of the call that it serves. A model can set none of it.

use std::{
    any::Any,
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;
use troupe_rules::{CallId, Json, Text};

use crate::ToolError;

/// What the application gave the runtime for its tools.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The application's state, one value of each type.
    pub state: Vec<Arc<dyn Any + Send + Sync>>,
    /// The store's folder, which no tool may touch.
    pub store_dir: Option<PathBuf>,
}

/// What all calls of one run share.
#[derive(Default)]
pub(crate) struct RunScope {
    pub(crate) surroundings: Arc<Surroundings>,
    pub(crate) tenant: Text,
    pub(crate) team: Text,
    pub(crate) uid: Text,
    pub(crate) principal: Text,
    pub(crate) data: Option<Json>,
}

/// Who is calling, and for whom.
#[derive(Clone, Default)]
pub struct Context {
    pub(crate) run: Arc<RunScope>,
    pub(crate) member: Text,
    /// The member whose set-up this one works with: itself or, for a sub-agent, its parent.
    pub(crate) owner: Text,
    /// The owner's parent.
    pub(crate) parent: Option<Text>,
    /// Each child, and whether it has work. It is filled only for a tool that asks.
    pub(crate) children: Vec<(Text, bool)>,
    pub(crate) call: CallId,
    /// Made when it is first asked for, which also tells the runtime that the tool wants time to clean up.
    pub(crate) cancellation: Arc<OnceLock<CancellationToken>>,
}

/// A member that the caller started, as it stood when the call began.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Child {
    /// Its [`Context::set_up_key`].
    pub set_up_key: String,
    /// Whether it has work left.
    pub is_busy: bool,
}

impl Context {
    /// A context outside any team, for testing a tool alone.
    pub fn detached(surroundings: Surroundings) -> Self {
        Self {
            run: Arc::new(RunScope { surroundings: Arc::new(surroundings), ..RunScope::default() }),
            ..Self::default()
        }
    }

    /// The application's state of this type, as given to the runtime's builder. It is never stored.
    pub fn state<T: Any>(&self) -> Result<&T, ToolError> {
        let found = self.run.surroundings.state.iter().rev().find_map(|state| state.downcast_ref());
        found.ok_or_else(|| format!("the runtime was given no state of type {}", std::any::type_name::<T>()).into())
    }

    /// The data that was stored with this run's prompt.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        let text = self.run.data.as_ref().map_or("null", Json::as_str);
        serde_json::from_str(text)
            .map_err(|error| format!("the run's data is not what this tool needs: {error}").into())
    }

    /// The tenant that the team belongs to.
    pub fn tenant(&self) -> &str {
        &self.run.tenant
    }

    /// The team's name.
    pub fn team(&self) -> &str {
        &self.run.team
    }

    /// Who opened this run.
    pub fn principal(&self) -> &str {
        &self.run.principal
    }

    /// The name of the member that calls.
    pub fn member(&self) -> &str {
        &self.member
    }

    /// A name for what is set up for this member, unique across teams. A sub-agent shares its parent's.
    pub fn set_up_key(&self) -> String {
        self.set_up_key_of(&self.owner)
    }

    /// The set-up key of the member that started this one, or that started a sub-agent's parent. The lead has none.
    #[doc(hidden)]
    pub fn parent_set_up_key(&self) -> Option<String> {
        self.parent.as_ref().map(|parent| self.set_up_key_of(parent))
    }

    /// The caller's child of this name, sub-agents aside. Only a tool that [sees them](crate::Tool::sees_children) has any.
    #[doc(hidden)]
    pub fn child(&self, name: &str) -> Option<Child> {
        let (name, is_busy) = self.children.iter().find(|(child, _)| **child == *name)?;
        Some(Child { set_up_key: self.set_up_key_of(name), is_busy: *is_busy })
    }

    fn set_up_key_of(&self, member: &str) -> String {
        format!("{}-{member}", troupe_rules::size::prefix(&self.run.uid, 8))
    }

    /// A key that is the same each time this call runs, and differs from that of any other call, in any team.
    pub fn idempotency_key(&self) -> String {
        format!("{}-{}", self.run.uid, self.call)
    }

    /// A token that fires on a cancel, a timeout or shutdown.
    ///
    /// A tool that has asked for it then gets two seconds to clean up. Any other tool's future is dropped at once.
    pub fn cancellation(&self) -> CancellationToken {
        self.cancellation.get_or_init(CancellationToken::new).clone()
    }

    /// The store's folder, if it has one. A tool that takes paths from a model should keep out of it.
    pub fn store_dir(&self) -> Option<&Path> {
        self.run.surroundings.store_dir.as_deref()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("team", &self.team()).field("member", &self.member).finish_non_exhaustive()
    }
}
