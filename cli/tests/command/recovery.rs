//! Signals, and the death of the process.

use std::io::{self, ErrorKind, Write};

use rustix::process::Signal;

use crate::{
    model::{Reply, call, delegate, say},
    stage::{RUN, Stage, in_time},
};

#[test]
fn a_signal_lets_a_running_tool_finish_and_begins_nothing() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        let stage = Stage::new();
        stage.model.script("lead", [call("charge"), say("End.")]);
        let (mut process, mut tool) = stage.run_until_tool();
        process.signal(signal);
        process.await_note("Letting 1 call finish");
        tool.write_all(b"AFTER-THE-SIGNAL").unwrap();
        drop(tool);
        process.wait().exits(code).says(&["troupe resume t\n"]);
        assert_eq!(stage.model.requests("lead").len(), 1);

        assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
        assert!(stage.model.last_heard("lead").contains("AFTER-THE-SIGNAL"));
        assert_eq!(stage.ledger().len(), 1);
    }
}

#[test]
fn a_second_signal_exits_without_the_tool_and_kills_it() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    let (mut process, mut tool) = stage.run_until_tool();
    process.signal(Signal::TERM);
    process.await_note("Letting 1 call finish");
    process.signal(Signal::INT);
    process.wait().exits(130);

    let fed = in_time(move || io::copy(&mut io::repeat(0), &mut tool));
    assert_eq!(fed.unwrap_err().kind(), ErrorKind::BrokenPipe, "the tool has gone from its gate");
    stage.troupe(&["resume", "t"]).exits(0);
    assert!(stage.model.last_heard("lead").contains("interrupted"));
}

#[test]
fn a_killed_process_resumes_with_no_finished_work_repeated() {
    let stage = Stage::new();
    stage.model.script("lead", [delegate(&["quick", "slow"]), say("End.")]);
    stage.model.script("quick", [call("charge"), say("QUICK-DONE")]);
    stage.model.script("slow", [call("charge"), Reply::Hang]);
    let mut process = stage.spawn(&RUN);
    process.await_note("quick-1: finished");
    stage.model.await_requests("slow", 2);
    drop(process);

    assert!(stage.troupe(&["show", "t"]).exits(0).out.contains("go on with: troupe resume t\n"));
    let listed = &stage.troupe(&["list", "--json"]).exits(0).json()[0];
    assert_eq!((listed["status"].as_str(), listed["members"].as_u64()), (Some("running"), Some(3)));
    stage.model.script("slow", [say("SLOW-DONE")]);
    assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
    assert_eq!(["lead", "quick", "slow"].map(|agent| stage.model.requests(agent).len()), [2, 2, 3]);
    assert_eq!(stage.ledger().len(), 2);
    let heard = serde_json::to_string(&stage.model.requests("lead")[1]).unwrap();
    assert_eq!(["QUICK-DONE", "SLOW-DONE"].map(|report| heard.matches(report).count()), [1, 1]);
}

#[test]
fn a_tool_that_a_kill_interrupted_is_not_run_again() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    let (process, _tool) = stage.run_until_tool();
    drop(process);
    stage.troupe(&["resume", "t"]).exits(0);
    assert!(stage.model.last_heard("lead").contains(r#""status":"interrupted""#));
    assert_eq!(stage.ledger().len(), 1);
}

#[test]
fn a_repeatable_tool_runs_again_under_the_same_key() {
    let stage = Stage::new();
    stage.model.script("lead", [call("fetch"), call("fetch"), say("End.")]);
    let (process, _tool) = stage.run_until_tool();
    drop(process);
    stage.troupe(&["resume", "t"]).exits(0);
    let [first, again, other] = stage.ledger().try_into().unwrap();
    assert!(!first.is_empty() && first == again && again != other, "{first} {again} {other}");
}
