//! Running git in a folder that a model has written to.
//!
//! Git is never left to find the repository from such a folder, whose `.git` may have been replaced. It runs no hook,
//! filter or merge driver, since even the user's own may start a script that a model has changed. It is never asked for
//! the status of a repository inside the folder, which would run it again under that repository's settings.

use std::{
    ffi::OsStr,
    fs::File,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use tokio::process::Command;
use troupe_actors::ToolError;

use crate::tools::process;

const SETTINGS: [(&str, &str); 8] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.fsync", "committed,reference"),
    ("commit.gpgSign", "false"),
    ("submodule.recurse", "false"),
    ("protocol.allow", "never"),
    ("maintenance.auto", "false"),
    ("gc.auto", "0"),
];

/// One checkout.
pub(super) struct Git {
    pub(super) dir: PathBuf,
    git_dir: PathBuf,
    author: String,
    settings: Vec<(String, &'static str)>,
}

/// Paths from the top of a checkout, each ended by a NUL, as git gives and takes them.
#[derive(Default)]
pub(super) struct Paths(pub(super) Vec<u8>);

impl Paths {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.split_str("\0").filter(|path| !path.is_empty()).filter_map(|path| path.to_path().ok())
    }

    pub(super) fn only(&self, keep: impl Fn(&Path) -> bool) -> Self {
        let kept = self.iter().filter(|path| keep(path));
        Self(kept.flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"]).flatten().copied().collect())
    }
}

impl Git {
    /// The checkout in `dir` whose own files are in `git_dir`. Its commits are by `author`.
    pub(super) async fn open(dir: &Path, git_dir: PathBuf, author: &str) -> Result<Self, ToolError> {
        let settings = SETTINGS.map(|(key, value)| (key.to_owned(), value)).into();
        let mut git = Self { dir: dir.into(), git_dir, author: author.into(), settings };
        let (_, keys) =
            git.ask(&["config", "-z", "--name-only", "--get-regexp", r"^(filter|merge|hook)\..*\."]).await?;
        for key in keys.to_str_lossy().split('\0') {
            let harmless = match key.rsplit('.').next() {
                Some("clean" | "smudge" | "process") => "",
                Some("required") => "false",
                Some("driver") => "git merge-file %A %O %B",
                Some("command") => "true",
                _ => continue,
            };
            git.settings.push((key.into(), harmless));
        }
        Ok(git)
    }

    fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = process::command("git");
        command.arg("--git-dir").arg(&self.git_dir).arg("--work-tree").arg(&self.dir).args(arguments);
        command.current_dir(&self.dir).env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (place, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{place}"), key).env(format!("GIT_CONFIG_VALUE_{place}"), value);
        }
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), &self.author).env(format!("GIT_{role}_EMAIL"), "troupe@localhost");
        }
        command
    }

    /// The output, and whether git ended with 0. It may end with 1 only if it `may_say_no`.
    async fn run(&self, command: Command, input: &[u8], may_say_no: bool) -> Result<(bool, Vec<u8>), ToolError> {
        let output = process::run(command, input).await.map_err(|error| format!("can't run git: {error}"))?;
        match output.status.map(|status| status.code()) {
            Some(Some(0)) => Ok((true, output.stdout)),
            Some(Some(1)) if may_say_no => Ok((false, output.stdout)),
            Some(_) => Err(format!("git failed: {}", output.stderr.trim_ascii().to_str_lossy()).into()),
            None => Err("git listed too many files. Add generated ones to .gitignore".into()),
        }
    }

    /// Runs a command whose exit status is its answer.
    pub(super) async fn ask(&self, arguments: &[&str]) -> Result<(bool, Vec<u8>), ToolError> {
        self.run(self.command(arguments), b"", true).await
    }

    /// Runs a command that gives one line, or nothing.
    pub(super) async fn line(&self, arguments: &[impl AsRef<OsStr>]) -> Result<String, ToolError> {
        Ok(String::from_utf8(self.run(self.command(arguments), b"", false).await?.1)?.trim_end_matches('\n').into())
    }

    /// Runs a command that lists paths.
    pub(super) async fn paths(&self, arguments: &[&str]) -> Result<Paths, ToolError> {
        Ok(Paths(self.run(self.command(arguments), b"", false).await?.1))
    }

    /// Changes the index entries of `paths`.
    pub(super) async fn update_index(&self, how: &[&str], paths: &Paths) -> Result<(), ToolError> {
        if !paths.0.is_empty() {
            self.run(self.command(&[&["update-index"], how, &["-z", "--stdin"]].concat()), &paths.0, false).await?;
        }
        Ok(())
    }

    /// The commit that `name` means, if there is one.
    pub(super) async fn find(&self, name: &str) -> Result<Option<String>, ToolError> {
        let (found, id) = self.ask(&["rev-parse", "--quiet", "--verify", name]).await?;
        Ok(found.then(|| id.trim_ascii().to_str_lossy().into_owned()))
    }

    /// The paths that differ between two commits or trees.
    pub(super) async fn changes(&self, from: &str, to: &str) -> Result<Paths, ToolError> {
        self.paths(&["diff-tree", "-r", "-z", "--name-only", from, to, "--"]).await
    }

    /// The tracked files that differ from the index, by git's letters for kinds of change.
    pub(super) async fn touched(&self, kinds: &str) -> Result<Paths, ToolError> {
        let kinds = format!("--diff-filter={kinds}");
        self.paths(&["diff-files", "-z", "--name-only", "--ignore-submodules=all", &kinds]).await
    }

    /// Moves the checkout on to `commit`, unless that would overwrite a file that is changed, untracked or ignored.
    ///
    /// Unlike any other process, this one outlives a cancel and the runtime, since half of it would leave the user's
    /// checkout broken. It holds `lock` until it ends.
    pub(super) async fn advance(&self, commit: &str, lock: &File) -> Result<(), ToolError> {
        let plain = ["--quiet", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--no-squash"];
        let mut command = self.command(&[&["merge", "--ff-only"], &plain[..], &[commit]].concat());
        let output = command.stdin(lock.try_clone()?).process_group(0).output().await?;
        let said = output.stderr.trim_ascii().to_str_lossy();
        let said = troupe_rules::size::prefix(&said, process::TAIL_BYTES);
        if output.status.success() { Ok(()) } else { Err(format!("nothing was merged. Git says: {said}").into()) }
    }
}
