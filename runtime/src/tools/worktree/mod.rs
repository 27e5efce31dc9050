//! A git worktree and a branch for each member. Nothing here deletes either once it holds work.

mod git;
mod merge;
mod repository;

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use troupe_actors::{Context, Equipment, Equipped, ToolError};

pub(crate) use self::merge::merge_tool;
use self::{
    git::{Git, Paths},
    repository::{Repository, branch, commit},
};
use super::{
    Workspace,
    page::shown,
    root::{Root, Stop, real},
};

/// How many paths a message names.
const NAMED: usize = 50;

/// Where a workspace's repository and its worktrees are.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    workspace: PathBuf,
    /// The top of the user's checkout. It is found once, before a model can plant a `.git` below it.
    top: Option<PathBuf>,
    dir: Option<PathBuf>,
}

impl Layout {
    /// By default they are far from the repository, since build tools take up the settings in the folders above them.
    fn new(workspace: &Path, dir: Option<&Path>) -> Self {
        let data = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let default = || Some(data.or_else(|| Some(env::home_dir()?.join(".local/share")))?.join("troupe/worktrees"));
        Self {
            workspace: workspace.into(),
            top: workspace.ancestors().find(|dir| dir.join(".git").exists()).map(Into::into),
            dir: dir.map(Into::into).or_else(default).and_then(|dir| real(&dir).ok()),
        }
    }

    /// The user's checkout, and the folder of all worktrees.
    pub(super) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.top.iter().chain(&self.dir).map(PathBuf::as_path)
    }

    fn top(&self) -> Result<&Path, ToolError> {
        self.top.as_deref().ok_or_else(|| {
            let fix = "Run `git init` there and commit, or do without worktrees";
            format!("the workspace {:?} is not in a git repository. {fix}", self.workspace).into()
        })
    }

    fn folder(&self, key: &str) -> Result<PathBuf, ToolError> {
        let top = self.top()?;
        let dir = self.dir.as_ref().filter(|dir| !dir.starts_with(top));
        Ok(dir.ok_or("worktrees need a folder outside the repository. Name one in `worktrees`")?.join(key))
    }

    /// The workspace's place in a checkout.
    fn prefix(&self) -> Result<&Path, ToolError> {
        Ok(self.workspace.strip_prefix(self.top()?)?)
    }

    /// The calling member's copy of `workspace`.
    pub(super) fn root(&self, workspace: &Workspace, context: &Context, stop: Stop) -> Result<Root, ToolError> {
        let checkout = self.folder(&context.set_up_key())?;
        if !checkout.is_dir() {
            return Err(format!("this member has no worktree at {checkout:?}").into());
        }
        self.root_in(&checkout, workspace, context, stop)
    }

    /// `workspace` as it lies in `checkout`, where the copies of its protected files are protected too.
    fn root_in(
        &self,
        checkout: &Path,
        workspace: &Workspace,
        context: &Context,
        stop: Stop,
    ) -> Result<Root, ToolError> {
        let (top, mut copy) = (self.top()?, workspace.clone());
        let kept = workspace.protected.iter().map(PathBuf::as_path).chain(context.store_dir());
        let kept = kept.flat_map(|path| [Some(path.into()), real(path).ok()]).flatten();
        copy.protected.extend(kept.filter_map(|path: PathBuf| Some(checkout.join(path.strip_prefix(top).ok()?))));
        let path = checkout.join(self.prefix()?).components().collect();
        Root::open(path, Arc::new(copy), context.store_dir(), stop)
    }
}

/// A git worktree of a workspace for each member of an [agent](crate::Agent::worktrees).
///
/// ```
/// # fn main() -> Result<(), troupe::tools::ToolSetupError> {
/// # let model = troupe::testing::Scripted::new([troupe::Reply::say("")]);
/// use troupe::{Agent, tools::{Shell, Workspace, Worktrees}};
///
/// let worktrees = Worktrees::new(&Workspace::open(".")?);
/// let own = worktrees.workspace();
/// let builder = Agent::new("builder", &model).worktrees(&worktrees).tools([own.edit_file(), own.shell(Shell::default())]);
/// let lead = Agent::new("lead", &model).starts([builder]); // It gets `merge`.
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Worktrees {
    workspace: Workspace,
    layout: Layout,
}

impl Worktrees {
    /// Worktrees under `troupe/worktrees` in the user's data folder.
    pub fn new(workspace: &Workspace) -> Self {
        Self::with(workspace, workspace.worktrees.clone().unwrap_or_else(|| Layout::new(workspace.dir(), None)))
    }

    /// Keeps them in `dir` instead, which must be outside the repository.
    #[must_use]
    pub fn dir(self, dir: impl AsRef<Path>) -> Self {
        Self::with(&self.workspace, Layout::new(self.workspace.dir(), Some(dir.as_ref())))
    }

    fn with(workspace: &Workspace, layout: Layout) -> Self {
        let mut workspace = workspace.clone();
        workspace.worktrees = Some(layout.clone());
        Self { workspace, layout }
    }

    /// The workspace whose tools work in the worktree of the member that calls them.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    async fn make(&self, context: &Context) -> Result<(), ToolError> {
        let (repository, key) = (Repository::lock(&self.layout, context.member()).await?, context.set_up_key());
        if repository.worktree(&key).await?.is_some() {
            return Ok(());
        }
        let parent = parents_worktree(&repository, context).await?;
        if let Some(parent) = &parent {
            commit(parent, &format!("the parent of {}", context.member())).await?;
        }
        let base = parent.as_ref().unwrap_or(&repository.main).find("HEAD").await?;
        let base = base.ok_or("the repository has no commit for a worktree to start from. Make one")?;
        let (top, prefix) = (self.layout.top()?, self.layout.prefix()?);
        let store = context.store_dir().map(real).transpose()?;
        // The shell could read whatever is checked out.
        let hides = |path: &Path| {
            store.as_ref().is_some_and(|store| top.join(path).starts_with(store))
                || path.strip_prefix(prefix).is_ok_and(|path| self.workspace.is_private(path))
        };
        repository.add(&key, &base, hides).await
    }

    async fn note(&self, context: &Context) -> Result<String, ToolError> {
        let (repository, key) = (Repository::lock(&self.layout, context.member()).await?, context.set_up_key());
        let own = repository.worktree(&key).await?.ok_or("its worktree is gone")?;
        let left = commit(&own, context.member()).await?;
        let (parent, branch) = (parents_worktree(&repository, context).await?, branch(&key));
        let base = parent.as_ref().unwrap_or(&repository.main).line(&["merge-base", "HEAD", &branch]).await?;
        let changed = listed(&own.changes(&base, &branch).await?);
        Ok(format!("Branch {branch}. Changed files: {changed}.{}", left_out(&left)))
    }
}

impl Equipment for Worktrees {
    fn set_up(&self, context: Context) -> BoxFuture<'_, Result<Equipped, ToolError>> {
        Box::pin(async move {
            self.make(&context).await?;
            let key = context.set_up_key();
            let folder = self.layout.folder(&key)?;
            // Git makes no folder that has no files.
            fs::create_dir_all(folder.join(self.layout.prefix()?))?;
            let note = format!("Branch {}, with any uncommitted work in {}.", branch(&key), shown(&folder));
            Ok(Equipped { note: Some(note), ..Equipped::default() })
        })
    }

    fn hands_over(&self) -> bool {
        true
    }

    fn hand_over(&self, context: Context) -> BoxFuture<'_, Result<Option<String>, ToolError>> {
        Box::pin(async move { self.note(&context).await.map(Some) })
    }
}

async fn parents_worktree(repository: &Repository<'_>, context: &Context) -> Result<Option<Git>, ToolError> {
    match context.parent_set_up_key() {
        Some(key) => repository.worktree(&key).await,
        None => Ok(None),
    }
}

/// The first paths, and a count of the rest.
fn listed(paths: &Paths) -> String {
    let named = paths.iter().take(NAMED).map(shown).collect::<Vec<_>>().join(", ");
    match paths.iter().count() {
        0 => "none".into(),
        1..=NAMED => named,
        count => format!("{named} and {} more", count - NAMED),
    }
}

/// A sentence on the repositories that a commit left out, if there are any.
fn left_out(repositories: &Paths) -> String {
    if repositories.0.is_empty() {
        return String::new();
    }
    format!(" Left in the worktree, since they have a .git of their own: {}.", listed(repositories))
}
