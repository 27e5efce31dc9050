//! One test's world: a folder with a team file, a model server, and the command.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::PathBuf,
    process::{Child, ChildStderr, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::model::Model;

/// How long a test waits for what should happen before it fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const RUN: [&str; 5] = ["run", "team.toml", "Go.", "--team", "t"];

/// Every tool adds its idempotency key to `ledger`, and then waits at the gate if there is one.
const TEAM: &str = r#"
lead = "lead"

[models.default]
name = "m"
base_url = "$URL"
api_key_env = "TEST_KEY"
price = { input = 2.0, output = 10.0 }

[agents.lead]
instructions = "ROLE:lead"
tools = ["charge", "fetch", "deploy", "read_file"]
approve = ["deploy"]

[agents.quick]
instructions = "ROLE:quick"
tools = ["charge"]

[agents.slow]
instructions = "ROLE:slow"
tools = ["charge"]

[tools.charge]
description = "Has an effect."
command = $TOOL

[tools.deploy]
description = "Needs approval."
command = $TOOL

[tools.fetch]
description = "Has none."
command = $TOOL
repeatable = true
"#;
const TOOL: &str =
    r#"["sh", "-c", "cd '$DIR'; echo $TROUPE_IDEMPOTENCY_KEY >> ledger; [ -p gate ] && tail -c 99 gate; echo ."]"#;

pub(crate) struct Stage {
    pub(crate) model: Model,
    /// What `TROUPE_STORE` holds.
    pub(crate) store: Option<String>,
    dir: TempDir,
}

impl Stage {
    pub(crate) fn new() -> Self {
        let stage = Self { model: Model::start(), store: None, dir: TempDir::new().unwrap() };
        let team = TEAM.replace("$TOOL", TOOL).replace("$DIR", stage.dir.path().to_str().unwrap());
        stage.write("team.toml", &team.replace("$URL", &stage.model.url));
        stage
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn edit_team(&self, old: &str, new: &str) {
        let team = self.read("team.toml");
        assert!(team.contains(old));
        self.write("team.toml", &team.replacen(old, new, 1));
    }

    /// The idempotency key of each run of a tool.
    pub(crate) fn ledger(&self) -> Vec<String> {
        self.read("ledger").lines().map(Into::into).collect()
    }

    pub(crate) fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_troupe"));
        command.args(words).current_dir(&self.dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("OPENAI_BASE_URL", &self.model.url).env("TROUPE_MODEL", "m").env("TEST_KEY", "sk-test-4f1c9a");
        command.envs(self.store.iter().map(|store| ("TROUPE_STORE", store)));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn spawn(&self, words: &[&str]) -> Process {
        Process::of(&mut self.command(words))
    }

    pub(crate) fn troupe(&self, words: &[&str]) -> Done {
        self.spawn(words).wait()
    }

    /// Runs the team `t`, with these flags.
    pub(crate) fn run(&self, flags: &[&str]) -> Done {
        self.troupe(&[&RUN, flags].concat())
    }

    /// Begins a run, and returns once its first tool is running. That tool ends when the file is dropped.
    pub(crate) fn run_until_tool(&self) -> (Process, File) {
        self.until_tool(|| self.spawn(&RUN))
    }

    /// The same, for a run that `begin` begins.
    pub(crate) fn until_tool<T>(&self, begin: impl FnOnce() -> T) -> (T, File) {
        let gate = self.path("gate");
        assert!(Command::new("mkfifo").arg(&gate).status().unwrap().success());
        let begun = begin();
        let held = in_time(move || File::options().write(true).open(gate).unwrap());
        fs::remove_file(self.path("gate")).unwrap();
        (begun, held)
    }
}

pub(crate) fn in_time<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (send, done) = mpsc::channel();
    thread::spawn(move || send.send(work()));
    done.recv_timeout(PATIENCE).expect("it never happened")
}

pub(crate) struct Process {
    child: Child,
    stderr: Option<BufReader<ChildStderr>>,
}

impl Process {
    pub(crate) fn of(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { stderr: child.stderr.take().map(BufReader::new), child }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Reads the first JSON value on stdout.
    pub(crate) fn await_json(&mut self) -> Value {
        let mut stdout = self.child.stdout.take().unwrap();
        let (json, stdout) =
            in_time(|| (serde_json::Deserializer::from_reader(&mut stdout).into_iter().next(), stdout));
        self.child.stdout = Some(stdout);
        json.expect("stdout ended").unwrap()
    }

    /// Reads stderr up to a line that holds `text`, and returns that line.
    pub(crate) fn await_note(&mut self, text: &str) -> String {
        let (mut stderr, wanted) = (self.stderr.take().unwrap(), text.to_owned());
        let (found, stderr) =
            in_time(move || (stderr.by_ref().lines().map(Result::unwrap).find(|it| it.contains(&wanted)), stderr));
        self.stderr = Some(stderr);
        found.unwrap_or_else(|| panic!("stderr ended without {text:?}"))
    }

    pub(crate) fn wait(mut self) -> Done {
        fn drain(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<String> {
            thread::spawn(|| pipe.map(|pipe| std::io::read_to_string(pipe).unwrap()).unwrap_or_default())
        }
        let (out, err) = (drain(self.child.stdout.take()), drain(self.stderr.take()));
        let (out, err) = in_time(|| (out.join().unwrap(), err.join().unwrap()));
        Done { code: self.child.wait().unwrap().code(), out, err }
    }
}

/// Dropping a process sends it SIGKILL.
impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[derive(Debug)]
pub(crate) struct Done {
    code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Done {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Checks that stderr holds each of these.
    #[track_caller]
    pub(crate) fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.err.contains(text), "no {text:?} in {self:#?}");
        }
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}
