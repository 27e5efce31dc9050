//! An opt-in test against a real server with a small window. `docs/models.md` says how to run it.

use super::*;

#[tokio::test]
#[ignore = "needs a real server"]
async fn a_conversation_runs_past_a_real_window_and_finishes() {
    let url = std::env::var("TROUPE_TEST_URL").expect("TROUPE_TEST_URL is the base URL of a local server");
    let name = std::env::var("TROUPE_TEST_MODEL").expect("TROUPE_TEST_MODEL is a model of that server");
    // The window is left to be learnt. A tiny model rambles, so it is stopped after one sentence.
    let model = OpenAi::builder(name).base_url(url).max_output_tokens(128).body_field("stop", json!(["."]));
    let lead = Agent::new("lead", &model.temperature(0.2).build().unwrap()).instructions("Answer in one sentence.");
    let team = Runtime::builder().lead(lead).in_memory().unwrap().team("lead", "long").await.unwrap();
    for day in 1..=6 {
        let notes: String = (1..=60).map(|shelf| format!("Shelf {shelf} holds {} jars. ", shelf * day)).collect();
        let view = team.run(format!("Day {day}. {notes}What is on the shelves?")).await.unwrap();
        assert_eq!((view.status, &view.error), (RunStatus::Completed, &None), "on day {day}");
    }
    let events: Vec<_> = team.events(None).map(|item| item.unwrap().event).collect().await;
    let named = |event: &Event| {
        matches!(event, Event::AttemptFailed { kind: ModelErrorKind::Overflow { context_tokens: Some(_) }, .. })
    };
    assert_eq!(events.iter().filter(|event| named(event)).count(), 1, "one overflow teaches the window");
    assert!(events.iter().any(|event| matches!(event, Event::Compacted { .. })));
}
