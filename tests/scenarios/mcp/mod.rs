//! Tools from MCP servers: a stub in `sh`, a stub over HTTP, and real ones.

mod calls;
mod http;
mod processes;
mod real;
mod set_up;
mod team_file;

use std::fs;

use rustix::process::{Pid, test_kill_process};
use tempfile::TempDir;
use troupe::mcp::{McpBuilder, McpServer};

use crate::harness::*;

/// A variable that cargo sets for every test, and its value.
const SECRET: (&str, &str) = ("CARGO_PKG_NAME", env!("CARGO_PKG_NAME"));

/// The folder of `stub.sh`.
struct Stub(TempDir);

impl Stub {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("stub.sh"), include_str!("stub.sh")).unwrap();
        Self(folder)
    }

    /// The stub behind a launcher, as `npx` and `uvx` run servers.
    fn builder(&self) -> McpBuilder {
        McpServer::command("stub", ["sh", "-c", "echo $$ >> launchers; sh stub.sh; exit $?"]).dir(self.0.path())
    }

    fn server(&self) -> McpServer {
        self.builder().build().unwrap()
    }

    fn lines(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.0.path().join(file)).unwrap_or_default().lines().map(Into::into).collect()
    }

    fn starts(&self) -> usize {
        self.lines("pids").len()
    }

    /// How many of the messages that it got hold `text`.
    fn heard(&self, text: &str) -> usize {
        self.lines("heard").iter().filter(|line| line.contains(text)).count()
    }

    /// Whether every launcher has been reaped.
    fn is_reaped(&self) -> bool {
        !self.lines("launchers").iter().any(|pid| exists(pid))
    }

    /// Waits until it has run and has left nothing. Reaping a launcher's child is up to init.
    async fn until_gone(&self) {
        until(|| self.is_reaped()).await;
        self.until_dead().await;
    }

    async fn until_dead(&self) {
        let is_zombie = |pid: &str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| it.contains(") Z"));
        assert!(self.starts() > 0, "it never started");
        let pids = [self.lines("launchers"), self.lines("pids")].concat();
        until(|| pids.iter().all(|pid| !exists(pid) || is_zombie(pid))).await;
    }
}

fn exists(pid: &str) -> bool {
    test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok()
}

/// Waits for what another process does, which no gate can tell.
async fn until(condition: impl Fn() -> bool) {
    let mut ticks = tokio::time::interval(Duration::from_millis(5));
    while !condition() {
        ticks.tick().await;
    }
}

/// A lead with all the tools of `server`.
fn equipped(model: &Scripted, server: &McpServer) -> Agent {
    Agent::new("lead", model).equipment(server.tools(["*"]))
}

/// Why the first set-up of `lead` fails.
async fn set_up_fault(lead: impl Into<Lead>) -> String {
    let stage = Stage::begin(lead).await;
    stage.until_logged(1, "set_up_failed").await;
    stage.logged("set_up_failed").await[0].to_string()
}
