//! What a command can and can't do, and when it needs approval.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::unix::net::UnixListener,
    time::Duration,
};

use serde_json::json;
use troupe_actors::{Context, Surroundings, Tool};

use super::Scene;
use crate::tools::{Shell, Worktrees, page::PAGE_BYTES};

/// Whether commands can be confined here, and these programs exist.
fn can_run(programs: &[&str]) -> bool {
    let is_missing = |program: &&&str| std::process::Command::new(program).arg("--version").output().is_err();
    let lack =
        Shell::unsupported().or_else(|| programs.iter().find(is_missing).map(|name| format!("there is no {name}")));
    lack.inspect(|lack| eprintln!("skipped: {lack}")).is_none()
}

impl Scene {
    /// Runs a command with the store at `store`, in a tool that no runtime has fitted to it.
    async fn shell_beside(&self, store: &str, shell: Shell, command: &str) -> Result<String, String> {
        let context = Context::detached(Surroundings { store_dir: Some(self.path(store)), ..Default::default() });
        let call = self.workspace.shell(shell).call(context, json!({ "command": command }).to_string());
        call.await.map_err(|error| error.to_string())
    }

    async fn sh(&self, shell: Shell, command: &str) -> String {
        self.shell_beside("../store", shell, command).await.unwrap()
    }

    async fn succeeds(&self, shell: Shell, command: &str) -> bool {
        self.sh(shell, command).await.ends_with("[exit status: 0]\n")
    }

    fn asks(&self, tool: Tool, store: &str) -> bool {
        tool.fitted(Some(&self.path(store))).definition().needs_approval
    }
}

#[tokio::test]
async fn a_command_gives_its_output_in_order_and_its_status() {
    if !can_run(&[]) {
        return;
    }
    let scene = Scene::new();
    let said = scene.sh(Shell::default(), "echo one; echo two >&2; cat; echo three > made; exit 3").await;
    assert_eq!((&*said, &*scene.text("made")), ("one\ntwo\n\n[exit status: 3]\n", "three\n"));

    let said = scene.sh(Shell::default().env("GIVEN", "yes"), r#"touch "$HOME/a" && echo "$TMPDIR" && env"#).await;
    assert!(said.contains("GIVEN=yes") && !said.contains("CARGO_PKG_NAME"), "{said}");
    assert!(!fs::exists(said.lines().next().unwrap()).unwrap(), "the scratch folder is removed");
    for bad in ["a\0b".into(), "#".repeat(200_000)] {
        assert!(scene.shell_beside("../store", Shell::default(), &bad).await.unwrap_err().contains("in a script"));
    }
}

#[tokio::test]
async fn files_outside_are_out_of_reach_until_they_are_allowed_and_the_store_always() {
    if !can_run(&[]) {
        return;
    }
    let scene = Scene::new();
    scene.file("../other/keep", "KEEP").file("../store/log", "LOG").link("link", "../other");
    let absolute = format!("cat {}", scene.path("../other/keep").display());
    let changes = ["echo x > link/keep", "touch ../other/new", "rm ../other/keep", "ln ../other/keep hard"];
    for command in ["cat ../other/keep", "cat link/keep", "ls ..", &absolute].iter().chain(&changes) {
        assert!(!scene.succeeds(Shell::default(), command).await, "{command}");
    }
    let reading = Shell::default().read(scene.path("..")).read(scene.path("../store/log"));
    assert!(scene.succeeds(reading.clone(), "cat ../other/keep").await);
    for command in ["cat ../store/log"].iter().chain(&changes) {
        assert!(!scene.succeeds(reading.clone(), command).await, "{command}");
    }
    assert_eq!(scene.text("../other/keep"), "KEEP");
    assert!(scene.succeeds(Shell::default().write(scene.path("../other")), "touch ../other/new").await);
}

#[tokio::test]
async fn the_runtime_can_be_neither_signalled_nor_inspected() {
    if !can_run(&[]) {
        return;
    }
    let (scene, id) = (Scene::new(), std::process::id());
    for command in ["kill -0 ID", "head -c 1 /proc/ID/environ >/dev/null", "ls /proc/ID/cwd/"] {
        assert!(scene.succeeds(Shell::default(), &command.replace("ID", "$$")).await, "{command}");
        assert!(!scene.succeeds(Shell::default(), &command.replace("ID", &id.to_string())).await, "{command}");
    }
}

#[tokio::test]
async fn the_network_is_closed_until_it_is_allowed_and_unix_sockets_always() {
    if !can_run(&["bash", "perl"]) {
        return;
    }
    let scene = Scene::new();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    for (kind, address) in [("tcp", tcp.local_addr()), ("udp", udp.local_addr())] {
        let command = format!("bash -c 'echo hello > /dev/{kind}/127.0.0.1/{}'", address.unwrap().port());
        assert!(!scene.succeeds(Shell::default(), &command).await, "{kind}");
        assert!(scene.succeeds(Shell::default().network(), &command).await, "{kind}");
    }
    let _socket = UnixListener::bind(scene.path("../socket")).unwrap();
    let connect = r#"perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => "../socket") or die $!'"#;
    assert!(scene.sh(Shell::default().network(), connect).await.contains("Permission denied"));
}

#[tokio::test]
async fn long_output_keeps_its_start_and_end_and_a_flood_or_a_hang_is_stopped() {
    if !can_run(&[]) {
        return;
    }
    let scene = Scene::new();
    let said = scene.sh(Shell::default(), "seq 100000").await;
    assert!(said.starts_with("1\n2\n") && said.ends_with("\n100000\n\n[exit status: 0]\n"));
    assert!(said.contains(&format!("[{} bytes are left out.]", 588_895 - PAGE_BYTES)) && said.len() < PAGE_BYTES + 100);

    let flood = scene.shell_beside("../store", Shell::default(), "yes").await.unwrap_err();
    assert!(flood.contains("for writing more than") && flood.len() < PAGE_BYTES + 200);
    let brief = Shell::default().timeout(Duration::from_millis(100));
    let hang = scene.shell_beside("../store", brief, "trap '' TERM; sleep 1000 & wait").await.unwrap_err();
    assert_eq!(hang, "the command was stopped when it timed out after 100ms");
}

#[tokio::test]
async fn a_crate_can_be_built_and_tested() {
    if !can_run(&["cargo"]) {
        return;
    }
    let scene = Scene::new();
    scene.file("Cargo.toml", "[package]\nname = \"small\"\nedition = \"2021\"\n");
    scene.file("src/lib.rs", "#[test] fn adds() { assert_eq!(1 + 1, 2) }");
    let said = scene.sh(Shell::default(), "cargo test --lib --offline").await;
    assert!(said.contains("1 passed"), "{said}");
}

#[tokio::test]
async fn calls_need_approval_where_they_could_write_what_they_must_not() {
    if !can_run(&[]) {
        return;
    }
    let scene = Scene::new();
    let (workspace, plain) = (&scene.workspace, Shell::default);
    assert!(!scene.asks(workspace.shell(plain()), "../store"));
    assert!(scene.asks(workspace.shell(plain()).needs_approval(), "../store"));
    assert!(scene.asks(workspace.shell(plain()), ".troupe"));
    assert!(scene.asks(workspace.shell(plain().write(scene.path(".."))), "../store"));
    assert!(scene.asks(workspace.clone().protect(scene.path("team.toml")).shell(plain()), "../store"));
    scene.file("../other/team.toml", "").link("link", "../other");
    assert!(scene.asks(workspace.clone().protect(scene.path("link/team.toml")).shell(plain()), "../store"));

    scene.file("app/.env", "");
    assert!(scene.asks(workspace.shell(plain()), "../store"));
    assert!(!scene.asks(workspace.clone().allow(".env").unwrap().shell(plain()), "../store"));
    scene.file(".git/HEAD", "");
    let worktrees = Worktrees::new(&workspace.clone().protect(scene.path("team.toml")));
    assert!(!scene.asks(worktrees.workspace().shell(plain()), ".troupe"));
    assert!(scene.asks(worktrees.workspace().shell(plain().write(scene.path(".git"))), ".troupe"));

    let unapproved = scene.shell_beside(".troupe", plain(), "touch ran").await.unwrap_err();
    assert!(unapproved.contains("the team's store") && !scene.path("ran").exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn with_the_right_to_mount_permissions_and_times_change_only_where_a_command_may_write() {
    use std::os::unix::fs::MetadataExt;

    let may_mount = std::process::Command::new("unshare").args(["--mount", "true"]).output();
    if !can_run(&["tar"]) || !may_mount.is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: it needs the right to mount");
    }
    let scene = Scene::new();
    scene.file("../store/db", "").file("../team.toml", "").file("../a cache/old", "").link("link", "../team.toml");
    let facts = || {
        ["../store", "../store/db", "../team.toml"]
            .map(|path| fs::metadata(scene.path(path)).map(|about| (about.mode(), about.mtime())).unwrap())
    };
    let before = facts();
    let command = "for path in ../store ../store/db ../team.toml link; do chmod 777 $path; touch -c -d @1 $path; done 2>/dev/null
        set -e; echo 'echo ran' > run; chmod +x run; touch -d @1 run '../a cache/old'
        tar cf $TMPDIR/all.tar run; tar xpf $TMPDIR/all.tar -C $TMPDIR; $TMPDIR/run; stat -c %Y $TMPDIR/run '../a cache/old'";
    let said = scene.shell_beside("../store", Shell::default().write(scene.path("../a cache")), command).await.unwrap();
    assert!(said.starts_with("ran\n1\n1\n"), "{said}");
    assert_eq!(facts(), before);
    // The runtime's own view is as it was.
    scene.file("../store/db", "more");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn without_the_right_to_mount_permissions_change_by_path_only_once_that_is_allowed() {
    use std::os::unix::fs::MetadataExt;

    if !can_run(&["perl"]) {
        return;
    }
    // Rights belong to a thread, and pass to those that it starts.
    caps::drop(None, caps::CapSet::Effective, caps::Capability::CAP_SYS_ADMIN).unwrap();
    let scene = Scene::new();
    scene.file("../team.toml", "").file("run", "echo ran");
    let mode = || fs::metadata(scene.path("../team.toml")).unwrap().mode() & 0o777;
    let before = mode();
    let opened = r#"perl -e 'sysopen F, "../team.toml", 3 or die $!; chmod 0777, *F'"#;
    for command in ["chmod 777 ../team.toml", "chown $(id -u) ../team.toml", "chmod +x run", opened] {
        let said = scene.sh(Shell::default(), command).await;
        assert!(said.contains("Operation not permitted"), "{command}: {said}");
    }
    assert_eq!(mode(), before);
    let by_descriptor = r#"perl -e 'open F, "run"; chmod 0755, *F' && cp -p run copy && ./copy"#;
    assert!(scene.succeeds(Shell::default(), by_descriptor).await);

    let explains = |shell| scene.workspace.shell(shell).spec().description.contains("chmod_anywhere");
    assert!(explains(Shell::default()) && !explains(Shell::default().chmod_anywhere()));
    assert!(scene.succeeds(Shell::default().chmod_anywhere(), "chmod 777 ../team.toml").await);
    assert_eq!(mode(), 0o777);
}

#[tokio::test]
async fn shared_memory_and_terminals_are_closed_until_they_are_allowed() {
    if !can_run(&["script"]) {
        return;
    }
    let scene = Scene::new();
    let (memory, terminal) = ("made=$(mktemp -p /dev/shm) && rm $made", "script -qec tty /dev/null");
    for (command, paths) in [(memory, &["/dev/shm"][..]), (terminal, &["/dev/ptmx", "/dev/pts"])] {
        assert!(!scene.succeeds(Shell::default(), command).await, "{command}");
        let said = scene.sh(paths.iter().fold(Shell::default(), Shell::write), command).await;
        assert!(said.ends_with("[exit status: 0]\n"), "{command}: {said}");
    }
}
