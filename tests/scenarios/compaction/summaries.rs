//! When a summary is written, and what it must not lose.

use std::collections::BTreeSet;

use super::*;

#[apply(scenario!)]
async fn a_conversation_is_compacted_before_its_window_is_full() {
    let model = fetching(4000, 40);
    let stage = Stage::begin(fetcher("lead", &model, "x".repeat(500))).await;
    let view = stage.completes().await;

    let summaries = stage.logged("compacted").await.len();
    assert!((2..10).contains(&summaries), "{summaries} summaries");
    assert_eq!(view.usage.turns as usize, 41 + summaries, "a summary is paid for like any turn");
    assert_eq!(stage.logged("tool_ended").await.len(), 80, "nothing leaves the log");
    assert!(model.requests().iter().all(|request| tokens(request) <= 4000));
    assert!(model.last().task().starts_with("Go.") && model.last().times(SUMMARY) == 1);
    assert_sound(&stage, &model).await;
}

#[apply(scenario!)]
async fn an_overflow_is_compacted_whether_or_not_it_names_the_window() {
    for (named, most_refusals) in [(Some(4000), 1), (None, 3)] {
        let model = windowed(
            100_000,
            Scripted::with(move |request| match (request.purpose(), rounds(request)) {
                _ if tokens(request) > 4000 => Line::from(overflow(named)),
                (Purpose::Summary, _) => summary(request).into(),
                (_, 40) => end().into(),
                (_, done) => fetch_twice(done).into(),
            }),
        );
        let stage = Stage::begin(fetcher("lead", &model, "x".repeat(500))).await;
        stage.completes().await;
        assert!((1..=most_refusals).contains(&stage.logged("attempt_failed").await.len()), "{named:?}");
        assert_sound(&stage, &model).await;
    }
}

#[apply(scenario!)]
async fn a_count_of_tokens_as_high_as_can_be_leads_to_a_summary() {
    let model = long(4000, |done, _| if done == 0 { fetch_twice(0).using(Tokens::new(u64::MAX, 1)) } else { end() });
    let stage = Stage::begin(fetcher("lead", &model, "x".into())).await;
    assert_eq!(stage.completes().await.usage.input_tokens, u64::MAX);
    assert_eq!(model.last().times(SUMMARY), 1);
}

#[apply(scenario!)]
async fn a_request_that_never_fits_fails_after_a_few_tries() {
    let model = long(100_000, |done, _| if done < 3 { Line::from(fetch_twice(done)) } else { overflow(None).into() });
    let view = Stage::begin(fetcher("lead", &model, "x".into())).await.outcome().await;
    assert_eq!((view.status, &*view.error.unwrap().code), (RunStatus::Failed, "context_overflow"));
    assert!(model.calls() < 10, "{} calls", model.calls());
}

#[apply(scenario!)]
async fn wherever_the_cut_falls_calls_keep_their_results_and_the_team_is_remembered() {
    let mut cuts = BTreeSet::new();
    for window in (600..6000).step_by(400) {
        let (first, next) = (Gate::new(), Gate::new());
        let gates = (first.clone(), next.clone());
        let model = long(100_000, move |done, request| match done {
            _ if request.times(SUMMARY) > 0 => after(&gates.1, end()),
            0 => after(
                &gates.0,
                (0..2).fold(fetch_twice(0), |reply, _| {
                    reply.and_call("start", json!({ "agent": "stuck", "task": "Work." }))
                }),
            ),
            1..6 => fetch_twice(done).into(),
            _ => overflow(Some(window)).into(),
        });
        let middle = fetcher("middle", &model, "x".repeat(150)).starts([stuck("stuck")]);
        let lead = Agent::new("lead", &script![delegate(&["middle"]), end()]).starts([middle]);
        let stage = Stage::begin(lead).await;
        first.reached(1).await;
        let ask = stage.team.submit_ask("middle-1", "How far?", None).await.accepted();
        first.open();
        next.reached(1).await;

        let compacted = model.last();
        assert_has(compacted.task(), &["Work.", "stuck-1: running", "stuck-2: running", &format!("ask_id=\"{ask}\"")]);
        cuts.insert(compacted.replies());
        stage.kill("middle-1").await;
        next.reached(2).await;
        assert_eq!(model.last().messages(), compacted.messages(), "with a window of {window}");
        assert_eq!(stage.logged("compacted").await.len(), 1);
        assert_sound(&stage, &model).await;
    }
    assert_eq!(cuts, (0..6).collect(), "each number of replies was kept once");
}

#[apply(scenario!)]
async fn an_empty_summary_replaces_nothing() {
    for useless in [say(" \n"), use_tool("fetch")] {
        let tries = std::sync::atomic::AtomicUsize::new(0);
        let model = windowed(
            4000,
            Scripted::with(move |request| match request.purpose() {
                Purpose::Summary if tries.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0 => useless.clone(),
                Purpose::Summary => summary(request),
                Purpose::Work if request.times(SUMMARY) > 0 => end(),
                Purpose::Work => fetch_twice(rounds(request)),
            }),
        );
        let stage = Stage::begin(fetcher("lead", &model, "x".repeat(500))).await;
        stage.until_logged(1, "attempt_failed").await;
        assert!(stage.logged("compacted").await.is_empty());
        stage.advance(MINUTE);
        stage.completes().await;
        let [.., empty, again, _] = &model.requests()[..] else { panic!("too few requests") };
        assert_eq!((again.purpose(), again.messages()), (Purpose::Summary, empty.messages()));
        assert_sound(&stage, &model).await;
    }
}

#[apply(scenario!)]
async fn mail_and_prompts_that_arrive_around_a_summary_are_read_once_whatever_crashes() {
    for crash in Crash::ALL {
        let gates = [Gate::new(), Gate::new(), Gate::new(), Gate::new()];
        let [before, refused, summing, next] = gates.clone();
        let model = windowed(
            100_000,
            Scripted::with(move |request| match (request.purpose(), request.times(SUMMARY), rounds(request)) {
                (Purpose::Summary, ..) => after(&summing, summary(request)),
                (_, 0, 0) => after(&before, fetch_twice(0)),
                (_, 0, _) => after(&refused, overflow(Some(4000))),
                _ => after(&next, end()),
            }),
        );
        let mut stage = Stage::begin(fetcher("lead", &model, "x".into())).await;
        let texts = ["mail in the refused request", "mail during the refusal", "mail during the summary"];
        for (gate, text) in gates.iter().zip(texts) {
            gate.reached(1).await;
            stage.team.send("lead", text).await.accepted();
            if text == texts[2] {
                stage.team.submit("a queued prompt").await.accepted();
            }
            gate.open();
        }
        gates[3].reached(1).await;
        let compacted = model.last();
        stage.crash(crash).await;
        gates[3].reached(2).await;
        assert_eq!(model.last().messages(), compacted.messages(), "{crash:?}");
        gates[3].open();
        stage.until_logged(2, "run_ended").await;
        assert_eq!(texts.map(|text| model.last().times(text)), [1; 3]);
        assert_eq!(model.last().times("a queued prompt"), 1);
        assert_sound(&stage, &model).await;
    }
}

#[apply(scenario!)]
async fn a_prompt_that_overflows_the_window_outlives_a_crash_after_the_summary() {
    let next = Gate::new();
    let gate = next.clone();
    let model = long(100_000, move |_, request| match (request.replies(), request.times(SUMMARY)) {
        (0, 0) => end().into(),
        (_, 0) => overflow(Some(4000)).into(),
        _ => after(&gate, end()),
    });
    let mut stage = Stage::begin(Agent::new("lead", &model)).await;
    stage.completes().await;
    let prompt = "A long prompt. ".repeat(300) + "Its end.";
    stage.team.submit(&*prompt).await.accepted();
    next.reached(1).await;
    stage.restart().await;
    next.reached(2).await;
    assert!(model.last().heard().ends_with(&prompt));
}

#[apply(scenario!)]
async fn a_fault_at_any_step_of_a_compacting_run_changes_nothing() {
    let lead = || fetcher("lead", &fetching(1500, 8), "x".repeat(500));
    let summarised = |view: &TeamView| assert!(view.text() == "End." && view.usage.turns > 9);
    let kills = |fault: &Fault| matches!(fault, Fault::KillMember(_) | Fault::KillProcessAfter);
    Sweep::new(lead, "Go.").faults(kills).expect(summarised).run().await.unwrap();
}
