//! Which files a command can reach, and whether that takes in something that it must not.
//!
//! Landlock allows a folder with all that is below it. A folder that is only read can be allowed entry by entry, to
//! leave something out. A folder that is written can't, since new entries would not be allowed.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;

use super::Shell;
use crate::tools::{Workspace, root::real};

/// What programs need of the system.
const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /usr /opt /nix/store /etc /etc/resolv.conf /proc \
    /sys/devices/system/cpu /sys/fs/cgroup /dev/random /dev/urandom";
/// Keys that root would find there.
const SYSTEM_SECRETS: [&str; 3] = ["/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private"];
const DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// Toolchains in the home folder. None of these holds credentials.
const IN_HOME: &str = ".local/bin .local/lib .local/share/uv/python .local/share/mise/installs .pyenv .rbenv \
    .nvm/versions .bun/bin .deno/bin .sdkman/candidates go/bin";
/// Toolchains that a variable finds once `HOME` is the scratch folder: the variable, its default, and the parts to read.
const BY_VARIABLE: [(&str, &str, &[&str]); 3] = [
    ("RUSTUP_HOME", ".rustup", &[""]),
    ("CARGO_HOME", ".cargo", &["bin", "registry", "git", ".package-cache", ".package-cache-mutate"]),
    ("GOMODCACHE", "go/pkg/mod", &[""]),
];

/// All that one command may use.
#[derive(Default)]
pub(super) struct Reach {
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    pub(super) network: bool,
    pub(super) chmod_anywhere: bool,
}

impl Reach {
    /// The reach of a command whose own folders are `own`.
    pub(super) fn new(workspace: &Workspace, shell: &Shell, own: [&Path; 2], store: Option<&Path>) -> Self {
        let write = own.into_iter().chain(DEVICES.map(Path::new)).map(Into::into).chain(shell.write.clone()).collect();
        let mut reach = Self { read: Vec::new(), write, network: shell.network, chmod_anywhere: shell.chmod_anywhere };

        let mut hidden = existing(store);
        for path in existing(toolchains().iter().chain(&shell.read)) {
            if !hidden.iter().any(|store| path.starts_with(store)) {
                reach.read_around(path, &hidden);
            }
        }
        // In a container, the project or the home folder is often under /usr or /opt.
        let project = workspace.worktrees.iter().flat_map(|worktrees| worktrees.folders());
        hidden.extend(existing(project.chain([workspace.dir()]).chain(SYSTEM_SECRETS.map(Path::new))));
        hidden.extend(existing(home()));
        for path in existing(SYSTEM.split(' ')) {
            reach.read_around(path, &hidden);
        }
        reach
    }

    /// Allows `path`, which has no links in it, but for the `hidden` paths below it.
    fn read_around(&mut self, path: PathBuf, hidden: &[PathBuf]) {
        if !hidden.iter().any(|hidden| hidden.starts_with(&path)) {
            self.read.push(path);
        } else if !hidden.contains(&path) {
            // A rule for a link would allow its target. What only its owner may read, like /etc/shadow, is a secret.
            let is_public = |about: fs::Metadata| !about.is_symlink() && about.permissions().mode() & 0o004 != 0;
            for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
                if entry.metadata().is_ok_and(is_public) {
                    self.read_around(entry.path(), hidden);
                }
            }
        }
    }
}

fn existing(paths: impl IntoIterator<Item: AsRef<Path>>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect()
}

/// A user with no home folder is often given `/`.
fn home() -> Option<PathBuf> {
    env::home_dir().filter(|home| home.parent().is_some())
}

fn located(variable: &str, default: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).or_else(|| Some(home()?.join(default))).filter(|dir| dir.is_dir())
}

/// The variables that lead to the user's toolchains.
pub(super) fn toolchain_variables() -> impl Iterator<Item = (&'static str, PathBuf)> {
    BY_VARIABLE.into_iter().filter_map(|(variable, default, _)| Some((variable, located(variable, default)?)))
}

fn toolchains() -> Vec<PathBuf> {
    let mut paths: Vec<_> = IN_HOME.split(' ').filter_map(|path| Some(home()?.join(path))).collect();
    for (variable, default, parts) in BY_VARIABLE {
        paths.extend(located(variable, default).iter().flat_map(|dir| parts.iter().map(|part| dir.join(part))));
    }
    // Cargo stops at settings that it can't read. They seldom hold a token, or a password in a URL, but they may.
    let settings = located("CARGO_HOME", ".cargo").map(|dir| [dir.join("config.toml"), dir.join("config")]);
    let is_harmless = |text: String| !text.contains("token") && !text.contains('@');
    paths.extend(settings.into_iter().flatten().filter(|file| fs::read_to_string(file).is_ok_and(is_harmless)));
    paths
}

/// The folders that commands write in. A worktree is not among them: it holds only copies, which `merge` checks.
fn written(workspace: &Workspace, shell: &Shell) -> Vec<PathBuf> {
    let shared = workspace.worktrees.is_none().then(|| workspace.dir().into());
    shell.write.iter().filter_map(|path| real(path).ok()).chain(shared).collect()
}

/// What commands could change and must not, as the end of a sentence.
pub(super) fn exposed(workspace: &Workspace, shell: &Shell, store: Option<&Path>) -> Option<&'static str> {
    let written = written(workspace, shell);
    // A link on the way could be replaced, wherever it leads now.
    let holds = |path: &Path| {
        let mut way = path.ancestors().filter(|part| *part == path || part.is_symlink());
        let place = |part: &Path| Some(real(part.parent()?).ok()?.join(part.file_name()?));
        way.any(|part| {
            let mut places = [place(part), real(path).ok()].into_iter().flatten();
            places.any(|place| written.iter().any(|dir| place.starts_with(dir)))
        })
    };
    let overlaps =
        |path: &Path| holds(path) || real(path).is_ok_and(|path| written.iter().any(|dir| dir.starts_with(&path)));
    if store.is_some_and(overlaps) {
        Some("it could change the team's store")
    } else if workspace.protected.iter().any(|path| overlaps(path)) {
        Some("it could change the team file or another protected file")
    } else {
        home().is_some_and(|home| holds(&home)).then_some("it could change the home folder")
    }
}

/// Like [`exposed`], for the workspace's private paths. It may walk the whole workspace.
pub(super) fn private_exposed(workspace: &Workspace, shell: &Shell) -> Option<&'static str> {
    let dir = workspace.dir();
    let is_private = |path: &Path| path.strip_prefix(dir).is_ok_and(|path| workspace.is_private(path));
    let shared = written(workspace, shell).into_iter().filter_map(|written| {
        if written.starts_with(dir) { Some(written) } else { dir.starts_with(&written).then(|| dir.into()) }
    });
    let mut entries = shared.flat_map(|dir| WalkBuilder::new(dir).standard_filters(false).build()).flatten();
    // The usual case needs no walk.
    let in_repository = workspace.worktrees.is_none() && dir.join(".git").exists() && is_private(&dir.join(".git"));
    (in_repository || entries.any(|entry| is_private(entry.path()))).then_some("it could reach .git or .env* files")
}
