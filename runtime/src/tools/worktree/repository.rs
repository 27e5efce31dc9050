//! The repository that a workspace is in, and its members' worktrees.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use troupe_actors::ToolError;

use super::{
    Layout,
    git::{Git, Paths},
};

/// A file among a worktree's own that is there once its checkout is whole.
const READY: &str = "troupe-ready";

/// A repository in which no other set-up, hand-over or merge is going on, in any process.
pub(super) struct Repository<'a> {
    /// The user's checkout.
    pub(super) main: Git,
    pub(super) lock: File,
    /// The `.git` folder that all checkouts share.
    common: PathBuf,
    layout: &'a Layout,
    author: &'a str,
}

/// The branch of the member with this set-up key.
pub(super) fn branch(key: &str) -> String {
    format!("troupe/{key}")
}

impl<'a> Repository<'a> {
    pub(super) async fn lock(layout: &'a Layout, author: &'a str) -> Result<Self, ToolError> {
        let top = layout.top()?;
        let main = Git::open(top, top.join(".git"), author).await?;
        let common = top.join(main.line(&["rev-parse", "--git-common-dir"]).await?);
        let lock =
            File::create(common.join("troupe.lock")).map_err(|error| format!("can't lock {common:?}: {error}"))?;
        let lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        Ok(Self { main, lock, common, layout, author })
    }

    fn git_dir(&self, key: &str) -> PathBuf {
        self.common.join("worktrees").join(key)
    }

    /// The worktree with this key, if there is a whole one.
    pub(super) async fn worktree(&self, key: &str) -> Result<Option<Git>, ToolError> {
        if self.git_dir(key).join(READY).exists() && self.layout.folder(key)?.is_dir() {
            return self.open(key).await.map(Some);
        }
        Ok(None)
    }

    async fn open(&self, key: &str) -> Result<Git, ToolError> {
        self.clear_locks(key)?;
        Git::open(&self.layout.folder(key)?, self.git_dir(key), self.author).await
    }

    /// A git that was killed leaves these behind. None of ours is running now.
    fn clear_locks(&self, key: &str) -> io::Result<()> {
        let (own, of_branch) = (self.git_dir(key), self.common.join(format!("refs/heads/{}.lock", branch(key))));
        [own.join("index.lock"), own.join("HEAD.lock"), of_branch]
            .iter()
            .try_for_each(|lock| gone(fs::remove_file(lock)))
    }

    /// Makes a worktree at the commit `base`, or finishes one that was begun. What it `hides` is not checked out.
    pub(super) async fn add(&self, key: &str, base: &str, hides: impl Fn(&Path) -> bool) -> Result<(), ToolError> {
        let (dir, branch) = (self.layout.folder(key)?, branch(key));
        self.clear_locks(key)?;
        if self.main.find(&branch).await?.is_none() {
            self.main.line(&["update-ref", &format!("refs/heads/{branch}"), base, ""]).await?;
        }
        // With no files in it, it holds no work, and git may have been stopped at any point of making it.
        if fs::read_dir(&dir).into_iter().flatten().flatten().all(|entry| entry.file_name() == ".git") {
            gone(fs::remove_dir_all(&dir))?;
            gone(fs::remove_dir_all(self.git_dir(key)))?;
            let add = ["worktree", "add", "--quiet", "--no-checkout"].map(OsStr::new);
            self.main.line(&[&add[..], &[dir.as_os_str(), branch.as_ref()]].concat()).await?;
        }
        let git = self.open(key).await?;
        git.line(&["read-tree", "HEAD"]).await?;
        git.update_index(&["--skip-worktree"], &git.paths(&["ls-files", "-z"]).await?.only(hides)).await?;
        git.line(&["checkout-index", "--all", "--force", "--index"]).await?;
        Ok(File::create(self.git_dir(key).join(READY)).map(drop)?)
    }
}

/// Commits all in a worktree that git does not ignore, but for the repositories inside it, which it returns.
pub(super) async fn commit(git: &Git, member: &str) -> Result<Paths, ToolError> {
    // `git add` would run git in those repositories.
    git.update_index(&["--force-remove"], &git.touched("D").await?).await?;
    let new = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"]).await?;
    let is_repository = |path: &Path| path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let mut changed = git.touched("d").await?;
    changed.0.extend(new.only(|path| !is_repository(path)).0);
    git.update_index(&["--add", "--remove", "--replace"], &changed).await?;

    let tree = git.line(&["write-tree"]).await?;
    if git.find("HEAD^{tree}").await?.as_ref() != Some(&tree) {
        let commit = git.line(&["commit-tree", &tree, "-p", "HEAD", "-m", &format!("Work of {member}")]).await?;
        git.line(&["update-ref", "HEAD", &commit]).await?;
    }
    Ok(new.only(is_repository))
}

/// What was not there need not be removed.
fn gone(removal: io::Result<()>) -> io::Result<()> {
    use io::ErrorKind::{NotADirectory, NotFound};
    removal.or_else(|error| if matches!(error.kind(), NotFound | NotADirectory) { Ok(()) } else { Err(error) })
}
