//! `demo`, as a user meets it. What it counts is tested beside its code.

use std::{fs, process::Command};

use crate::stage::{Process, Stage};

fn stage() -> Stage {
    let stage = Stage::new();
    ["project/a/one", "project/a/b/two", "project/c/three"].iter().for_each(|path| stage.write(path, "TODO\n"));
    stage
}

#[test]
fn the_demo_names_its_script_prints_a_check_that_agrees_and_leaves_nothing_behind() {
    let stage = stage();
    fs::create_dir(stage.path("tmp")).unwrap();
    let done = Process::of(stage.command(&["demo", "project"]).env("TMPDIR", stage.path("tmp"))).wait();
    let done = done.exits(0).says(&["built-in script"]);
    assert_eq!(done.out, "3 lines say TODO or FIXME.\n  2  a/\n  1  c/\n");

    let checked = Command::new("sh").args(["-c", done.err.lines().last().unwrap()]).output().unwrap();
    assert_eq!(checked.stdout, b"3\n");
    assert!(!stage.path(".troupe").exists());
    assert_eq!(fs::read_dir(stage.path("tmp")).unwrap().count(), 0);
}

#[test]
fn chaos_says_what_it_killed_and_gives_the_same_answer() {
    let stage = stage();
    let chaotic = stage.troupe(&["demo", "project", "--chaos"]).exits(0).says(&["Chaos killed a member's actor"]);
    assert!(!chaotic.err.contains(" 0 times"), "{chaotic:?}");
    assert_eq!(chaotic.out, stage.troupe(&["demo", "project"]).out);
}

#[test]
fn a_store_that_is_named_keeps_each_demo() {
    let stage = stage();
    for words in [["demo", "--json", "--store", ".troupe"], ["--store", ".troupe", "demo", "--json"]] {
        let outcome = stage.troupe(&words).exits(0).json();
        let shown = stage.troupe(&["show", outcome["team"].as_str().unwrap(), "--json"]).exits(0).json();
        assert!(shown["output"].as_str().unwrap().starts_with("3 lines"), "{shown}");
    }
}

#[test]
fn a_folder_that_is_missing_is_bad_input() {
    stage().troupe(&["demo", "nowhere"]).exits(2).says(&["nowhere"]);
}

#[test]
fn the_dashboard_is_not_served_to_other_machines_or_from_a_kept_store() {
    stage().troupe(&["demo", "--dashboard", "--listen", "0.0.0.0:0"]).exits(2).says(&["only this machine"]);
    stage().troupe(&["demo", "--dashboard", "--store", "kept"]).exits(2).says(&["leave out --store"]);
}
