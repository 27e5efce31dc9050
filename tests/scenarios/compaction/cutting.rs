//! Text that is too large for a conversation, and reading it back.

use super::*;

/// Characters of every width, so that most places are inside one.
fn large(pieces: usize) -> String {
    (0..pieces).map(|n| format!("é€🎭{n}")).collect()
}

/// The id in the last mark of a cut.
fn id_in(text: &str) -> &str {
    text.rsplit_once("read_output(id=").unwrap().1.split(['"', '\\']).find(|part| !part.is_empty()).unwrap()
}

/// A model that does `first`, and then reads whatever was cut from start to end.
fn reading(first: Reply) -> Scripted {
    let read = move |request: &Request| {
        let (heard, last) = (request.heard(), request.messages().last().unwrap().text());
        let offset = last.rsplit_once("read on with offset=").map(|(_, rest)| rest.trim_end_matches(']'));
        match offset.map_or(0, |offset| offset.parse().unwrap()) {
            _ if request.replies() == 0 => first.clone(),
            _ if last.ends_with("the end]") || !heard.contains("read_output(id=") => end(),
            offset => call("read_output", json!({ "id": id_in(&heard), "offset": offset })),
        }
    };
    windowed(20_000, Scripted::with(read))
}

/// The pages that a model read, joined.
fn pages(model: &Scripted) -> String {
    model.last().messages().iter().filter_map(|message| Some(message.text().rsplit_once("\n[bytes ")?.0)).collect()
}

#[apply(scenario!)]
async fn a_large_result_is_cut_between_characters_and_can_be_read_whole() {
    for shift in 0..10 {
        let (whole, model) = ("x".repeat(shift) + &large(2000), reading(use_tool("fetch")));
        let stage = Stage::begin(fetcher("lead", &model, whole.clone())).await;
        stage.completes().await;
        let last = model.last();
        let (kept, mark) = last.messages()[2].text().rsplit_once('\n').unwrap();
        assert!(whole.starts_with(kept) && (9000..10_000).contains(&kept.len()));
        assert_has(mark, &[&format!("of {} bytes", whole.len()), &format!("offset={}", kept.len())]);
        assert!(pages(&model) == whole);
        assert_sound(&stage, &model).await;
    }
}

#[apply(scenario!)]
async fn a_large_report_is_cut_and_can_be_read_whole_from_a_wait_or_from_mail() {
    for first in [delegate(&["writer"]), start("writer")] {
        let (whole, model) = (large(2000), reading(first));
        completes(Agent::new("lead", &model).starts([saying("writer", &whole)])).await;
        assert!(model.last().messages().iter().all(|message| message.text().len() < 10_500));
        assert!(pages(&model).contains(&whole));
    }
}

#[apply(scenario!)]
async fn mail_that_was_cut_for_a_larger_window_is_cut_again_for_the_real_one() {
    let model = long(100_000, |_, request| match request.replies() + request.times(SUMMARY) {
        0 => Line::from(start("writer")),
        _ if tokens(request) > 4000 => overflow(Some(4000)).into(),
        _ => end().into(),
    });
    let stage = Stage::begin(Agent::new("lead", &model).starts([saying("writer", &large(3000))])).await;
    stage.completes().await;
    assert_has(model.last().heard(), &[SUMMARY, &large(100), "read_output(id="]);
    assert_sound(&stage, &model).await;
}

#[apply(scenario!)]
async fn a_large_result_is_measured_against_the_real_window_and_so_is_read_before_any_summary() {
    let refused = std::sync::atomic::AtomicBool::new(false);
    let model = long(100_000, move |done, _| match done {
        _ if !refused.swap(true, std::sync::atomic::Ordering::SeqCst) => Line::from(overflow(Some(4000))),
        0 => fetch_twice(0).into(),
        _ => end().into(),
    });
    let stage = Stage::begin(fetcher("lead", &model, large(9000))).await;
    stage.completes().await;
    assert_eq!(stage.logged("attempt_failed").await.len(), 1);
    assert_eq!((model.last().times(SUMMARY), model.last().times("read_output(id=")), (0, 2));
    assert_sound(&stage, &model).await;
}

#[apply(scenario!)]
async fn a_task_too_long_to_keep_beside_a_summary_can_still_be_read() {
    let model = long(4000, |done, request| match request.times(SUMMARY) {
        0 => fetch_twice(done),
        _ if request.times("the end]") > 0 => end(),
        _ => call("read_output", json!({ "id": id_in(request.task()), "offset": 2500 })),
    });
    let stage = Stage::new(fetcher("lead", &model, "x".repeat(500))).await;
    stage.team.run("Go. ".repeat(700) + "And the last word.").await.unwrap();
    assert_has(pages(&model), &["And the last word."]);
}

#[apply(scenario!)]
async fn a_member_reads_only_its_own_log() {
    let every_id = together((0..60).map(|id| call("read_output", json!({ "id": id.to_string() }))));
    let model = script![delegate(&["keeper"]), every_id, end()];
    let keeper = fetcher("keeper", &script![use_tool("fetch"), say("Reported.")], "SECRET".into());
    let stage = Stage::begin(Agent::new("lead", &model).starts([keeper])).await;
    stage.completes().await;
    let place = stage.feed().await.iter().position(|item| json!(item)["result"] == "SECRET");
    assert!(place.unwrap() < 60);
    assert_eq!(model.last().times("SECRET"), 0);
    assert!(model.last().times("Reported.") > 1, "its own records can be read");
}

#[apply(scenario!)]
async fn many_large_results_of_one_reply_are_read_and_not_summarised() {
    let model = long(
        32_000,
        |_, request| {
            if request.replies() == 0 { together((0..8).map(|_| use_tool("fetch"))) } else { end() }
        },
    );
    completes(fetcher("lead", &model, "word ".repeat(10_000))).await;

    assert_eq!((model.calls(), model.last().times("read_output(id=")), (2, 8));
}
