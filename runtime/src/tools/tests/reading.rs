use serde_json::json;

use super::Scene;
use crate::tools::page::PAGE_BYTES;

async fn read(content: impl AsRef<[u8]>, offset: Option<u64>, limit: Option<u64>) -> String {
    Scene::new().file("a", content).ok("read_file", json!({ "path": "a", "offset": offset, "limit": limit })).await
}

#[tokio::test]
async fn a_small_file_is_given_as_it_is() {
    assert_eq!(read("one\r\n\ntwo é", None, None).await, "one\r\n\ntwo é");
    assert_eq!(read("one\n", Some(0), Some(0)).await, "one\n");
    assert_eq!(read("", None, None).await, "[The file is empty.]\n");
}

#[tokio::test]
async fn offset_and_limit_count_lines_from_one() {
    assert_eq!(read("1\n2\n3\n4", Some(2), Some(2)).await, "2\n3\n\n[Lines 2-3 of 4. Go on with offset=4.]\n");
    assert_eq!(read("1\n2\n3\n4", Some(4), Some(u64::MAX)).await, "4");
    assert!(read("1\n2\n", Some(u64::MAX), None).await.starts_with("[The file has 2 lines."));
}

#[tokio::test]
async fn the_pages_of_a_large_file_add_up_to_it() {
    let lines: Vec<_> = (0..5000).map(|number| format!("{number} {}", "é".repeat(number % 40))).collect();
    let scene = Scene::new();
    scene.file("a", lines.join("\n"));
    assert!(scene.ok("read_file", json!({ "path": "a" })).await.contains(" of 5000. "));
    assert_eq!(scene.all_rows("read_file", json!({ "path": "a" })).await, lines);
}

#[tokio::test]
async fn a_long_line_is_cut_and_can_be_had_whole() {
    let long = "€".repeat(PAGE_BYTES) + "\n";
    let content = format!("short\n{long}last\n");
    assert_eq!(read(&content, None, None).await, "short\n\n[Lines 1-1 of 3. Go on with offset=2.]\n");
    let notes =
        "[Lines 2-2 of 3. Go on with offset=3.]\n[Line 2 is cut at 24000 bytes. For more, use offset=2 and limit=1.]";
    assert_eq!(read(&content, Some(2), None).await, format!("{}\n\n{notes}\n", &long[..PAGE_BYTES]));
    assert!(read(&content, Some(2), Some(1)).await.starts_with(&long));
}

#[tokio::test]
async fn lines_are_counted_right_at_the_edge_of_a_page() {
    for length in PAGE_BYTES - 2..PAGE_BYTES + 6 {
        let page = read(format!("{}\nnext\nlast\n", "x".repeat(length)), None, None).await;
        assert!(page.contains("[Lines 1-1 of 3. Go on with offset=2.]"), "{length}");
        assert_eq!(page.contains("is cut"), length >= PAGE_BYTES, "{length}");
    }
}

#[tokio::test]
async fn the_start_of_a_huge_file_is_read_without_the_rest() {
    let scene = Scene::new();
    scene.file("a", "line\n".repeat(10_000));
    std::fs::File::options().write(true).open(scene.path("a")).unwrap().set_len(1 << 40).unwrap();
    let page = scene.ok("read_file", json!({ "path": "a", "limit": 1 })).await;
    assert_eq!(page, "line\n\n[Lines 1-1 of at least 10001. Go on with offset=2.]\n");
    scene.refuses("edit_file", json!({ "path": "a", "old": "x", "new": "y" }), "too large").await;
}

#[tokio::test]
async fn other_encodings_are_decoded_or_marked() {
    assert_eq!(read(b"\xff\xfeh\0\xe9\0", None, None).await, "hé");
    assert_eq!(read("\u{feff}hé", None, None).await, "hé");
    assert!(read(b"caf\xe9\n", None, None).await.starts_with("caf\u{fffd}\n\n[The file is not UTF-8."));
}

#[tokio::test]
async fn what_is_not_a_text_file_is_named_for_what_it_is() {
    let scene = Scene::new();
    scene.file("src/a.png", b"\x89PNG\0\0");
    scene.refuses("read_file", json!({ "path": "src/a.png" }), "binary file of 6 bytes").await;
    scene.refuses("read_file", json!({ "path": "src" }), "folder").await;
    scene.refuses("read_file", json!({ "path": "b" }), "\"b\" does not exist").await;
    scene.refuses("read_file", json!({ "path": "b", "line": 2 }), "offset").await;
}
