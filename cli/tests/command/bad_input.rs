//! Each mistake gets one message with its cause and its fix.

use std::fs;

use tokio::net::TcpSocket;

use crate::{
    model::say,
    stage::{Done, Process, RUN, Stage},
};

#[track_caller]
fn refused_early(stage: &Stage, done: Done, texts: &[&str]) {
    let done = done.exits(2).says(texts);
    assert_eq!((done.err.matches("error:").count(), &*done.out), (1, ""), "{done:#?}");
    assert!(!stage.path(".troupe").exists(), "a store was made");
}

#[test]
fn a_bad_flag_exits_2_and_makes_no_store() {
    let stage = Stage::new();
    let cases: [(&[&str], &[&str]); 13] = [
        (&["--time", "20"], &["--time", "with its unit"]),
        (&["--time", "0s"], &["--time", "above zero"]),
        (&["more"], &["put it in quotes"]),
        (&["--usd", "-1"], &["--usd", "above zero"]),
        (&["--usd", "inf"], &["--usd", "above zero"]),
        (&["--turns", "0"], &["--turns", "above zero"]),
        (&["--tokens", "1.5"], &["--tokens", "whole number"]),
        (&["--turn", "1"], &["--turns"]),
        (&["--store-wait", "soon"], &["--store-wait"]),
        (&["--store", "mysql://127.0.0.1/db"], &["a store is a folder, or a URL"]),
        (&["--team", "a/b"], &["can't name a team", "letters"]),
        (&["--tenant", ""], &["can't name a tenant"]),
        (&["--workspace", "nowhere"], &["nowhere"]),
    ];
    for (flags, texts) in cases {
        refused_early(&stage, stage.troupe(&[&RUN[..3], flags].concat()), texts);
    }
    refused_early(&stage, stage.troupe(&["run", "team.toml", " "]), &["the prompt is empty"]);
    refused_early(&stage, stage.troupe(&["run", "absent.toml", "Go."]), &["absent.toml"]);
}

#[test]
fn an_endless_prompt_is_refused_at_the_limit() {
    let stage = Stage::new();
    let endless = fs::File::open("/dev/zero").unwrap();
    refused_early(&stage, Process::of(stage.command(&["run", "team.toml", "-"]).stdin(endless)).wait(), &["4 MiB"]);
}

#[test]
fn a_bad_team_file_exits_2_and_makes_no_store() {
    let cases = [
        ("approve =", "aprove =", ["team.toml:13", "aprove"]),
        ("\"read_file\"", "\"read_fil\"", ["team.toml:12", "read_file"]),
        ("http://", "htp://", ["team.toml:6", "http://"]),
    ];
    for (old, new, texts) in cases {
        let stage = Stage::new();
        stage.edit_team(old, new);
        refused_early(&stage, stage.run(&[]), &texts);
        refused_early(&stage, stage.troupe(&["check", "team.toml"]), &texts);
        assert_eq!(stage.run(&["--json"]).json()["code"], "bad_team_file");
    }
}

#[test]
fn a_missing_or_malformed_key_is_named_but_not_shown() {
    let stage = Stage::new();
    refused_early(&stage, Process::of(stage.command(&RUN).env_remove("TEST_KEY")).wait(), &["TEST_KEY"]);
    let done = Process::of(stage.command(&RUN).env("TEST_KEY", "sk-SECRET\nmore")).wait();
    assert!(!done.err.contains("SECRET"));
    refused_early(&stage, done, &["TEST_KEY"]);
}

#[test]
fn a_money_budget_needs_a_price() {
    let stage = Stage::new();
    stage.edit_team("price =", "# price =");
    refused_early(
        &stage,
        stage.run(&["--usd", "1"]),
        &["needs a price", "set its `price` in the team file", "price = {"],
    );
}

#[test]
fn an_unreachable_server_is_named() {
    let stage = Stage::new();
    // A port that is bound, so that nothing else takes it, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    stage.edit_team(&stage.model.url, &url);
    let done = stage.run(&["--quiet"]).exits(1).says(&[&url, "Start the server", "troupe resume t"]);
    assert_eq!(done.err.matches("can't connect").count(), 1, "{done:#?}");
}

#[test]
fn a_newer_or_damaged_store_is_refused_and_nothing_is_lost() {
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    stage.run(&[]).exits(0);
    let cases = [("format", "999", "store_newer", "upgrade"), ("format", "?", "store_damaged", "backup")];
    for (file, content, code, fix) in cases {
        let path = stage.path(".troupe").join(file);
        let whole = fs::read(&path).unwrap();
        fs::write(&path, content).unwrap();
        assert_eq!(stage.run(&["--json"]).exits(1).says(&[fix]).json()["code"], code);
        assert_eq!(stage.troupe(&["list", "--json"]).exits(1).json()["code"], code);
        fs::write(&path, whole).unwrap();
        assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
    }
    stage.write(".troupe/sled/db", "");
    assert_eq!(stage.troupe(&["show", "t", "--json"]).exits(1).json()["code"], "store_damaged");
}

#[test]
fn a_folder_of_other_files_is_not_made_a_store() {
    let stage = Stage::new();
    stage.run(&["--store", "."]).exits(1).says(&["not a Troupe store", "--store"]);
    assert!(!stage.path("lock").exists());
}
