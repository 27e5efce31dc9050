use std::{fs::Permissions, os::unix::fs::PermissionsExt, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
};
use troupe_actors::Context;
use troupe_rules::size::RESULT_BYTES;

use super::Scene;
use crate::tools::CommandTool;

/// Only a failing test waits this long. The programs that tests start would run for longer.
const PATIENCE: Duration = Duration::from_secs(30);
/// Ignores signals, and starts a child that does too. Both hold the FIFO `alive` open until they die.
const STUBBORN: &str = "trap '' TERM INT HUP; exec 3>alive; sleep 100 & echo $$ >&3";

fn sh(script: &str) -> CommandTool {
    CommandTool::new("tool", "A tool.", ["sh", "-c", script])
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap()
}

async fn call(tool: CommandTool, arguments: &str) -> Result<String, String> {
    soon(tool.build().unwrap().call(Context::default(), arguments)).await.map_err(|error| error.to_string())
}

/// The reading end of `alive`. The writing end keeps it from ending before a program has opened it.
struct Alive(BufReader<pipe::Receiver>, pipe::Sender);

impl Alive {
    fn new(scene: &Scene) -> Self {
        let (path, options) = (scene.fifo("alive").path("alive"), pipe::OpenOptions::new());
        Self(BufReader::new(options.open_receiver(&path).unwrap()), options.open_sender(&path).unwrap())
    }

    async fn started(&mut self) -> Pid {
        let mut line = String::new();
        soon(self.0.read_line(&mut line)).await.unwrap();
        Pid::from_raw(line.trim().parse().unwrap()).unwrap()
    }

    async fn all_die(self) {
        let Self(mut reader, writer) = self;
        drop(writer);
        soon(reader.read_to_end(&mut Vec::new())).await.unwrap();
    }
}

#[tokio::test]
async fn arguments_arrive_as_one_line_and_stdout_is_the_result() {
    let result = call(sh("echo noise >&2; cat"), "{\n\"a\":\"$(b)\\n\"}").await;
    assert_eq!(result.unwrap(), "{ \"a\":\"$(b)\\n\"}\n");
    assert_eq!(call(CommandTool::new("tool", "", ["echo", "$HOME; *"]), "{}").await.unwrap(), "$HOME; *\n");
}

#[tokio::test]
async fn a_failure_gives_its_status_and_the_end_of_what_was_said() {
    let error = call(sh("echo out; yes | head -c 3000000 >&2; echo cause >&2; exit 3"), "{}").await.unwrap_err();
    assert!(error.contains("status: 3") && error.ends_with("y\ncause") && error.len() < 5000, "{error}");
    assert!(call(sh("echo on stdout; exit 1"), "{}").await.unwrap_err().ends_with("on stdout"));
    assert!(call(sh("kill -9 $$"), "{}").await.unwrap_err().contains("SIGKILL"));
}

#[tokio::test]
async fn the_environment_is_minimal() {
    let env = call(CommandTool::new("tool", "", ["env"]).env("REGION", "north"), "{}").await.unwrap();
    let key = format!("TROUPE_IDEMPOTENCY_KEY={}\n", Context::default().idempotency_key());
    assert!(env.contains("PATH=") && env.contains("REGION=north\n") && env.contains(&key), "{env}");
    let known = "PATH HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ TMPDIR REGION TROUPE_IDEMPOTENCY_KEY";
    for name in env.lines().filter_map(|line| line.split('=').next()) {
        assert!(known.split(' ').any(|known| known == name), "{name} was passed on");
    }
}

#[tokio::test]
async fn a_relative_program_starts_at_its_folder() {
    let scene = Scene::new();
    scene.link("where", "/bin/pwd");
    let tool = CommandTool::new("tool", "", ["./where"]).dir(scene.path(""));
    assert_eq!(tool.program(), Some(scene.path("where")));
    assert_eq!(call(tool, "{}").await.unwrap().trim_end(), scene.workspace.dir().to_str().unwrap());
    assert_eq!(sh("").program(), None);
}

#[tokio::test]
async fn a_command_that_cannot_start_says_why() {
    let scene = Scene::new();
    std::fs::set_permissions(scene.file("plain", "").path("plain"), Permissions::from_mode(0o644)).unwrap();
    for (program, dir, why) in [("./gone", "", "No such file"), ("./plain", "", "denied"), ("sh", "gone", "its folder")]
    {
        let error = call(CommandTool::new("tool", "", [program]).dir(scene.path(dir)), "{}").await.unwrap_err();
        assert!(error.contains(why), "{error}");
    }
    assert!(CommandTool::new("tool", "", [""; 0]).build().unwrap_err().to_string().contains("is empty"));
    assert!(sh("").env("A=B", "").build().unwrap_err().to_string().contains("A=B"));
}

#[tokio::test]
async fn output_is_whole_up_to_the_limit_and_a_flood_is_stopped() {
    let zeros = |bytes| sh(&format!("head -c {bytes} /dev/zero"));
    assert_eq!(call(zeros(RESULT_BYTES), "{}").await.unwrap().len(), RESULT_BYTES);
    for flood in [zeros(RESULT_BYTES + 1), sh("trap '' TERM PIPE; yes; sleep 100")] {
        assert!(call(flood, "{}").await.unwrap_err().contains("more than 16 MiB"));
    }
    let grown = call(sh(r"head -c 6000000 /dev/zero | LC_ALL=C tr '\0' '\377'"), "{}").await.unwrap();
    assert!(grown.len() <= RESULT_BYTES && grown.ends_with("left out.]\n"));
}

#[tokio::test]
async fn large_input_never_blocks_a_call() {
    let input = format!("\"{}\"", "x".repeat(2 << 20));
    assert_eq!(call(sh("echo unread"), &input).await.unwrap(), "unread\n");
    assert_eq!(call(sh("cat"), &input).await.unwrap().trim_end(), input);
}

#[tokio::test]
async fn a_program_that_closes_its_output_is_still_waited_for() {
    let input = "x".repeat(2 << 20);
    assert!(call(sh("exec >&- 2>&-; cat >/dev/null; exit 7"), &input).await.unwrap_err().contains("status: 7"));
}

#[tokio::test]
async fn the_end_of_a_call_kills_what_it_left_running() {
    let scene = Scene::new();
    let alive = Alive::new(&scene);
    assert_eq!(call(sh(&format!("{STUBBORN}; echo done")).dir(scene.path("")), "{}").await.unwrap(), "done\n");
    alive.all_die().await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_holds_the_pipes_does_not_hold_the_call() {
    let scene = Scene::new();
    let script = "setsid sh -c 'echo $$ >left; exec sleep 100' & cat left";
    let daemon = call(sh(script).dir(scene.fifo("left").path("")), "{}").await.unwrap();
    kill_process(Pid::from_raw(daemon.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[tokio::test]
async fn dropping_a_call_kills_its_group_and_reaps_the_program() {
    let scene = Scene::new();
    let mut alive = Alive::new(&scene);
    let program = tokio::select! {
        result = call(sh(&format!("{STUBBORN}; wait")).dir(scene.path("")), "{}") => panic!("{result:?}"),
        program = alive.started() => program,
    };
    alive.all_die().await;
    // A zombie still takes signals, so this ends only once the program is reaped.
    soon(async {
        while test_kill_process(program).is_ok() {
            tokio::task::yield_now().await;
        }
    })
    .await;
}

#[tokio::test]
async fn the_group_dies_with_a_killed_runtime() {
    const ROLE: &str = "TROUPE_TEST_RUNTIME_IN";
    if let Some(dir) = std::env::var_os(ROLE) {
        // This is the runtime that gets killed. A program gets its input only once it is watched.
        panic!("{:?}", call(sh(&format!("read input; {STUBBORN}; wait")).dir(dir), "{}").await);
    }
    let scene = Scene::new();
    let mut alive = Alive::new(&scene);
    let mut runtime = tokio::process::Command::new(std::env::current_exe().unwrap());
    runtime.arg("the_group_dies_with_a_killed_runtime").env(ROLE, scene.path("")).stdout(Stdio::null());
    let mut runtime = runtime.kill_on_drop(true).spawn().unwrap();
    alive.started().await;
    runtime.kill().await.unwrap();
    alive.all_die().await;
}
