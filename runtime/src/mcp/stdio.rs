//! A server that is a child process.

use std::{ffi::OsString, path::Path, time::Duration};

use bstr::ByteSlice;
use rmcp::{RoleClient, transport::async_rw::AsyncRwTransport};
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};

use super::{
    McpBuilder,
    secrets::{Secrets, Setting},
};
use crate::{
    size::RESULT_BYTES,
    tools::process::{self, Pipes, Process, TAIL_BYTES},
};

type Transport = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;

pub(super) fn check(command: &[OsString], env: &[(String, Setting)]) -> Result<(), (&'static str, String)> {
    if command.first().is_none_or(|program| program.is_empty()) {
        return Err(("command", "`command` is empty; give a program and its arguments".into()));
    }
    match env.iter().find(|(name, _)| name.is_empty() || name.contains(['=', '\0'])) {
        Some(_) => Err(("env", "a variable needs a name that is not empty and has no `=`".into())),
        None => Ok(()),
    }
}

/// A server's process group, and the last that it said on stderr.
pub(super) struct Child {
    process: Process,
    stderr: ChildStderr,
    tail: Vec<u8>,
}

impl Child {
    /// Starts `words`, which has passed [`check`].
    pub(super) fn spawn(
        words: &[OsString],
        settings: &McpBuilder,
        secrets: &mut Secrets,
    ) -> Result<(Self, Transport), String> {
        let dir = settings.dir.as_deref().unwrap_or(Path::new("."));
        let is_path = words[0].as_encoded_bytes().contains(&b'/');
        let program = if is_path { dir.join(&words[0]) } else { words[0].clone().into() };
        let mut command = process::command(&program);
        command.args(&words[1..]).current_dir(dir);
        for (name, value) in &settings.env {
            command.env(name, secrets.read(value)?);
        }
        let (process, Pipes { stdin, stdout, stderr }) =
            Process::spawn(command).map_err(|error| format!("can't run {program:?} in {dir:?}: {error}"))?;
        let transport = Transport::new(stdout, stdin).with_max_line_length(RESULT_BYTES);
        Ok((Self { process, stderr, tail: Vec::new() }, transport))
    }

    /// Reads stderr until the program has ended and its group is killed. It is safe to drop and call again.
    pub(super) async fn exit(&mut self) -> Option<std::process::ExitStatus> {
        let listen = async {
            process::keep_tail(&mut self.stderr, &mut self.tail).await;
            std::future::pending().await
        };
        tokio::select! {
            status = self.process.wait() => status.ok(),
            never = listen => never,
        }
    }

    /// Gives a program whose input is closed `grace` to end, kills and reaps its group, and adds what it left to `why`.
    pub(super) async fn stop(mut self, mut why: String, grace: Duration) -> String {
        if let Ok(Some(status)) = timeout(grace, self.exit()).await {
            why += &format!(" ({status})");
        }
        self.process.kill();
        self.exit().await;
        _ = process::read_waiting(&self.stderr, &mut self.tail);
        let said = self.tail[self.tail.len().saturating_sub(TAIL_BYTES)..].to_str_lossy();
        format!("{why}\n{said}").trim_end().into()
    }
}
