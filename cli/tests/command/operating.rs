//! The operator's commands, from a second process and with no run at all.

use serde_json::{Value, json};

use crate::{
    model::{Reply, call, delegate, say},
    stage::{RUN, Stage},
};

fn feed(stage: &Stage, flags: &[&str]) -> Vec<Value> {
    lines(&stage.troupe(&[&["events", "t", "--json"], flags].concat()).exits(0).out)
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_follower_outlives_runs_and_a_kill_while_a_second_terminal_steers() {
    let stage = Stage::new();
    stage.model.script("lead", [Reply::Hang]);
    let killed = stage.spawn(&RUN);
    stage.model.await_requests("lead", 1);
    let follower = stage.spawn(&["events", "t", "--follow", "--json"]);
    assert_eq!(stage.troupe(&["list", "--json"]).exits(0).json()[0]["status"], "running");
    assert_eq!(stage.troupe(&["send", "t", "lead", "NEW-ORDERS", "--json"]).exits(0).json()["needs_resume"], false);
    drop(killed);

    let resumed = stage.spawn(&["resume", "t"]);
    stage.model.await_requests("lead", 2);
    assert!(stage.model.last_heard("lead").contains("NEW-ORDERS"));
    stage.troupe(&["cancel", "t"]).exits(0);
    resumed.wait().exits(5);
    stage.model.script("lead", [say("End.")]);
    stage.run(&[]).exits(0);
    stage.troupe(&["close", "t"]).exits(0);
    assert_eq!(lines(&follower.wait().exits(0).out), feed(&stage, &[]));
    stage.troupe(&["send", "t", "lead", "Hello?"]).exits(1).says(&["team_closed"]);
}

#[test]
fn writes_at_once_with_no_holder_are_recorded_once_for_each_key_under_the_users_name() {
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    stage.run(&[]).exits(0);
    let sends = ["a", "b", "a", "c"].map(|key| stage.spawn(&["send", "t", "lead", "Hi.", "--key", key]));
    for send in sends {
        assert!(send.wait().exits(0).out.ends_with("Go on with: troupe resume t\n"));
    }
    stage.troupe(&["send", "t", "lead", "Other.", "--key", "a"]).exits(1).says(&["idempotency_key_reused"]);
    let sent = feed(&stage, &[]).into_iter().filter(|item| item["call"] == "send");
    assert_eq!(Vec::from_iter(sent.map(|item| item["principal"].clone())), vec![json!(whoami::username().unwrap()); 3]);
    assert_eq!(stage.model.requests("lead").len(), 1);
}

#[test]
fn a_refused_call_adds_nothing_to_a_run_whose_process_has_gone() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    let (process, _tool) = stage.run_until_tool();
    drop(process);
    let before = feed(&stage, &[]);
    stage.troupe(&["approve", "t", "nope"]).exits(1).says(&["unknown_approval"]);
    stage.troupe(&["send", "t", "ghost", "Hi."]).exits(1).says(&["unknown_member"]);
    assert_eq!(feed(&stage, &[]), before);
    assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
    assert!(stage.model.last_heard("lead").contains("interrupted") && stage.ledger().len() == 1);
}

#[test]
fn a_run_does_not_run_another_team_whose_lead_has_the_same_name() {
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    stage.troupe(&["run", "team.toml", "Go.", "--team", "other"]).exits(0);
    stage.model.script("lead", [call("charge"), say("End.")]);
    let (run, tool) = stage.run_until_tool();
    assert_eq!(stage.troupe(&["send", "other", "lead", "Hi.", "--json"]).exits(0).json()["needs_resume"], true);
    drop(tool);
    run.wait().exits(0);
    assert_eq!(stage.troupe(&["show", "other", "--json"]).json()["usage"]["turns"], 1);
}

#[test]
fn a_question_is_answered_by_a_team_at_rest_or_running_and_only_recorded_for_an_unfinished_one() {
    let stage = Stage::new();
    stage.model.script("lead", [delegate(&["quick"]), say("End."), call("charge"), call("deploy")]);
    stage.model.script("quick", ["Done.", "AT-REST", "RUNNING", "LATER"].map(say));
    stage.run(&[]).exits(0);
    let ask = |key| stage.troupe(&["ask", "t", "quick-1", "Why?", "--key", key]);
    assert_eq!(ask("a").exits(0).out, "AT-REST\n");

    let (run, tool) = stage.run_until_tool();
    assert_eq!(ask("b").exits(0).out, "RUNNING\n");
    drop(tool);
    run.wait().exits(3);
    ask("c").exits(3).says(&["troupe resume t\n", "--key c"]);
    stage.troupe(&["resume", "t"]).exits(3);
    assert_eq!(ask("c").exits(0).out, "LATER\n");
    assert_eq!(stage.model.requests("quick").len(), 4);
}

#[test]
fn the_feed_is_cut_by_cursor_and_member_and_its_lines_are_safe() {
    let stage = Stage::new();
    stage.model.script("lead", [delegate(&["quick"]), say("End.")]);
    stage.model.script("quick", [say("Done\x1b[2J")]);
    stage.run(&[]).exits(0);
    let (all, own) = (feed(&stage, &[]), feed(&stage, &["--member", "quick-1"]));
    assert_eq!(own, Vec::from_iter(all.iter().filter(|item| item["member"] == "quick-1").cloned()));
    assert_eq!(feed(&stage, &["--member", "quick-1", "--after", own[0]["cursor"].as_str().unwrap()]), own[1..]);
    stage.troupe(&["events", "t", "--after", "1:999"]).exits(2).says(&["from the future"]);
    stage.troupe(&["events", "t", "--member", "ghost", "--after", "1:1"]).exits(1).says(&["unknown_member"]);

    let readable = stage.troupe(&["events", "t"]).exits(0).out;
    assert_eq!(readable.lines().count(), all.len());
    assert!(readable.contains("quick-1 replied tokens=110 text=Done\\u001b[2J\n"), "{readable}");
}
