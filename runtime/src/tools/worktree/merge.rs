//! `merge`.
//!
//! The merge is worked out and checked among git's objects. Only then does the checkout move on to it, in one step.

use std::{collections::HashSet, path::Path, sync::Arc, time::Duration};

use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Deserialize;
use troupe_actors::{Context, Tool, ToolError};
use troupe_rules::size;

use super::{
    Worktrees,
    git::{Git, Paths},
    left_out, listed,
    repository::{Repository, branch, commit},
};
use crate::tools::{
    Workspace,
    root::{Stop, real},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    member: String,
}

/// `merge(member)`, for the parent of members that have worktrees of `workspace`.
pub(crate) fn merge_tool(workspace: &Workspace) -> Tool {
    let this = Arc::new(Worktrees::new(workspace));
    let description = "Merge the changes of a member that you started into your workspace. A conflict changes nothing.";
    let tool = Tool::new("merge", description, move |context, Arguments { member }| {
        let this = this.clone();
        async move { this.merge(&context, size::prefix(&member, 200)).await }
    });
    tool.repeatable().sees_children().timeout(Duration::from_secs(300))
}

impl Worktrees {
    async fn merge(&self, context: &Context, member: &str) -> Result<String, ToolError> {
        let child = context.child(member).ok_or_else(|| format!("{member:?} is not a member that you started"))?;
        if child.is_busy {
            return Err(format!("{member} is still at work. Wait for it, or cancel it").into());
        }
        let (repository, branch) = (Repository::lock(&self.layout, context.member()).await?, branch(&child.set_up_key));
        let left = match repository.worktree(&child.set_up_key).await? {
            Some(theirs) => left_out(&commit(&theirs, member).await?),
            None => String::new(),
        };
        let tip = repository.main.find(&branch).await?.ok_or_else(|| format!("{member} has no branch to merge"))?;
        let own = repository.worktree(&context.set_up_key()).await?;
        if let Some(own) = &own {
            commit(own, context.member()).await?;
        } else if repository.main.find(&self::branch(&context.set_up_key())).await?.is_some() {
            return Err("nothing was merged: your own worktree is gone".into());
        }
        let target = own.as_ref().unwrap_or(&repository.main);
        let head = target.line(&["rev-parse", "--verify", "HEAD"]).await?;
        if target.ask(&["merge-base", "--is-ancestor", &tip, &head]).await?.0 {
            return Ok(format!("Your workspace already has all the changes of {member}.{left}"));
        }

        let (clean, output) =
            target.ask(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &head, &tip]).await?;
        let (tree, conflicts) = output.split_once_str("\0").ok_or("git could not work out the merge")?;
        if !clean {
            let conflicts = listed(&Paths(conflicts.into()));
            let fix = "A member that you start now has the merged files, and can make the change again";
            return Err(
                format!("conflict in {conflicts}. Nothing was merged, and the work is on {branch}. {fix}").into()
            );
        }
        let tree = tree.to_str()?;
        let changed = target.changes(&head, tree).await?;
        self.check(target, context, &changed).await.map_err(|why| format!("nothing was merged: {why}"))?;
        let merged =
            target.line(&["commit-tree", tree, "-p", &head, "-p", &tip, "-m", &format!("Merge {branch}")]).await?;
        target.advance(&merged, &repository.lock).await?;
        Ok(format!("Merged {member}. Changed files: {}.{left}", listed(&changed)))
    }

    /// A merge may change only what `write_file` may.
    async fn check(&self, target: &Git, context: &Context, changed: &Paths) -> Result<(), ToolError> {
        // Git would bring back a file that the user has deleted.
        let deleted = target.touched("D").await?;
        let deleted: HashSet<&Path> = deleted.iter().collect();
        let root = self.layout.root_in(&target.dir, &self.workspace, context, Stop::default())?;
        let kept: Vec<_> = root.workspace.protected.iter().filter_map(|path| real(path).ok()).collect();
        for path in changed.iter() {
            if deleted.contains(path) {
                return Err(format!("{path:?} has been deleted here, and that is not committed").into());
            }
            let within = path.strip_prefix(self.layout.prefix()?);
            let within = within.map_err(|_| format!("{path:?} is outside the workspace"))?;
            let place = root.path.join(root.resolve_to_write(&within.to_string_lossy())?);
            // A link in place of a folder would change what the paths below it mean.
            if kept.iter().any(|kept| kept.starts_with(&place)) {
                return Err(format!("{path:?} leads to a protected file").into());
            }
        }
        Ok(())
    }
}
