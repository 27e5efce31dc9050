//! Team files: a lead and its agents, written in TOML.
//!
//! A file is turned into calls of the same builders that Rust code uses, so one set of checks serves both. A fault is
//! named by its keys until the last moment, when [`Source`] finds its line.

mod access;
mod agents;
mod error;
mod excerpt;
#[cfg_attr(not(feature = "mcp"), path = "no_mcp.rs")]
mod mcp;
mod models;
mod shell;
mod source;
mod tables;
#[cfg(test)]
mod tests;
mod tools;
mod wording;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::error::TeamFileError;
use self::{
    models::{Keys, Models},
    source::Source,
    tables::Team,
    tools::Tools,
};
use crate::{AnyModel, Lead, SetupError, tools::Workspace};

/// A team file that has been read and checked.
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let lead = troupe::TeamFile::load("team.toml")?.workspace("../site").lead()?;
/// let runtime = troupe::Runtime::builder().lead(lead).in_memory()?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct TeamFile {
    source: Source,
    team: Team,
    /// Takes the place of the file's `workspace`.
    workspace: Option<PathBuf>,
}

/// What a team's log keeps, so that another process can load the team again from any directory.
#[derive(Serialize, Deserialize)]
struct Origin {
    file: PathBuf,
    workspace: PathBuf,
}

impl TeamFile {
    /// Reads a file and checks its keys, names and limits. It reads no API key and opens no workspace.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TeamFileError> {
        let source = Source::read(path.as_ref())?;
        let file = Self { team: source.parse()?, source, workspace: None };
        file.assemble(None, None).map(drop).map_err(|fault| file.source.explain(&fault))?;
        Ok(file)
    }

    /// Loads the file that a team's [origin](crate::Team::origin) names, or else `file`, over that team's workspace.
    pub fn from_origin(origin: &Value, file: Option<&Path>) -> Result<Self, TeamFileError> {
        match (Origin::deserialize(origin), file) {
            (Ok(origin), file) => Ok(Self::load(file.unwrap_or(&origin.file))?.workspace(origin.workspace)),
            (Err(_), Some(file)) => Self::load(file),
            (Err(_), None) => {
                Err(TeamFileError::new("this team was imported, or did not come from a team file; name one for it"))
            }
        }
    }

    /// Sets the team's workspace, whatever the file says. A relative path starts at the current directory.
    ///
    /// An agent that names a workspace of its own keeps it.
    pub fn workspace(self, dir: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(dir.into()), ..self }
    }

    /// Builds the models and tools, and gives the lead to register with a runtime.
    pub fn lead(&self) -> Result<Lead, TeamFileError> {
        self.build(Keys::Required)
    }

    /// Checks everything that [`lead`](Self::lead) does, except that the variables with the API keys are set.
    pub fn check(&self) -> Result<(), TeamFileError> {
        self.lead_without_keys().map(drop)
    }

    /// The lead for a [replay](crate::Team::replay), which calls no model and so needs no API key.
    pub fn lead_without_keys(&self) -> Result<Lead, TeamFileError> {
        self.build(Keys::Optional)
    }

    /// Each model that the file has or uses, by its name there, or why it can't be built.
    pub fn models(&self) -> Result<BTreeMap<String, Result<AnyModel, TeamFileError>>, TeamFileError> {
        let explain = |fault| self.source.explain(&fault);
        let mut stand_ins = Models::new(&self.team.models, None).map_err(explain)?;
        let mut tools = Tools::new(&self.team, &self.source, None).map_err(explain)?;
        agents::lead(&self.team, &mut stand_ins, &mut tools).map(drop).map_err(explain)?;
        let mut models = Models::new(&self.team.models, Some(Keys::Required)).map_err(explain)?;
        let built = |name: &str, model: Result<_, _>| (name.to_owned(), model.map_err(explain));
        Ok(stand_ins.names().into_iter().map(|name| built(name, models.get(&["models"], name))).collect())
    }

    fn build(&self, keys: Keys) -> Result<Lead, TeamFileError> {
        let workspace = self.open_workspace()?;
        let origin = Origin { file: self.source.path(), workspace: workspace.dir().into() };
        let origin = serde_json::to_value(origin).map_err(|_| {
            TeamFileError::new("the path of the team file or of its workspace is not UTF-8; rename that folder or file")
        })?;
        let lead = self.assemble(Some(keys), Some(workspace)).map_err(|fault| self.source.explain(&fault))?;
        Ok(lead.origin(origin))
    }

    fn open_workspace(&self) -> Result<Workspace, TeamFileError> {
        match (&self.workspace, &self.team.workspace) {
            (None, Some(dir)) => tools::open(&source::place(self.source.dir(), dir), ["workspace"])
                .map_err(|fault| self.source.explain(&fault)),
            (given, _) => Workspace::open(given.as_deref().unwrap_or(Path::new("."))).map_err(TeamFileError::new),
        }
    }

    /// With no `keys` or no `workspace`, stand-ins take the place of the models or of the file tools.
    fn assemble(&self, keys: Option<Keys>, workspace: Option<Workspace>) -> Result<Lead, SetupError> {
        self.team.check_counts()?;
        self.team.check_access()?;
        let mut models = Models::new(&self.team.models, keys)?;
        let mut tools = Tools::new(&self.team, &self.source, workspace)?;
        agents::lead(&self.team, &mut models, &mut tools)
    }
}

/// Shows only the paths, since the text may hold secrets.
impl std::fmt::Debug for TeamFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { source, workspace, .. } = self;
        f.debug_struct("TeamFile").field("path", &source.path()).field("workspace", workspace).finish_non_exhaustive()
    }
}
