//! The task board: claims, blockers and mentions.

use crate::harness::*;

fn create(blocked_by: &[u32]) -> Reply {
    call("task_create", json!({ "subject": "Fix", "description": "It.", "blocked_by": blocked_by }))
}

fn claim(id: u32) -> Reply {
    call("task_claim", json!({ "id": id }))
}

fn update(id: u32, status: &str) -> Reply {
    call("task_update", json!({ "id": id, "status": status }))
}

fn on_board(lead: &Scripted, worker: &Scripted) -> Lead {
    Lead::new(Agent::new("lead", lead).starts([Agent::new("worker", worker)])).board()
}

const WORKERS: [&str; 3] = ["worker-1", "worker-2", "worker-3"];

#[apply(scenario!)]
async fn one_member_wins_a_task_whatever_crashes() {
    let gate = Gate::new();
    let starts = together([create(&[]), start("worker"), start("worker"), start("worker"), wait(&WORKERS)]);
    let (lead, worker) = (script![starts, use_tool("task_list"), end()], script![after(&gate, claim(1)), end()]);
    let mut stage = Stage::begin(on_board(&lead, &worker)).await;
    gate.admit(1);
    stage.until_logged(1, "task_updated").await;
    stage.crash_every_way().await;
    gate.open();

    stage.completes().await;
    let task = &lead.last().result()["tasks"][0];
    assert_eq!((&task["status"], lead.last().results()[0]["id"].take()), (&json!("claimed"), json!(1)));
    assert!(WORKERS.iter().any(|name| task["owner"] == *name));
    for name in WORKERS {
        assert_eq!(worker.last_of(name).codes(), [if task["owner"] == name { "claimed" } else { "already_claimed" }]);
    }
}

#[apply(scenario!)]
async fn a_task_can_be_claimed_only_when_its_blockers_are_done_and_updated_only_by_its_holder() {
    let (calls, codes): (Vec<_>, Vec<_>) = [
        (claim(2), "task_blocked"),
        (update(2, "claimed"), "task_blocked"),
        (update(1, "done"), "forbidden"),
        (claim(1), "claimed"),
        (update(1, "failed"), "updated"),
        (claim(2), "task_blocked"),
        (update(1, "done"), "updated"),
        (claim(1), "already_claimed"),
        (claim(2), "claimed"),
        (update(2, "someday"), "invalid_request"),
        (claim(0), "unknown_task"),
        (create(&[3]), "unknown_task"),
    ]
    .into_iter()
    .unzip();
    let worker = script![together(calls), end()];
    completes(on_board(&script![together([create(&[]), create(&[1]), start("worker")]), end()], &worker)).await;

    assert_eq!(worker.last().codes(), codes);
}

#[apply(scenario!)]
async fn an_ended_members_claims_are_released_and_an_idle_ones_are_kept() {
    for (ending, code) in [(Line::from(rejected("No.")), "claimed"), (end().into(), "already_claimed")] {
        let lead = script![together([create(&[]), delegate(&["worker"])]), claim(1), end()];
        completes(on_board(&lead, &script![claim(1), ending])).await;
        assert_eq!(lead.last().codes()[3], code);
    }
}

#[apply(scenario!)]
async fn a_post_is_mailed_once_to_each_member_that_it_names() {
    let text = "@worker-2, SEE-THIS. Yes, @worker-2! Mail admin@worker-1.org or @ghost.";
    let starts = together([start("worker"), start("worker"), wait(&WORKERS[..2])]);
    let (lead, worker) =
        (script![starts, call("post", json!({ "text": text })), use_tool("task_list"), end()], script![end()]);
    completes(on_board(&lead, &worker)).await;

    let mention = format!(r#"<message from="lead" kind="mention">{text}</message>"#);
    assert_eq!(["worker-1", "worker-2"].map(|name| worker.last_of(name).times(&mention)), [0, 1]);
    let results = lead.last().results();
    assert_eq!(results[3]["undelivered"], json!([{ "name": "ghost", "code": "unknown_member" }]));
    assert_eq!(results[4]["posts"], json!([{ "from": "lead", "text": text }]));
}
