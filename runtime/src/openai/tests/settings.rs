//! Settings, and where a key may go. No model here is called.

use std::time::Duration;

use super::*;
use crate::{
    Price,
    openai::{Api, Settings, SettingsError, target::Target},
};

const URL: &str = "http://127.0.0.1:1/v1";

fn environment(variables: &[(&str, &str)]) -> impl Fn(&str) -> Option<String> {
    |wanted| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
}

fn table(lines: &str) -> Result<Settings, toml::de::Error> {
    toml::from_str(&format!("name = 'm'\nbase_url = '{URL}'\n{lines}"))
}

fn key_for(base_url: Option<&str>, variables: &[(&str, &str)]) -> Result<String, SettingsError> {
    let settings = Settings { base_url: base_url.map(Into::into), ..Settings::new("m") };
    Target::new(&settings, None, &environment(variables)).map(|target| target.key().into())
}

#[test]
fn a_table_becomes_a_model() {
    let lines = "api = 'responses'\ncontext_tokens = 9000\nretries = 2\nidle_timeout = '2h'\nfallback = 'other'
        price = { input = 1, cached_input = 0.5, output = 2.0 }\nbody = { provider = { order = ['a'] } }";
    let settings = table(lines).unwrap();
    assert_eq!((settings.api, settings.fallback.as_deref()), (Some(Api::Responses), Some("other")));
    assert_eq!(
        (settings.total_limit(), &settings.body["provider"]),
        (Duration::from_hours(2), &json!({ "order": ["a"] }))
    );
    let spare = OpenAi::builder("spare").base_url(URL).build().unwrap();
    let model = Builder::from(settings).fallback(spare).build().unwrap();
    let info = model.info();
    assert_eq!((info.context_tokens, info.max_output_tokens, info.retries), (Some(9000), 2250, 2));
    assert_eq!(info.price, Some(Price::per_million(1.0, 2.0).cached_input(0.5)));
    assert_eq!(&*model.fallback().unwrap().info().name, "spare");
}

#[test]
fn a_table_that_does_not_parse_says_what_is_expected() {
    let cases = [
        ("api_key = 'x'", "api_key_env"),
        ("idle_timeout = 5", "like \"30s\""),
        ("timeout = 'soon'", "like \"30s\""),
        ("price = 2", "like { input"),
        ("price = { input = -1, output = 1 }", "zero or more"),
        ("api = 'soap'", "responses"),
    ];
    for (line, words) in cases {
        let error = table(line).unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}

#[test]
fn a_setting_that_cannot_work_is_named_and_shows_no_secret() {
    let model = || OpenAi::builder("m").base_url(URL);
    let cases = [
        (OpenAi::builder(" ").base_url(URL), "name", "blank"),
        (model().base_url("localhost:8080"), "base_url", "\"localhost:8080\") is not an http"),
        (model().base_url("127.0.0.1/v1?key=secret"), "base_url", "is not an http"),
        (model().base_url("http://me:secret@127.0.0.1/v1"), "base_url", "password"),
        (model().base_url("http://127.0.0.1/v1/chat/completions/"), "base_url", "remove that part"),
        (model().api_key("secret\nsecret"), "api_key_env", "line break"),
        (model().api_key_env("TWO_LINES"), "api_key_env", "the key in TWO_LINES"),
        (model().api_key_env("MISSING_KEY"), "api_key_env", "MISSING_KEY is not set"),
        (model().api_key_env("sk-secret"), "api_key_env", "not the key"),
        (model().header("x-a", "secret\r\nx-b: 1"), "headers", "line break"),
        (model().header("Bearer secret", ""), "headers", "letters"),
        (model().header("Content-Length", "1"), "headers", "sets itself"),
        (model().body_field("max_tokens", 1), "body", "`max_tokens`"),
        (model().context_tokens(100).max_output_tokens(100), "max_output_tokens", "no room"),
        (model().idle_timeout(Duration::ZERO), "idle_timeout", "zero"),
        (model().max_concurrent(0), "max_concurrent", "zero"),
        (model().temperature(f64::NAN), "temperature", "not a number"),
        (model().overflow_pattern(" "), "overflow_patterns", "blank"),
        (model().api(Api::Responses).cache_hints(true), "cache_hints", "only with"),
    ];
    for (builder, setting, words) in cases {
        let error = builder.build_in(&environment(&[("TWO_LINES", "secret\nsecret")])).unwrap_err();
        assert_eq!(error.setting(), setting);
        assert!(error.to_string().contains(words) && !format!("{error:?}").contains("secret"), "{error}");
    }
}

#[test]
fn the_default_key_goes_only_to_openai_and_the_default_url() {
    let both = [("OPENAI_API_KEY", "key"), ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1/")];
    for url in [None, Some(URL), Some("https://api.openai.com/v1")] {
        assert_eq!(key_for(url, &both).unwrap(), "key", "{url:?}");
    }
    for url in [
        "http://127.0.0.1:2/v1",
        "http://127.0.0.1:1/other",
        "http://api.openai.com/v1",
        "https://api.openai.com.test/v1",
    ] {
        assert_eq!(key_for(Some(url), &both).unwrap(), "", "{url}");
    }
}

#[test]
fn only_openai_needs_the_default_key() {
    assert_eq!(key_for(None, &[("OPENAI_BASE_URL", URL)]).unwrap(), "");
    assert!(key_for(None, &[]).unwrap_err().to_string().starts_with("OPENAI_API_KEY is not set"));
}

#[test]
fn a_bad_default_url_matters_only_to_models_that_use_it() {
    let bad = [("OPENAI_BASE_URL", "nowhere")];
    assert!(key_for(None, &bad).unwrap_err().to_string().starts_with("OPENAI_BASE_URL"));
    assert_eq!(key_for(Some(URL), &bad).unwrap(), "");
}
