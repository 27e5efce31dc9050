//! `check --live`.

use crate::{
    model::{Reply, say},
    stage::Stage,
};

const LIVE: [&str; 3] = ["check", "team.toml", "--live"];

#[test]
fn only_a_live_check_calls_a_model_and_only_once() {
    let stage = Stage::new();
    stage.model.script("", [say("OK")]);
    stage.troupe(&LIVE[..2]).exits(0);
    let done = stage.troupe(&LIVE).exits(0);
    assert!(done.out.starts_with("default: ok: `m` answers"), "{done:?}");
    assert_eq!(stage.model.requests("").len(), 1);
    assert!(!stage.path(".troupe").exists());
}

#[test]
fn a_live_check_says_what_is_wrong_with_each_model() {
    let stage = Stage::new();
    let spare = format!("[models.spare]\nname = 's'\nbase_url = '{}'\napi_key_env = 'UNSET_KEY'\n", stage.model.url);
    stage.edit_team("[agents.lead]", &format!("{spare}[agents.lead]"));
    stage.model.script("", [Reply::Refuse(401, "sk-test-4f1c9a is no key")]);
    let found = stage.troupe(&[&LIVE[..], &["--json"]].concat()).exits(1).json();
    let message = |place: usize| found["models"][place]["message"].as_str().unwrap();
    assert!(message(0).contains("401: *** is no key") && message(0).contains("TEST_KEY"), "{found}");
    assert!(message(1).contains("UNSET_KEY"), "{found}");
    assert_eq!(found["status"], "failed");
}

#[test]
fn an_empty_reply_fails_a_live_check_as_it_would_a_run() {
    let stage = Stage::new();
    stage.model.script("", [say("")]);
    let done = stage.troupe(&LIVE).exits(1);
    assert!(done.out.starts_with("default: failed: the reply was empty"), "{done:?}");
}
