//! What a long conversation writes to the store, and reads back.

use std::sync::atomic::Ordering::Relaxed;

use super::*;

/// The bytes written in so many rounds of 1 KB, and the percentage of their pages that is read to resume after a kill.
async fn measure(rounds: usize) -> (usize, usize) {
    let ((store, counts), last) = (counted(), Gate::new());
    let gate = last.clone();
    let model = long(8000, move |done, _| if done < rounds { fetch_twice(done).into() } else { after(&gate, end()) });

    let lead = Lead::new(fetcher("lead", &model, "x".repeat(500))).budget(Budget::new().turns(10_000).tokens(1 << 40));
    let mut stage = Stage::on(store, lead).await;
    stage.team.submit("Go.").await.accepted();
    last.reached(1).await;
    let (written, request) = (counts.bytes_written.load(Relaxed), model.last());
    counts.pages_read.store(0, Relaxed);
    stage.restart().await;
    last.reached(2).await;
    assert_eq!(model.last().messages(), request.messages());
    (written, 100 * counts.pages_read.load(Relaxed) / counts.pages_written.load(Relaxed))
}

#[apply(scenario!)]
async fn the_log_grows_in_step_with_the_work_and_a_resume_reads_only_its_end() {
    let ((half, _), (whole, read)) = (measure(500).await, measure(1000).await);
    assert!(whole * 10 < half * 22 && whole < 2_000_000, "{half} bytes, then {whole}");
    assert!(read < 25, "{read}% of the pages were read");
}

#[apply(scenario!)]
async fn a_huge_result_is_stored_once_and_sent_cut() {
    let (store, counts) = counted();
    let model = windowed(128_000, script![use_tool("fetch"), use_tool("absent"), end()]);

    let stage = Stage::on(store, fetcher("lead", &model, "x".repeat(10_000_000))).await;
    assert_eq!(stage.team.run("Go.").await.unwrap().text(), "End.");
    assert!((10_000_000..10_100_000).contains(&counts.bytes_written.load(Relaxed)));
    assert!(model.last().heard().len() < 65_000);
}
