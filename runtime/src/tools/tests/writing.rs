use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use futures_util::future::join_all;
use serde_json::json;

use super::Scene;

#[tokio::test]
async fn a_write_makes_its_folders_and_leaves_nothing_else() {
    let scene = Scene::new();
    let said = scene.ok("write_file", json!({ "path": "a/b/c", "content": "one\n" })).await;
    assert_eq!((said.as_str(), scene.text("a/b/c").as_str()), ("Created a/b/c (4 bytes).", "one\n"));
    assert_eq!(scene.ok("list_files", json!({ "glob": "*" })).await, "a/b/c\n");
    for path in ["a", ".", "", "new/"] {
        scene.refuses("write_file", json!({ "path": path, "content": "" }), "folder").await;
    }
}

#[tokio::test]
async fn a_reader_of_the_old_file_never_sees_the_new_one() {
    let scene = Scene::new();
    let old = fs::File::open(scene.file("a", "old").path("a")).unwrap();
    scene.ok("write_file", json!({ "path": "a", "content": "new" })).await;
    assert_eq!((std::io::read_to_string(old).unwrap(), scene.text("a")), ("old".into(), "new".into()));
}

#[tokio::test]
async fn changes_keep_line_ends_permissions_and_links() {
    let scene = Scene::new();
    scene.file("a", "one\r\n").link("link", "a");
    fs::set_permissions(scene.path("a"), Permissions::from_mode(0o750)).unwrap();
    scene.ok("write_file", json!({ "path": "link", "content": "1\n2\r\n" })).await;
    assert_eq!(scene.ok("edit_file", json!({ "path": "link", "old": "2", "new": "3" })).await, "Edited a at line 2.");
    assert_eq!(scene.text("a"), "1\r\n3\r\n");
    assert_eq!(scene.path("a").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(scene.path("link").is_symlink());
}

#[tokio::test]
async fn a_read_only_file_is_not_replaced() {
    let scene = Scene::new();
    fs::set_permissions(scene.file("a", "old").path("a"), Permissions::from_mode(0o444)).unwrap();
    scene.refuses("write_file", json!({ "path": "a", "content": "new" }), "read-only").await;
    assert_eq!(scene.text("a"), "old");
}

#[tokio::test]
async fn an_edit_changes_only_its_own_bytes() {
    let scene = Scene::new();
    let cases: [(&[u8], &str, &str, &[u8]); 8] = [
        (b"a\r\nb\r\nc\r\n", "b\nc", "x\ny\nz", b"a\r\nx\r\ny\r\nz\r\n"),
        (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
        (b"a\r\nb\r\nc", "b\r\n", "", b"a\r\nc"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\n", "b", "x\r\ny", b"a\r\nx\ny\nc\r\n"),
        (b"\r\n\r\n\r\r\nb", "b", "c", b"\r\n\r\n\r\r\nc"),
        (b"caf\xe9 old", "old", "new", b"caf\xe9 new"),
        (b"\xef\xbb\xbfold", "old", "", b"\xef\xbb\xbf"),
    ];
    for (before, old, new, after) in cases {
        scene.file("a", before).ok("edit_file", json!({ "path": "a", "old": old, "new": new })).await;
        assert_eq!(fs::read(scene.path("a")).unwrap(), after, "{old:?}");
    }
}

#[tokio::test]
async fn an_edit_that_is_not_exact_changes_nothing() {
    let scene = Scene::new();
    scene.file("a", "two\naaa\ntwo\n").file("binary", "old\0");
    for (old, why) in [("two", "at lines 1 and 3"), ("aa", "more than once"), ("six", "does not occur"), ("", "empty")]
    {
        scene.refuses("edit_file", json!({ "path": "a", "old": old, "new": "x" }), why).await;
    }
    scene.refuses("edit_file", json!({ "path": "binary", "old": "old", "new": "x" }), "binary").await;
    assert_eq!(scene.text("a"), "two\naaa\ntwo\n");
}

#[tokio::test]
async fn edits_to_one_file_at_once_are_all_kept() {
    let scene = Scene::new();
    scene.file("a", (0..20).map(|number| format!("<{number}>")).collect::<String>());
    let edit = |number| scene.ok("edit_file", json!({ "path": "a", "old": format!("<{number}>"), "new": "x" }));
    join_all((0..20).map(edit)).await;
    assert_eq!(scene.text("a"), "x".repeat(20));
}
