//! Child processes that are never left behind.
//!
//! A program leads a process group of its own, which is killed when the program ends or its [`Process`] is dropped.
//!
//! A runtime that is killed drops nothing, so each group also has a watchdog: a small `sh` that waits on a pipe from the
//! runtime, and kills the group when the pipe closes. Linux's parent-death signal would not do. It reaches only the
//! program and not its children, and it fires when the thread that started the program ends.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, PipeWriter, Read, Write},
    os::fd::AsFd,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    runtime::Handle,
};
use troupe_rules::size::RESULT_BYTES;

/// The variables that a program inherits. None holds a secret.
pub(crate) const INHERITED: [&str; 9] =
    ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];
/// Reads the group's id, and then waits for the end of its input.
const WATCH: &str = r#"read group || exit; read never; kill -s KILL -- "-$group""#;
/// How much of the end of stderr is kept.
pub(crate) const TAIL_BYTES: usize = 4000;
/// Bytes taken from a pipe at once.
const CHUNK_BYTES: usize = 64 << 10;

/// Places among a [`Process`]'s children.
const PROGRAM: usize = 0;
const WATCHDOG: usize = 1;

/// A command for `program` with a minimal environment.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

/// A running program and all that it starts.
pub(crate) struct Process {
    /// The program and its watchdog, until they are handed over to be reaped.
    children: Vec<Child>,
    /// `None` once it is killed, since its id may then be given to another group.
    group: Option<Pid>,
    /// The watchdog's input.
    lifeline: PipeWriter,
    runtime: Handle,
}

/// A program's standard streams.
pub(crate) struct Pipes {
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: ChildStdout,
    pub(crate) stderr: ChildStderr,
}

impl Process {
    /// Starts `command` in a new process group.
    pub(crate) fn spawn(command: Command) -> io::Result<(Self, Pipes)> {
        Self::spawn_by(command, Command::spawn)
    }

    /// Has `start` start the program, which it may confine. The watchdog stays outside.
    pub(super) fn spawn_by(
        mut command: Command,
        start: impl FnOnce(&mut Command) -> io::Result<Child>,
    ) -> io::Result<(Self, Pipes)> {
        let (input, lifeline) = io::pipe()?;
        // In a group of its own, it is out of reach of both a Ctrl-C and the program's `kill 0`.
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCH]).env_clear().current_dir("/").process_group(0);
        let watchdog = watchdog.stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let watchdog = watchdog.map_err(|error| io::Error::other(format!("/bin/sh is needed to watch it: {error}")))?;

        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut program = start(&mut command)?;
        let group = program.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let pipes = (program.stdin.take(), program.stdout.take(), program.stderr.take());
        let mut process = Self { children: vec![program, watchdog], group, lifeline, runtime: Handle::current() };
        let (Some(group), (Some(stdin), Some(stdout), Some(stderr))) = (group, pipes) else {
            return Err(io::Error::other("it started without an id or pipes"));
        };
        process.lifeline.write_all(format!("{}\n", group.as_raw_nonzero()).as_bytes())?;
        Ok((process, Pipes { stdin, stdout, stderr }))
    }

    /// Waits for the program to end, and then kills the rest of its group. It is safe to drop and call again.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.children[PROGRAM].wait().await?;
        self.kill();
        self.children[WATCHDOG].wait().await?;
        Ok(status)
    }

    /// Kills the whole group, with a signal that can't be ignored.
    pub(crate) fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            // These fail only for what has already ended.
            _ = kill_process_group(group, Signal::KILL);
            self.children.iter_mut().for_each(|child| _ = child.start_kill());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        for mut child in self.children.drain(..).filter(|child| child.id().is_some()) {
            self.runtime.spawn(async move { child.wait().await });
        }
    }
}

/// What a program left.
pub(super) struct Output {
    /// `None` if it was killed for writing more than [`RESULT_BYTES`] to stdout.
    pub(super) status: Option<ExitStatus>,
    pub(super) stdout: Vec<u8>,
    /// At least the last [`TAIL_BYTES`].
    pub(super) stderr: Vec<u8>,
}

/// Runs `command` to its end, with `input` on its stdin.
pub(super) async fn run(command: Command, input: &[u8]) -> io::Result<Output> {
    let (mut process, Pipes { mut stdin, stdout: mut out, stderr: mut err }) = Process::spawn(command)?;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    // A program may end without reading its input, or close its output long before it ends.
    let feed = async move {
        _ = stdin.write_all(input).await;
    };
    let keep_tail = keep_tail(&mut err, &mut stderr);
    let flood = async {
        while stdout.len() <= RESULT_BYTES {
            if !read_chunk(&mut out, &mut stdout).await {
                std::future::pending::<()>().await;
            }
        }
    };
    tokio::select! {
        _ = process.wait() => {}
        () = flood => process.kill(),
        () = async { tokio::join!(feed, keep_tail, std::future::pending::<()>()).2 } => {}
    }
    let status = process.wait().await?;
    read_waiting(&out, &mut stdout)?;
    read_waiting(&err, &mut stderr)?;
    Ok(Output { status: (stdout.len() <= RESULT_BYTES).then_some(status), stdout, stderr })
}

/// Reads `pipe` to its end, and keeps the last [`TAIL_BYTES`].
pub(crate) async fn keep_tail(pipe: &mut ChildStderr, tail: &mut Vec<u8>) {
    while read_chunk(pipe, tail).await {
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
}

/// Says whether the pipe may have more.
pub(super) async fn read_chunk(pipe: &mut (impl AsyncRead + Unpin), into: &mut Vec<u8>) -> bool {
    into.reserve(CHUNK_BYTES);
    pipe.read_buf(into).await.is_ok_and(|bytes| bytes > 0)
}

/// Takes what is in a pipe now, which is all that an ended program wrote.
///
/// Waiting for the pipe's end could take for ever, since a daemon that has left the group may hold it open.
pub(crate) fn read_waiting(pipe: &impl AsFd, into: &mut Vec<u8>) -> io::Result<()> {
    let waiting = rustix::io::ioctl_fionread(pipe)?;
    File::from(pipe.as_fd().try_clone_to_owned()?).take(waiting).read_to_end(into).map(drop)
}
