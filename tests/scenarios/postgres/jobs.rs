//! A worker process. It runs whatever teams come its way, and does the jobs that its parent writes to it.

use serde::{Deserialize, Serialize};
use tokio::{sync::mpsc, task::JoinSet};

use super::*;
use crate::real::{child, ledger::Note, workload};

/// What an operator does for one team. Every call has a key, so a job can be done again from its start.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Job {
    Prompt,
    /// Starts a member that never answers, so that the team stays with one worker and calls must come by letter.
    Hold,
    Mail,
    /// Follows the team to the end of its run, approves what it asks, and then cancels the member that holds it.
    Attend,
}

/// Makes a call until it is acknowledged.
async fn insist<T, F: Future<Output = Decided<T>>>(team: &Team, key: &str, call: impl Fn(Team) -> F) {
    while let Err(refusal) = call(team.with_key(key)).await.unwrap() {
        assert!(matches!(refusal.code, Code::Busy | Code::OutcomeUnknown), "{key} of {}: {refusal:?}", team.name());
    }
    Note::Called { team: team.name().into(), key: key.into() }.tell();
}

async fn attend(team: &Team) {
    let (mut items, mut offset, mut is_held, mut approvals) = (std::pin::pin!(team.follow(None)), 0, false, 0);
    while let Some(item) = items.try_next().await.unwrap() {
        offset += 1;
        assert_eq!(item.cursor, Cursor { epoch: 1, offset }, "the feed of {} has a gap or a repeat", team.name());
        Note::shown(team.name(), &item).tell();
        let was_ready = is_held && approvals == 2;
        match &item.event {
            Event::MemberStarted { agent, .. } => is_held |= &**agent == "holder",
            Event::ApprovalAsked { id, .. } => insist(team, id, |team| async move { team.approve(id).await }).await,
            Event::ApprovalDecided { .. } => approvals += 1,
            Event::RunEnded { .. } => return,
            _ => {}
        }
        if is_held && approvals == 2 && !was_ready {
            insist(team, "cancel", |team| async move { team.cancel_member("holder-1").await }).await;
        }
    }
}

async fn work(job: Job, team: &Team) {
    let prompt = || Prompt::new("Go.").budget(Budget::new().turns(1000));
    match job {
        Job::Prompt => insist(team, "prompt", |team| async move { team.submit(prompt()).await }).await,
        Job::Hold => insist(team, "hold", |team| async move { team.start(Start::new("holder", "Stay.")).await }).await,
        Job::Mail => insist(team, "mail", |team| async move { team.send("lead", "Hello.").await }).await,
        Job::Attend => attend(team).await,
    }
}

async fn serve(url: &str, lease: Duration, mut lines: mpsc::Receiver<String>) {
    let runtime = led_by(workload::lead([stuck("holder")])).on(open(url, lease).await).unwrap();
    Note::Opened.tell();
    runtime.resume_all().await.unwrap();
    let mut jobs = JoinSet::new();
    loop {
        tokio::select! {
            Some(done) = jobs.join_next() => Note::Done { job: done.unwrap() }.tell(),
            line = lines.recv() => {
                let Some(line) = line else { break };
                let (id, job, name): (u64, Job, String) = serde_json::from_str(&line).unwrap();
                let team = runtime.team("lead", &name).await.unwrap();
                jobs.spawn(async move {
                    work(job, &team).await;
                    id
                });
            }
        }
    }
    // Only a parent that has failed leaves jobs undone.
    assert!(jobs.is_empty());
    quiet(&runtime).await;
    until(async || runtime.load() == Load::default()).await;
    runtime.shutdown().await;
}

#[test]
#[ignore = "other tests run it as their child"]
fn process() {
    let Some((url, lease)) = child::orders::<(String, Duration)>() else { return };
    let (sender, lines) = mpsc::channel(64);
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.blocking_send(line.unwrap())));
    tokio::runtime::Runtime::new().unwrap().block_on(serve(&url, lease, lines));
}
