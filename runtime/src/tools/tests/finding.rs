use serde_json::json;

use super::Scene;

#[tokio::test]
async fn a_tree_can_be_walked_folder_by_folder() {
    let scene = Scene::new();
    scene.file("src/z.rs", "").file("src/deep/b.rs", "").file("src/a.rs", "").file("README", "");
    std::fs::create_dir(scene.path("empty")).unwrap();
    assert_eq!(scene.ok("list_files", json!({})).await, "README\nempty/\nsrc/\n");
    assert_eq!(scene.ok("list_files", json!({ "path": "src/" })).await, "src/a.rs\nsrc/deep/\nsrc/z.rs\n");
    assert_eq!(scene.ok("list_files", json!({ "path": "empty" })).await, "[0 paths.]\n");
    scene.refuses("list_files", json!({ "path": "missing" }), "does not exist").await;
}

#[tokio::test]
async fn a_glob_finds_files_at_any_depth() {
    let scene = Scene::new();
    scene.file("src/a.rs", "").file("src/deep/b.rs", "").file("src/c.md", "").file("top.rs", "");
    for (path, glob, found) in [
        (".", "*.rs", "src/a.rs\nsrc/deep/b.rs\ntop.rs\n"),
        (".", "./*.rs", "top.rs\n"),
        (".", "src/*.{rs,md}", "src/a.rs\nsrc/c.md\n"),
        ("src", "*", "src/a.rs\nsrc/c.md\nsrc/deep/b.rs\n"),
        ("src", "deep/*", "src/deep/b.rs\n"),
        ("src", "src/**/*.rs", "src/a.rs\nsrc/deep/b.rs\n"),
    ] {
        assert_eq!(scene.ok("list_files", json!({ "path": path, "glob": glob })).await, found, "{glob}");
    }
    scene.refuses("list_files", json!({ "glob": "{a" }), "not a valid glob").await;
    scene.refuses("list_files", json!({ "glob": "*?".repeat(100_000) }), "longer than").await;
    let nested = "{".repeat(2047) + "a" + &"}".repeat(2047);
    scene.refuses("list_files", json!({ "glob": nested }), "not a valid glob").await;
}

#[tokio::test]
async fn what_git_ignores_is_skipped_unless_it_is_named() {
    let scene = Scene::new();
    scene.file(".git/HEAD", "").file(".gitignore", "/target\n*.log\n[\n").file("src/.gitignore", "!keep.log\n");
    scene.file("target/a", "hit").file("src/a.log", "hit").file("src/keep.log", "hit");
    assert_eq!(scene.ok("list_files", json!({})).await, ".gitignore\nsrc/\n");
    assert_eq!(scene.ok("search", json!({ "pattern": "hit" })).await, "src/keep.log:1:hit\n");
    assert_eq!(scene.ok("search", json!({ "pattern": "hit", "path": "src" })).await, "src/keep.log:1:hit\n");
    assert_eq!(scene.ok("search", json!({ "pattern": "hit", "path": "target" })).await, "target/a:1:hit\n");
}

#[tokio::test]
async fn the_pages_of_a_listing_hold_every_path_once_and_in_order() {
    let scene = Scene::new();
    let paths: Vec<_> = (0..2500).map(|number| format!("{number:04}{}", "x".repeat(number / 50))).collect();
    paths.iter().for_each(|path| _ = scene.file(path, ""));
    assert!(scene.ok("list_files", json!({})).await.contains("[2500 paths. Shown: 1-1000."));
    assert_eq!(scene.all_rows("list_files", json!({})).await, paths);
    assert!(scene.ok("list_files", json!({ "offset": u64::MAX })).await.contains("past the end"));
}

#[tokio::test]
async fn a_search_that_leaves_rows_out_gives_exact_totals_and_the_rest() {
    let (scene, mut rows) = (Scene::new(), Vec::new());
    for file in 0..300 {
        let (path, text) = (format!("{}/{file:03}", file / 100), format!("hit hit{}", "!".repeat(file % 290)));
        scene.file(&path, format!("{text}\nmiss\n").repeat(file % 7));
        rows.extend((0..file % 7).map(|nth| format!("{path}:{}:{text}", 2 * nth + 1)));
    }
    let first = scene.ok("search", json!({ "pattern": "hit" })).await;
    assert!(first.contains("\n\n[897 matching lines in 257 files. Shown: 1-200."), "{first}");
    assert_eq!(scene.all_rows("search", json!({ "pattern": "hit" })).await, rows);
}

#[tokio::test]
async fn a_search_reads_any_line_ends_and_encoding() {
    let scene = Scene::new();
    scene.file("crlf", "a\r\nend\r\n").file("latin", b"\xe9\nend").file("wide", b"\xff\xfee\0n\0d\0");
    assert_eq!(scene.ok("search", json!({ "pattern": "^end$" })).await, "crlf:2:end\nlatin:2:end\nwide:1:end\n");
}

#[tokio::test]
async fn a_search_says_that_it_passed_over_binary_files() {
    let scene = Scene::new();
    scene.file("early", "\0hit\n").file("late", "hit\n".repeat(100_000) + "\0").file("text", "hit");
    assert_eq!(
        scene.ok("search", json!({ "pattern": "hit" })).await,
        "text:1:hit\n\n[Not searched: 2 binary files.]\n"
    );
}

#[tokio::test]
async fn a_long_line_is_shown_around_its_match() {
    let scene = Scene::new();
    scene.file("a", format!("{0}needle{0}", "€".repeat(100_000)));
    let found = scene.ok("search", json!({ "pattern": "needle" })).await;
    let row = format!("a:1:…{}needle{}…\n\n[Long lines are cut", "€".repeat(33), "€".repeat(64));
    assert!(found.starts_with(&row), "{found}");
}

#[tokio::test]
async fn a_name_with_a_line_end_stays_one_row() {
    let scene = Scene::new();
    scene.file("a\nb", "hit");
    assert_eq!(scene.ok("list_files", json!({})).await, "a\\nb\n");
    assert_eq!(scene.ok("search", json!({ "pattern": "hit" })).await, "a\\nb:1:hit\n");
}

#[tokio::test]
async fn a_bad_pattern_is_refused_with_advice() {
    let scene = Scene::new();
    scene.refuses("search", json!({ "pattern": "main(" }), "before a literal (").await;
    scene.refuses("search", json!({ "pattern": "a\\nb" }), "within one line").await;
    scene.refuses("search", json!({ "pattern": "((a{1000}){1000}){1000}" }), "bad pattern").await;
    scene.refuses("search", json!({ "pattern": "a".repeat(100_000) }), "longer than").await;
}

#[tokio::test]
async fn a_line_too_long_to_search_is_reported() {
    let scene = Scene::new();
    scene.file("huge", "x".repeat(65 << 20)).file("small", "hit");
    let found = scene.ok("search", json!({ "pattern": "hit" })).await;
    assert!(found.starts_with("small:1:hit\n\n[1 path could not be read: huge ("), "{found}");
}
