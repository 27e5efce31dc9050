//! Runs, their outcomes and their exit codes.

use std::fs::File;

use serde_json::json;
use troupe::{Agent, Runtime, testing::Scripted};

use crate::{
    model::{Reply, call, delegate, say},
    stage::{Process, RUN, Stage},
};

#[test]
fn the_answer_goes_to_stdout_and_progress_to_stderr() {
    let stage = Stage::new();
    stage.model.script("lead", [delegate(&["quick"]), say("One."), say("Two.")]);
    stage.model.script("quick", [call("charge"), say("Done.")]);
    let progress = ["quick-1: started by lead\n", "quick-1: calls charge\n", "t: completed, 2 members, 4 turns"];
    assert_eq!(stage.run(&[]).exits(0).says(&progress).out, "One.\n");

    let second = stage.run(&[]).exits(0).says(&["lead: finished", "this run: 1 turn, 110 tokens"]);
    assert_eq!(second.out, "Two.\n");
    assert!(!second.err.contains("quick-1"), "the first run's progress is not repeated");
    assert_eq!(stage.run(&["--quiet"]).exits(0).err, "");
}

#[test]
fn json_has_the_outcome_and_the_tree_with_its_cost() {
    let stage = Stage::new();
    stage.model.script("lead", [delegate(&["quick"]), say("End.")]);
    stage.model.script("quick", [say("Done.")]);
    let view = stage.run(&["--json"]).exits(0).json();
    let expected = [
        ("/team", json!("t")),
        ("/status", json!("completed")),
        ("/output", json!("End.")),
        ("/error", json!(null)),
        ("/pending", json!([])),
        ("/usage/turns", json!(3)),
        ("/usage/input_tokens", json!(300)),
        ("/usage/output_tokens", json!(30)),
        ("/usage/usd", json!(0.0009)),
        ("/members/0/parent", json!(null)),
        ("/members/0/usage/usd", json!(0.0006)),
        ("/members/0/total/usd", json!(0.0009)),
        ("/members/1/name", json!("quick-1")),
        ("/members/1/agent", json!("quick")),
        ("/members/1/parent", json!("lead")),
        ("/members/1/status", json!("idle")),
    ];
    for (path, value) in expected {
        assert_eq!(view.pointer(path), Some(&value), "{path}");
    }
    assert_eq!(stage.troupe(&["show", "t", "--json"]).exits(0).json(), view);
}

#[test]
fn each_run_without_a_name_is_a_new_team() {
    let stage = Stage::new();
    stage.model.script("lead", [say("First."), say("Second.")]);
    let names = [(); 2].map(|()| {
        let done = stage.troupe(&["run", "team.toml", "Go.", "--json"]).exits(0);
        let view = done.json();
        assert_eq!(view["output"], "First.");
        done.says(&[&format!("New team: {}\n", view["team"].as_str().unwrap())]);
        view["team"].clone()
    });
    assert_ne!(names[0], names[1]);
}

#[test]
fn a_dash_reads_the_prompt_from_stdin() {
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    stage.write("prompt", "FROM-STDIN");
    Process::of(stage.command(&["run", "team.toml", "-"]).stdin(File::open(stage.path("prompt")).unwrap()))
        .wait()
        .exits(0);
    assert!(stage.model.last_heard("lead").contains("FROM-STDIN"));
}

#[test]
fn a_refused_key_exits_1_and_the_run_resumes() {
    let stage = Stage::new();
    stage.model.script("lead", [Reply::Refuse(401, "Incorrect key.")]);
    let place = ["--store", "my store", "--tenant", "acme"];
    let way_on = "troupe resume t --store 'my store' --tenant acme\n";
    assert_eq!(stage.run(&place).exits(1).says(&["Incorrect key", "TEST_KEY", way_on]).out, "");
    stage.model.script("lead", [say("End.")]);
    assert_eq!(stage.troupe(&[&["resume", "t"][..], &place].concat()).exits(0).out, "End.\n");
}

#[test]
fn a_parked_run_exits_3_until_each_call_is_decided() {
    let stage = Stage::new();
    stage.model.script("lead", [call("deploy"), call("deploy"), say("End.")]);
    let parked = stage.run(&["--json"]).exits(3);
    let first = parked.json()["pending"][0]["id"].as_str().unwrap().to_owned();
    parked.says(&["lead calls deploy {}", &format!("troupe approve t {first}\n")]);
    stage.troupe(&["approve", "t", &first]).exits(0);
    assert_eq!(stage.troupe(&["approve", "t", &first, "--json"]).exits(1).json()["status"], "refused");

    let second = stage.troupe(&["resume", "t", "--json"]).exits(3).json()["pending"][0]["id"].clone();
    stage.troupe(&["deny", "t", second.as_str().unwrap(), "--reason", "NOT-TODAY"]).exits(0);
    stage.troupe(&["resume", "t"]).exits(0);
    assert!(stage.model.last_heard("lead").contains("NOT-TODAY"));
    assert_eq!(stage.ledger().len(), 1);
}

#[test]
fn each_spent_budget_exits_4_and_a_raise_goes_on() {
    for (flag, low, high) in [("--turns", "1", "2"), ("--tokens", "1", "100_000"), ("--usd", "0.0001", "$1")] {
        let stage = Stage::new();
        stage.model.script("lead", [call("charge"), say("End.")]);
        stage.run(&[flag, low]).exits(4).says(&["budget_exhausted", &format!("troupe resume t {flag} ")]);
        stage.troupe(&["resume", "t"]).exits(4);
        stage.run(&[flag, high]).exits(1).says(&[&format!("troupe resume t {flag} "), "troupe cancel t"]);
        assert_eq!(stage.troupe(&["resume", "t", flag, high]).exits(0).out, "End.\n");
        assert_eq!((stage.model.requests("lead").len(), stage.ledger().len()), (2, 1), "{flag}");
    }
}

#[test]
fn spent_time_is_raised_by_its_flag() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    stage.run(&["--time", "1ms"]).exits(4).says(&["troupe resume t --time TIME\n"]);
    assert_eq!(stage.troupe(&["resume", "t", "--time", "1h"]).exits(0).out, "End.\n");
}

#[test]
fn the_lead_s_own_budget_is_raised_in_the_file() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    stage.edit_team("[agents.lead]", "[agents.lead]\nbudget = { turns = 1 }");
    stage.run(&[]).exits(4).says(&["lead's `budget` in the team file", "troupe resume t\n"]);
}

#[tokio::test]
async fn a_cancelled_run_exits_5() {
    let stage = Stage::new();
    stage.model.script("lead", [call("deploy")]);
    stage.run(&[]).exits(3);
    let runtime = Runtime::builder().open(stage.path(".troupe")).await.unwrap();
    runtime.existing("t").cancel().await.unwrap().unwrap();
    runtime.shutdown().await;
    assert_eq!(stage.troupe(&["resume", "t", "--json"]).exits(5).json()["status"], "cancelled");
}

#[tokio::test]
async fn a_team_that_was_made_in_rust_resumes_only_with_a_file() {
    let stage = Stage::new();
    let model = Scripted::new([troupe::Reply::call("nothing", json!({}))]);
    let runtime = Runtime::builder().lead(Agent::new("lead", &model)).open(stage.path(".troupe")).await.unwrap();
    let prompt = troupe::Prompt::new("Go.").budget(troupe::Budget::new().turns(1));
    runtime.team("lead", "t").await.unwrap().run(prompt).await.unwrap();
    runtime.shutdown().await;

    stage.troupe(&["resume", "t"]).exits(2).says(&["team file", "--file"]);
    assert!(stage.troupe(&["show", "t"]).exits(0).out.contains("its own program, or troupe resume t --file FILE"));
    stage.model.script("lead", [say("End.")]);
    assert_eq!(stage.troupe(&["resume", "t", "--file", "team.toml", "--turns", "2"]).exits(0).out, "End.\n");
}

#[test]
fn the_workspace_flag_is_remembered_when_resuming_from_elsewhere() {
    let stage = Stage::new();
    stage.write("work/notes.txt", "IN-WORK");
    stage.write("elsewhere/notes.txt", "ELSEWHERE");
    stage.model.script("lead", [Reply::Refuse(401, "No.")]);
    stage.run(&["--workspace", "work"]).exits(1);
    stage.model.script("lead", [Reply::Call(vec![("read_file", json!({ "path": "notes.txt" }))]), say("End.")]);
    let mut resume = stage.command(&["resume", "t", "--store", "../.troupe"]);
    Process::of(resume.current_dir(stage.path("elsewhere"))).wait().exits(0);
    assert!(stage.model.last_heard("lead").contains("IN-WORK"));
}

#[test]
fn a_finished_run_resumes_without_its_team_file() {
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    stage.run(&[]).exits(0);
    std::fs::remove_file(stage.path("team.toml")).unwrap();
    assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
    assert_eq!(stage.model.requests("lead").len(), 1);
}

#[test]
fn a_second_run_names_the_holder_and_waits_for_the_store() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    let (first, tool) = stage.run_until_tool();
    let holder = format!("process {} holds the store", first.id());

    let impatient = stage.run(&["--store-wait", "0s", "--json"]).exits(1).says(&[&holder, "another with --store"]);
    assert_eq!(impatient.json()["code"], "store_busy");

    let mut second = stage.spawn(&RUN);
    second.await_note(&holder);
    drop(tool);
    first.wait().exits(0);
    assert_eq!(second.wait().exits(0).out, "End.\n");
}
