//! `list`, `show`, `check`, `init` and `completions`.

use serde_json::{Value, json};

use crate::{
    model::{call, delegate, say},
    stage::Stage,
};

fn finished() -> Stage {
    let stage = Stage::new();
    stage.model.script("lead", [delegate(&["quick", "slow"]), say("End.")]);
    stage.model.script("quick", [call("charge"), say("Done.")]);
    stage.model.script("slow", [say("Done.")]);
    stage.run(&[]).exits(0);
    stage
}

#[test]
fn show_draws_the_tree_with_status_and_cost() {
    let expected = "\
t: completed, 3 members, 5 turns, 550 tokens, $0.0015

MEMBER     STATUS  TURNS  TOKENS     COST  SUBTREE
lead       idle        2     220  $0.0006  $0.0015
├ quick-1  idle        2     220  $0.0006
└ slow-1   idle        1     110  $0.0003

End.
";
    assert_eq!(finished().troupe(&["show", "t"]).exits(0).out, expected);
}

#[test]
fn show_gives_a_members_steps_with_their_cost_and_time() {
    let stage = finished();
    let shown = stage.troupe(&["show", "t", "quick-1", "--json"]).exits(0).json();
    let brief =
        |it: &Value| json!([it["kind"], it["name"], it["status"], it["usage"]["usd"], it["duration_ms"].is_u64()]);
    let expected = json!([
        ["mail", "lead", "task", null, false],
        ["turn", "m", "replied", 0.0003, true],
        ["tool", "charge", "returned", null, true],
        ["turn", "m", "replied", 0.0003, true],
        ["member", null, "finished", null, false],
    ]);
    assert_eq!(Value::from_iter(shown["steps"].as_array().unwrap().iter().map(brief)), expected);

    let table = stage.troupe(&["show", "t", "quick-1"]).exits(0).out;
    assert!(table.contains("110  $0.0003  calls charge\n"), "{table}");
    stage.troupe(&["show", "t", "ghost"]).exits(1).says(&["ghost", "unknown_member"]);
}

#[test]
fn list_shows_only_the_tenants_teams() {
    let stage = finished();
    let teams = stage.troupe(&["list", "--json"]).exits(0).json();
    assert_eq!(
        json!([teams[0]["team"], teams[0]["status"], teams[0]["members"], teams[1]]),
        json!(["t", "completed", 3, null])
    );
    assert!(stage.troupe(&["list"]).exits(0).out.contains("\nt     lead  completed        3     550  $0.0015  "));
    assert_eq!(stage.troupe(&["list", "--json", "--tenant", "other"]).exits(0).json(), json!([]));
    stage.troupe(&["show", "t", "--tenant", "other"]).exits(1).says(&["no team named `t`", "troupe list"]);
}

#[test]
fn a_command_that_only_reads_makes_no_store() {
    let stage = Stage::new();
    assert_eq!(stage.troupe(&["list", "--json"]).exits(0).json(), json!([]));
    assert_eq!(stage.troupe(&["check", "team.toml"]).exits(0).out, "team.toml is valid.\n");
    for command in ["show", "resume"] {
        stage.troupe(&[command, "t"]).exits(1).says(&["no store at .troupe", "--store"]);
    }
    assert!(!stage.path(".troupe").exists());
}

#[test]
fn init_writes_a_valid_file_and_never_replaces_one() {
    let stage = Stage::new();
    let mine = stage.read("team.toml");
    stage.troupe(&["init"]).exits(1).says(&["team.toml already exists", "--file"]);
    assert_eq!(stage.read("team.toml"), mine);
    for (words, file) in [
        (&["init", "--file", "new.toml"][..], "new.toml"),
        (&["init", "review"], "review.toml"),
        (&["init", "builders"], "builders.toml"),
    ] {
        stage.troupe(words).exits(0);
        stage.troupe(&["check", file]).exits(0);
    }
    assert_ne!(stage.read("new.toml"), stage.read("review.toml"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Stage::new().troupe(&["completions", shell]).exits(0).out.contains("store-wait"), "{shell}");
    }
}
