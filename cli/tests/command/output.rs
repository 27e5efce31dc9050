//! What reaches a terminal, and readers that go away.

use std::{fs::File, io};

use serde_json::json;

use crate::{
    model::{Reply, say},
    stage::{Process, RUN, Stage},
};

const HOSTILE: &str = "MARK\x1b]0;title\x07\x1b[2J\r\u{9b}31m\x7f\u{202e}end";

#[test]
fn model_and_tool_text_is_never_printed_as_control_codes() {
    let stage = Stage::new();
    stage.write("notes.txt", HOSTILE);
    let calls = vec![
        ("start", json!({ "agent": "quick", "task": HOSTILE, "label": HOSTILE })),
        ("read_file", json!({ "path": "notes.txt" })),
        ("read_file", json!({ "path": HOSTILE })),
        (HOSTILE, json!({})),
        ("wait", json!({ "members": ["quick-1"] })),
    ];
    let deploy = Reply::Call(vec![("deploy", json!({ "target": HOSTILE }))]);
    stage.model.script("lead", [Reply::Call(calls), say(HOSTILE), deploy]);
    stage.model.script("quick", [Reply::Refuse(400, HOSTILE)]);

    let printed = [
        stage.run(&[]).exits(0),
        stage.troupe(&["show", "t"]).exits(0),
        stage.troupe(&["show", "t", "--json"]).exits(0),
        stage.troupe(&["show", "t", "lead"]).exits(0),
        stage.troupe(&["show", "t", "quick-1", "--json"]).exits(0),
        stage.run(&[]).exits(3),
    ];
    assert_eq!(printed[2].json()["output"], HOSTILE, "JSON keeps the exact text");
    for done in printed {
        let text = done.out + &done.err;
        let is_code = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
        assert!(text.contains("MARK") && !text.contains(is_code), "{text:?}");
    }
}

#[test]
fn closed_pipes_change_no_exit_code() {
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    let commands = [&RUN[..], &["show", "t", "--json"], &["list"], &["completions", "bash"], &["--help"]];
    for (words, code) in commands.map(|words| (words, 0)).into_iter().chain([(&["show", "ghost", "--json"][..], 1)]) {
        let closed = || io::pipe().unwrap().1;
        Process::of(stage.command(words).stdout(closed()).stderr(closed())).wait().exits(code);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    let full = File::options().write(true).open("/dev/full").unwrap();
    Process::of(stage.command(&RUN).stdout(full)).wait().exits(1).says(&["can't write the result"]);
}

#[test]
fn a_tool_call_that_came_as_text_is_warned_of() {
    let stage = Stage::new();
    stage.model.script("lead", [say(r#"<tool_call>{"name":"charge"}</tool_call>"#)]);
    stage.run(&[]).exits(0).says(&["warning: model m: a tool call came as plain text"]);
    assert!(stage.ledger().is_empty());
}
