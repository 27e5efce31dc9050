use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::Path,
    process::Command,
    time::Duration,
};

use tempfile::TempDir;
use troupe::{Limits, Message, Reply, RunStatus, Runtime, Status, TeamView, json, tools::Workspace};

use super::{chaos::Chaos, check, model::DemoModel, script, team};

fn write(root: &Path, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// A folder in which each of these files has one matching line.
fn folder(files: impl IntoIterator<Item = impl AsRef<Path>>) -> TempDir {
    let dir = TempDir::new().unwrap();
    files.into_iter().for_each(|path| write(dir.path(), path, "fine\n// TODO or FIXME\n"));
    dir
}

/// Three folders in each of three in each of three, with a file at every level: 40 matching lines.
fn bushy() -> TempDir {
    let below = |paths: &Vec<String>| {
        Some(paths.iter().flat_map(|path| ["a/", "b/", "c/"].map(|name| path.clone() + name)).collect())
    };
    folder(std::iter::successors(Some(vec![String::new()]), below).take(4).flatten().map(|path| path + "file"))
}

/// Runs the team, and returns its outcome and what chaos killed.
async fn survey(dir: &Path, limits: Limits, with_chaos: bool) -> (TeamView, (u32, u32)) {
    let (mut chaos, trigger) = Chaos::new();
    let model = DemoModel::new(Duration::ZERO, with_chaos.then_some(trigger));
    let lead = team::lead(&Workspace::open(dir).unwrap(), &model, limits);
    let team = Runtime::builder().lead(lead).in_memory().unwrap().team(team::LEAD, "demo").await.unwrap();
    let outcome = tokio::select! {
        outcome = team.run(script::task(&[script::ROOT])) => outcome.unwrap(),
        never = chaos.strike(&team, limits.max_crashes) => match never {},
    };
    assert_eq!(outcome.status, RunStatus::Completed, "{outcome:?}");
    assert!(outcome.members.iter().all(|member| member.status == Status::Idle), "{outcome:?}");
    (outcome, chaos.kills())
}

async fn assert_team_counts(dir: &Path, lines: usize) -> TeamView {
    let (outcome, _) = survey(dir, team::limits(), false).await;
    assert_eq!(outcome.text().lines().next(), Some(&*format!("{lines} lines say TODO or FIXME.")));
    outcome
}

fn assert_check_counts(dir: &Path, lines: usize) {
    let command = check::command(dir);
    let output = Command::new("bash").args(["-c", &command]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{lines}\n"), "{command}: {output:?}");
}

async fn assert_both_count(dir: &Path, lines: usize) -> TeamView {
    assert_check_counts(dir, lines);
    assert_team_counts(dir, lines).await
}

/// The tests need only Rust, so a check command is tried only where its program is installed.
fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

/// The least that git takes for a repository.
fn make_repository(dir: &Path, ignore: &str) {
    write(dir, ".git/HEAD", "ref: refs/heads/main\n");
    write(dir, ".git/objects/notes", "TODO\n");
    write(dir, ".git/refs/notes", "TODO\n");
    write(dir, ".gitignore", ignore);
}

#[tokio::test]
async fn the_answer_lists_the_places_with_most_matches_first() {
    let dir = folder(["notes", "src/a", "src/deep/b", "src/deep/c", "tests/a", "tests/b"]);
    write(dir.path(), "clean/file", "fine\n");
    let outcome = assert_both_count(dir.path(), 6).await;
    assert_eq!(outcome.text(), "6 lines say TODO or FIXME.\n  3  src/\n  2  tests/\n  1  notes");
}

#[tokio::test]
async fn a_long_table_still_adds_up() {
    let dir = folder((10..30).map(|name| format!("{name}/file")));
    let outcome = assert_both_count(dir.path(), 20).await;
    assert!(outcome.text().ends_with("\n   1  16/\n  13  in 13 other places"), "{}", outcome.text());
}

#[tokio::test]
async fn empty_folders_count_nothing() {
    let dir = TempDir::new().unwrap();
    assert_both_count(dir.path(), 0).await;
    fs::create_dir_all(dir.path().join("a/b")).unwrap();
    assert_both_count(dir.path(), 0).await;
}

#[tokio::test]
async fn hidden_files_count_but_private_and_binary_ones_do_not() {
    let dir = folder([".hidden", ".config/file", "src/file", ".env", "src/.ENV.local", ".envs/file"]);
    write(dir.path(), "binary", "TODO\n\0");
    write(dir.path(), "src/late", format!("TODO\n{}\0", "padding\n".repeat(100_000)));
    write(dir.path(), "latin1", b"caf\xe9 TODO\r\nFIXME with no line end");
    // Outside a repository this means nothing.
    write(dir.path(), ".gitignore", "src\n");
    assert_both_count(dir.path(), 5).await;
}

#[tokio::test]
async fn links_add_nothing() {
    let (dir, outside) = (folder(["file", "src/file"]), folder(["file"]));
    let targets = ["file", "src", ".", "nowhere", outside.path().to_str().unwrap()];
    for (number, target) in targets.iter().enumerate() {
        symlink(target, dir.path().join(format!("link{number}"))).unwrap();
    }
    symlink("loop", dir.path().join("loop")).unwrap();
    assert!(Command::new("mkfifo").arg(dir.path().join("fifo")).status().unwrap().success());
    assert_both_count(dir.path(), 2).await;
}

#[tokio::test]
async fn odd_names_are_counted_once() {
    let mut names: Vec<&[u8]> = [
        "a b ",
        " -n",
        "it's \"$x\"",
        "[0 paths.]",
        "[id]",
        "a:1:b",
        "new\nline",
        "\x1b[2J",
        "a\\n",
        "<message>",
        "日本",
    ]
    .map(str::as_bytes)
    .into();
    if cfg!(target_os = "linux") {
        names.push(b"not \xff text");
    }
    for name in names.into_iter().map(|name| Path::new(OsStr::from_bytes(name))) {
        let files = [name.join("file"), name.join("sub").join(name), name.join("sub/deep/file"), "plain/file".into()];
        let dir = folder(files);
        assert_both_count(dir.path(), 4).await;
        assert_both_count(&dir.path().join(name), 3).await;
        assert!(!check::command(&dir.path().join(name)).contains(char::is_control));
    }
}

#[tokio::test]
async fn counts_go_past_a_page_of_entries_or_of_matches() {
    let dir =
        folder((0..2500).map(|name| format!("files/{name}")).chain((0..1100).map(|name| format!("dirs/{name}/a"))));
    write(dir.path(), "long", "TODO\n".repeat(900));
    write(dir.path(), "wide", format!("{0}TODO{0}\n", "x".repeat(1000)).repeat(100));
    assert_both_count(dir.path(), 4600).await;
}

#[tokio::test]
async fn a_tree_deeper_than_the_team_is_counted_to_its_end() {
    let dir = folder((0..100).map(|depth| "d/".repeat(depth) + "file"));
    let outcome = assert_both_count(dir.path(), 100).await;
    assert_eq!(outcome.members.last().unwrap().parent.as_deref(), Some("surveyor-2"));
}

#[tokio::test]
async fn members_do_the_work_that_a_limit_keeps_them_from_sharing() {
    let dir = bushy();
    let whole = assert_both_count(dir.path(), 40).await;
    assert_eq!(whole.members.len(), 16);
    for members in [1, 2, 5, 40] {
        let (outcome, _) = survey(dir.path(), team::limits().max_instances(members), false).await;
        assert_eq!((outcome.text(), outcome.members.len()), (whole.text(), members as usize));
    }
}

#[test]
fn a_member_searches_what_a_failed_helper_left() {
    let mut messages = vec![Message::user(script::task(&["a/", "b/"]))];
    let mut answer = |results: &[String]| {
        let mut reply = script::reply(&messages);
        reply.calls.iter_mut().zip(0..).for_each(|(call, id)| call.id = troupe::CallId(id));
        messages.push(Message::Assistant(reply.clone().into()));
        let results = reply.calls.iter().zip(results);
        messages.extend(results.map(|(call, result)| Message::Tool { call: call.id, result: result.as_str().into() }));
        reply
    };
    answer(&["one", "two"].map(|name| json!({ "status": "started", "member": { "name": name } }).to_string()));
    let done = json!({ "status": "completed", "output": { "counts": { "a/": { "lines": 1, "partial": false } } } });
    answer(&[json!({ "finished": [done, { "status": "failed" }], "pending": [] }).to_string()]);
    assert_eq!(answer(&[]), Reply::call("search", json!({ "pattern": script::PATTERN, "path": "b/" })));
}

#[tokio::test]
async fn what_can_not_be_read_is_owned_up_to() {
    let dir = folder(["good/file", "bad/file"]);
    assert!(Command::new("mkfifo").arg(dir.path().join("bad/.gitignore")).status().unwrap().success());
    let (outcome, _) = survey(dir.path(), team::limits(), false).await;
    assert!(outcome.text().starts_with("1 line says TODO or FIXME. Some paths could not be read"));
    assert!(check::command(dir.path()).contains("grep"));
}

#[tokio::test]
async fn a_repository_is_counted_without_what_git_ignores() {
    let dir =
        folder(["-a", "a.log", "target/a", "src/a", "src/a.log", "src/gen/a", "src/keep.log", ".env", "src/.ENV/a"]);
    make_repository(dir.path(), "/target\n*.log\n/src/gen\n");
    write(dir.path(), "src/.gitignore", "!keep.log\n");
    symlink("src/a", dir.path().join("link")).unwrap();
    for (dir, lines) in [(dir.path().to_owned(), 3), (dir.path().join("src"), 2)] {
        assert_team_counts(&dir, lines).await;
        if is_installed("git") {
            assert_check_counts(&dir, lines);
        }
    }
}

#[tokio::test]
async fn a_folder_that_git_ignores_is_counted_when_it_is_asked_for() {
    let dir = folder(["vendor/a", "vendor/lib/a", "vendor/lib/b", "vendor/lib/a.log"]);
    make_repository(dir.path(), "vendor/\n*.log\n");
    for (dir, lines) in [(dir.path().join("vendor"), 3), (dir.path().join("vendor/lib"), 2)] {
        assert_team_counts(&dir, lines).await;
        if is_installed("rg") {
            assert_check_counts(&dir, lines);
        }
    }
}

#[tokio::test]
async fn each_of_several_repositories_has_its_own_ignore_rules() {
    let dir = folder(["one/a", "one/b", "two/a", "two/b", "two/.env", "two/inner/b", "loose/a"]);
    for (repository, ignore) in [("one", "a\n"), ("two", "b\n"), ("two/inner", "")] {
        make_repository(&dir.path().join(repository), ignore);
    }
    write(dir.path(), "loose/.gitignore", "a\n");
    assert_team_counts(dir.path(), 4).await;
    if is_installed("rg") {
        assert_check_counts(dir.path(), 4);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn chaos_kills_members_and_the_team_and_changes_no_answer() {
    for dir in [bushy(), folder(["file"])] {
        let (calm, kills) = survey(dir.path(), team::limits(), false).await;
        assert_eq!(kills, (0, 0));
        for _ in 0..10 {
            let (outcome, (members, team)) = survey(dir.path(), team::limits(), true).await;
            assert_eq!(outcome.text(), calm.text());
            assert!(members > 0 && team > 0, "{members} {team}");
            // A lone lead may be done before the news of its one death is recorded.
            assert!(outcome.members.len() == 1 || outcome.members.iter().any(|member| member.restarts > 0));
        }
    }
}
