use serde_json::json;

use super::Scene;
use crate::tools::{
    Workspace,
    root::{Root, Stop},
    walk::{Depth, walk},
};

async fn every_tool_refuses(scene: &Scene, path: &str, why: &str) {
    scene.refuses("read_file", json!({ "path": path }), why).await;
    scene.refuses("list_files", json!({ "path": path }), why).await;
    scene.refuses("search", json!({ "path": path, "pattern": "KEEP" }), why).await;
    scene.refuses("write_file", json!({ "path": path, "content": "NEW" }), why).await;
    scene.refuses("edit_file", json!({ "path": path, "old": "KEEP", "new": "NEW" }), why).await;
}

#[test]
fn a_workspace_must_be_a_folder() {
    let scene = Scene::new();
    scene.file("a.txt", "");
    for path in ["missing", "a.txt"] {
        let error = Workspace::open(scene.path(path)).unwrap_err().to_string();
        assert!(error.contains(path) && error.contains("Name a folder"), "{error}");
    }
}

#[test]
fn each_listed_name_gives_its_tool() {
    let scene = Scene::new();
    for name in Workspace::TOOLS {
        assert_eq!(&*scene.workspace.tool(name).unwrap().spec().name, *name);
    }
    assert!(scene.workspace.tool("merge").is_none());
}

#[tokio::test]
async fn no_path_leaves_the_workspace() {
    let scene = Scene::new();
    scene.file("../work2/keep", "KEEP").link("folder", "../work2").link("file", scene.path("../work2/keep"));
    scene.link("dangling", "../work2/new").link("chain", "dangling");
    let absolute = scene.path("../work2/keep").canonicalize().unwrap();
    let paths = ["..", "../work2/keep", "no/../../work2/new", "folder/keep", "folder/a/b", "file", "dangling", "chain"];
    for path in paths.into_iter().chain(absolute.to_str()) {
        every_tool_refuses(&scene, path, "outside the workspace").await;
    }
    assert_eq!(scene.ok("search", json!({ "pattern": "KEEP" })).await, "[0 matching lines in 0 files.]\n");
    assert_eq!(scene.ok("list_files", json!({ "glob": "keep" })).await, "[0 paths.]\n");
    assert_eq!(scene.path("../work2").read_dir().unwrap().count(), 1);
    assert_eq!(scene.text("../work2/keep"), "KEEP");
}

#[tokio::test]
async fn any_path_that_ends_inside_works() {
    let scene = Scene::new();
    scene.file("src/a", "A").link("near", "src/a").link("far", scene.path("src")).link("../alias", "work");
    let absolute = [scene.path("src/a"), scene.path("../alias/src/a")];
    for path in ["./src/../src/a", "near", "far/a"].into_iter().chain(absolute.iter().flat_map(|path| path.to_str())) {
        assert_eq!(scene.ok("read_file", json!({ "path": path })).await, "A");
        assert_eq!(scene.ok("search", json!({ "path": path, "pattern": "A" })).await, "src/a:1:A\n");
    }
}

#[tokio::test]
async fn the_store_is_out_of_reach_even_when_everything_is_allowed() {
    let mut scene = Scene::new();
    scene.workspace = scene.workspace.allow("**").unwrap();
    every_tool_refuses(&scene, "store/before-it-exists", "store").await;
    scene.file("data/db", "KEEP").link("store", "data").link("side", "data/db").file("data2/a", "KEEP");
    for path in ["store", "store/db", "data/db", "data/new", "side"] {
        every_tool_refuses(&scene, path, "the team's store").await;
    }
    assert_eq!(scene.ok("search", json!({ "pattern": "KEEP" })).await, "data2/a:1:KEEP\n");
    assert_eq!(scene.ok("list_files", json!({})).await, "data2/\nside\nstore\n");
}

#[tokio::test]
async fn a_workspace_inside_the_store_is_refused() {
    let scene = Scene::new();
    scene.link("store", "..");
    every_tool_refuses(&scene, "a", "inside the store").await;
}

#[tokio::test]
async fn git_and_env_paths_are_private() {
    let scene = Scene::new();
    scene.file(".git/config", "KEEP").file("app/.env.local", "KEEP").file(".github/ci", "KEEP").file("plain", "");
    scene.link("settings", "app/.env.local").link("meta", ".git").link("later", ".envrc").link(".env", "plain");
    for path in [".git", ".git/hooks/new", ".GIT/x", "app/.env.local", "settings", "meta/config", "later", ".env"] {
        every_tool_refuses(&scene, path, "private").await;
    }
    assert_eq!(scene.ok("search", json!({ "pattern": "KEEP" })).await, ".github/ci:1:KEEP\n");
    assert_eq!(scene.ok("list_files", json!({})).await, ".github/\napp/\nlater\nmeta\nplain\nsettings\n");
}

#[tokio::test]
async fn a_glob_allows_only_the_private_paths_that_it_names() {
    let mut scene = Scene::new();
    scene.workspace = scene.workspace.allow(".env.example").unwrap().allow(".git").unwrap().allow("app").unwrap();
    scene.file("app/.env.example", "KEEP").file("app/.env", "KEEP").file(".git/HEAD", "KEEP").file(".git/.env", "KEEP");
    assert_eq!(scene.ok("search", json!({ "pattern": "KEEP" })).await, ".git/HEAD:1:KEEP\napp/.env.example:1:KEEP\n");
    assert_eq!(scene.ok("read_file", json!({ "path": ".git/HEAD" })).await, "KEEP");
    every_tool_refuses(&scene, "app/.env", "private").await;
    assert!(scene.workspace.allow("[").unwrap_err().to_string().contains("not a valid glob"));
}

#[tokio::test]
async fn a_protected_path_can_be_read_but_not_changed() {
    let mut scene = Scene::new();
    scene.file("real.toml", "KEEP").link("team.toml", "real.toml").link("alias", "team.toml");
    scene.workspace = scene.workspace.clone().protect(scene.path("team.toml")).protect(scene.path("bin"));
    for path in ["team.toml", "real.toml", "alias", "no/../team.toml", "bin", "bin/deploy"] {
        scene.refuses("write_file", json!({ "path": path, "content": "NEW" }), "protected").await;
        scene.refuses("edit_file", json!({ "path": path, "old": "KEEP", "new": "NEW" }), "protected").await;
    }
    std::fs::hard_link(scene.path("real.toml"), scene.path("twin")).unwrap();
    scene.ok("write_file", json!({ "path": "twin", "content": "NEW" })).await;
    assert_eq!(scene.ok("read_file", json!({ "path": "team.toml" })).await, "KEEP");
}

#[tokio::test]
async fn fifos_loops_and_malformed_paths_are_errors() {
    let scene = Scene::new();
    scene.fifo("pipe").link("loop", "loop").file("a", "KEEP");
    every_tool_refuses(&scene, "pipe", "FIFO").await;
    every_tool_refuses(&scene, "loop", "symbolic links").await;
    every_tool_refuses(&scene, "a/b", "Not a directory").await;
    every_tool_refuses(&scene, "a\0b", "can't use").await;
    every_tool_refuses(&scene, &"a/".repeat(5000), "longer than").await;
    assert_eq!(scene.ok("search", json!({ "pattern": "KEEP" })).await, "a:1:KEEP\n");
}

#[tokio::test]
async fn a_fifo_in_place_of_an_ignore_file_is_reported() {
    let scene = Scene::new();
    scene.file(".git/HEAD", "").fifo("odd/.gitignore").file("a", "KEEP");
    let found = scene.ok("search", json!({ "pattern": "KEEP" })).await;
    assert_eq!(found, "a:1:KEEP\n\n[1 path could not be read: odd (a .gitignore is not a regular file).]\n");
    scene.refuses("list_files", json!({ "path": "odd" }), ".gitignore").await;
}

#[test]
fn reads_and_walks_stop_when_their_call_is_dropped() {
    let scene = Scene::new();
    scene.file("a", "text").file("b", "text");
    let stop = Stop::default();
    let root = Root::open(scene.path(""), scene.workspace.clone().into(), None, stop.clone()).unwrap();
    let (file, _) = root.open_file("a".as_ref()).unwrap();

    let visits = parking_lot::Mutex::new(0);
    let drop_the_call = |_: &std::path::Path, _| {
        *visits.lock() += 1;
        drop(stop.on_drop());
        Ok(())
    };
    assert!(walk(&root, "".as_ref(), Depth::Entries, || drop_the_call).is_err());
    assert_eq!(*visits.lock(), 1);
    assert!(std::io::read_to_string(file).is_err());
}
