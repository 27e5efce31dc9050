//! `shell`.

mod capture;
#[cfg_attr(not(target_os = "linux"), path = "no_jail.rs")]
mod jail;
#[cfg(target_os = "linux")]
mod mounts;
mod reach;

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    runtime::Handle,
};
use troupe_actors::{Context, Tool, ToolError};

use self::reach::Reach;
use super::{
    Workspace,
    process::{self, Pipes, Process},
    root::Stop,
};

/// Bytes in a command. Linux takes no argument above 128 KiB.
const COMMAND_BYTES: usize = 100_000;
/// How much later than the shell's own timeout, which keeps the output, the runtime's comes.
const LEEWAY: Duration = Duration::from_secs(10);
/// Waits for a line before it runs the command. Until the thread that started it has ended, that thread is in the same
/// jail, and the command could read the runtime's memory through it.
const LAUNCH: &str = r#"read -r go && exec /bin/sh -c "$1" </dev/null 2>&1"#;
const NO_CHMOD: &str =
    " chmod and chown are refused, even inside other programs, unless the user sets the shell's `chmod_anywhere`.";

/// What [`Workspace::shell`] may do beyond its defaults.
///
/// By default a command may write in the workspace and a scratch folder, may read the system's programs and the user's
/// toolchains, and has no network. A relative path starts at the current directory.
///
/// ```
/// # fn main() -> Result<(), troupe::tools::ToolSetupError> {
/// use troupe::tools::{Shell, Workspace};
/// let shell = Workspace::open(".")?.shell(Shell::default().read("/srv/fixtures").env("CI", "1"));
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Shell {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    network: bool,
    chmod_anywhere: bool,
    env: Vec<(String, OsString)>,
    timeout: Duration,
}

impl Default for Shell {
    fn default() -> Self {
        Self {
            read: Vec::new(),
            write: Vec::new(),
            network: false,
            chmod_anywhere: false,
            env: Vec::new(),
            timeout: Duration::from_secs(600),
        }
    }
}

impl Shell {
    /// Lets commands read and run a file, or all in a folder but the store.
    pub fn read(mut self, path: impl AsRef<Path>) -> Self {
        self.read.extend(std::path::absolute(path));
        self
    }

    /// Lets commands change a file, or all in a folder.
    pub fn write(mut self, path: impl AsRef<Path>) -> Self {
        self.write.extend(std::path::absolute(path));
        self
    }

    /// Lets commands use TCP and UDP, to any address. Unix sockets stay closed.
    pub fn network(self) -> Self {
        Self { network: true, ..self }
    }

    /// Lets commands use `chmod` and `chown` where Troupe lacks the right to make read-only mounts.
    ///
    /// They can then change the permissions of any file that the user owns, such as the store or a key.
    pub fn chmod_anywhere(self) -> Self {
        Self { chmod_anywhere: true, ..self }
    }

    /// Sets a variable, which the model can then read.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets how long one command may take. The default is 10 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Why commands can't be confined on this machine, if they can't. Each call then needs approval.
    pub fn unsupported() -> Option<String> {
        let probe = std::thread::Builder::new().spawn(|| jail::enter(&Reach::default(), true));
        probe.and_then(|probe| joined(probe.join())).err().map(|error| error.to_string())
    }
}

/// The values of variables may be secrets, so they are left out.
impl std::fmt::Debug for Shell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shell").field("read", &self.read).field("write", &self.write).finish_non_exhaustive()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: String,
}

/// The tool as it is until a runtime fits it to its store.
pub(super) fn tool(workspace: Workspace, shell: Shell) -> Tool {
    let unfitted = Runner { workspace: Arc::new(workspace), shell, strict: true, approved: false };
    unfitted.clone().into_tool(None).fitted_by(move |store| unfitted.clone().fit(store))
}

#[derive(Clone)]
struct Runner {
    workspace: Arc<Workspace>,
    shell: Shell,
    /// Whether a command runs only in a whole jail. Otherwise it gets as much of one as the machine has.
    strict: bool,
    /// Whether an operator has seen each call.
    approved: bool,
}

impl Runner {
    fn fit(self, store: Option<&Path>) -> Tool {
        let unsupported = Shell::unsupported();
        let strict = unsupported.is_none();
        let gap = unsupported
            .or_else(|| reach::exposed(&self.workspace, &self.shell, store).map(Into::into))
            .or_else(|| reach::private_exposed(&self.workspace, &self.shell).map(Into::into));
        Self { strict, approved: gap.is_some(), ..self }.into_tool(gap)
    }

    fn into_tool(self, gap: Option<String>) -> Tool {
        let offline = if self.shell.network { "" } else { " There is no network." };
        let chmod = if !self.shell.chmod_anywhere && jail::refuses_chmod() { NO_CHMOD } else { "" };
        let why = gap.as_ref().map(|gap| format!(" Each call needs approval, since {gap}.")).unwrap_or_default();
        let description = format!(
            "Run a command with sh in the workspace. It can write only there and in $TMPDIR, which lasts for one call.\
             {offline}{chmod}{why}"
        );
        let (timeout, this) = (self.shell.timeout.saturating_add(LEEWAY), Arc::new(self));
        let tool = Tool::new("shell", &description, move |context, Arguments { command }| {
            let this = this.clone();
            async move { this.call(context, command).await }
        });
        if gap.is_some() { tool.needs_approval() } else { tool }.timeout(timeout)
    }

    async fn call(self: Arc<Self>, context: Context, command: String) -> Result<String, ToolError> {
        if command.len() > COMMAND_BYTES || command.contains('\0') {
            return Err(format!("a command has at most {COMMAND_BYTES} bytes and no NUL. Put it in a script").into());
        }
        let timeout = self.shell.timeout;
        let started = tokio::task::spawn_blocking(move || self.start(&context, &command));
        let (_scratch, (mut process, Pipes { mut stdin, stdout, .. })) = started.await??;
        stdin.write_all(b"\n").await.map_err(|error| format!("the shell did not start: {error}"))?;
        capture::finish(&mut process, stdout, timeout).await
    }

    fn start(&self, context: &Context, line: &str) -> Result<(TempDir, (Process, Pipes)), ToolError> {
        let (root, store) = (self.workspace.clone().root(context, Stop::default())?, context.store_dir());
        if let Some(gap) = reach::exposed(&self.workspace, &self.shell, store).filter(|_| !self.approved) {
            return Err(format!("the command was not run, since {gap}").into());
        }
        let scratch = TempDir::with_prefix("troupe-shell-").map_err(|error| format!("no scratch folder: {error}"))?;
        let reach = Reach::new(&self.workspace, &self.shell, [&root.path, scratch.path()], store);

        let mut command = process::command("/bin/sh");
        command.args(["-c", LAUNCH, "sh", line]).current_dir(&root.path);
        command.env("HOME", scratch.path()).env("TMPDIR", scratch.path()).envs(reach::toolchain_variables());
        command.envs(self.shell.env.iter().map(|(name, value)| (name, value)));
        let started = Process::spawn_by(command, |command| spawn_in_jail(command, &reach, self.strict));
        Ok((scratch, started.map_err(|error| format!("the command was not run: {error}"))?))
    }
}

/// A thread can't leave a jail, so each command is started by a new one.
fn spawn_in_jail(command: &mut Command, reach: &Reach, strict: bool) -> io::Result<Child> {
    let runtime = Handle::current();
    std::thread::scope(|scope| {
        let jailed = std::thread::Builder::new().spawn_scoped(scope, || {
            let _inside = runtime.enter();
            jail::enter(reach, strict).and_then(|()| command.spawn())
        });
        joined(jailed?.join())
    })
}

fn joined<T>(result: std::thread::Result<T>) -> T {
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
