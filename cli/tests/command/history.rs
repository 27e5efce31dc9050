//! Forking, replaying, carrying and dropping teams.

use crate::{
    model::{call, delegate, say},
    stage::{Process, Stage},
};

fn finished() -> Stage {
    let stage = Stage::new();
    stage.model.script("lead", [delegate(&["quick"]), say("End.")]);
    stage.model.script("quick", [call("charge"), say("Done.")]);
    stage.run(&[]).exits(0);
    stage
}

#[test]
fn a_replay_needs_no_key_and_names_the_member_whose_request_differs() {
    let stage = finished();
    let replay = || Process::of(stage.command(&["replay", "t", "--json"]).env_remove("TEST_KEY")).wait();
    assert_eq!(replay().exits(0).json()["requests"], 4);
    stage.edit_team("ROLE:quick", "ROLE:quick, edited");
    assert_eq!(replay().exits(1).json()["difference"]["member"], "quick-1");
    assert_eq!((stage.model.requests("quick").len(), stage.ledger().len()), (2, 1));
}

#[test]
fn a_team_is_carried_to_another_store_and_a_bad_file_makes_none() {
    let stage = finished();
    stage.troupe(&["export", "t", "t.jsonl"]).exits(0);
    stage.troupe(&["export", "t", "t.jsonl"]).exits(1).says(&["name another file"]);
    stage.write("edited.jsonl", &stage.read("t.jsonl").replace("End.", "And."));
    stage.troupe(&["import", "edited.jsonl", "--store", "b"]).exits(2).says(&["edited.jsonl: line ", "checksum"]);
    assert!(!stage.path("b").exists());

    stage.troupe(&["import", "t.jsonl", "--store", "b"]).exits(0);
    assert_eq!(stage.troupe(&["export", "t", "--store", "b"]).exits(0).out, stage.read("t.jsonl"));
    stage.troupe(&["import", "t.jsonl", "--store", "b"]).exits(1).says(&["exists"]);
    stage.troupe(&["import", "t.jsonl", "--store", "b", "--replace"]).exits(0);
}

#[test]
fn an_import_never_runs_the_team_file_that_it_names() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    let (process, _tool) = stage.run_until_tool();
    drop(process);
    stage.troupe(&["delete", "t"]).exits(1).says(&["is running"]);
    stage.troupe(&["export", "t", "t.jsonl"]).exits(0);
    stage.troupe(&["import", "t.jsonl", "--team", "u"]).exits(0);
    stage.troupe(&["resume", "u"]).exits(2).says(&["imported", "--file"]);
    assert_eq!(stage.troupe(&["resume", "u", "--file", "team.toml"]).exits(0).out, "End.\n");
    assert!(stage.model.last_heard("lead").contains("interrupted") && stage.ledger().len() == 1);
}

#[test]
fn a_fork_outlives_its_pruned_original_and_a_shrinking() {
    let stage = finished();
    stage.troupe(&["fork", "t", "u", "--at", "1:9999"]).exits(2).says(&["not in the feed"]);
    stage.troupe(&["fork", "t", "u", "--at", "1:5"]).exits(0);
    assert!(stage.troupe(&["show", "u"]).exits(0).out.contains("Go on with: troupe resume u\n"));
    let prune = |flags: &[&str]| stage.troupe(&[&["prune", "--older-than"], flags].concat()).exits(0).out;
    assert_eq!(prune(&["1h"]), "Deleted 0 teams.\n");
    assert_eq!(prune(&["0s", "--dry-run"]), "t (completed)\nWould delete 1 team.\n");
    assert!(prune(&["0s"]).starts_with("t (completed)\nDeleted 1 team."));
    stage.troupe(&["shrink"]).exits(0);
    stage.troupe(&["show", "t"]).exits(1);
    assert_eq!(stage.troupe(&["resume", "u"]).exits(0).out, "End.\n");
    stage.troupe(&["delete", "u"]).exits(0);
    stage.troupe(&["delete", "u"]).exits(1).says(&["no team named"]);
}
