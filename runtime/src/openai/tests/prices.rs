//! Look-ups in the bundled table. The URLs here only choose a provider, and nothing is sent to them.

use super::*;
use crate::{
    ModelInfo, Price,
    openai::{
        Settings,
        catalog::{Listing, complete},
    },
};

const OPENAI: &str = "https://api.openai.com/v1";

fn listed(url: &str, settings: Settings) -> ModelInfo {
    complete(&settings, Some(Listing { settings: &settings, url }))
}

fn price(input: f64, cached_input: f64, output: f64) -> Option<Price> {
    Some(Price::per_million(input, output).cached_input(cached_input))
}

#[test]
fn a_known_model_gets_its_window_and_price() {
    for url in [OPENAI, "https://acme.openai.azure.com/openai/v1"] {
        let info = listed(url, Settings::new("gpt-5"));
        assert_eq!((info.context_tokens, info.price), (Some(400_000), price(1.25, 0.125, 10.0)), "{url}");
    }
    assert_eq!(listed(OPENAI, Settings::new("gpt-4")).max_output_tokens, 2048);
}

#[test]
fn what_the_user_sets_outranks_the_table() {
    let info = listed(OPENAI, Settings { price: price(1.0, 1.0, 1.0), ..Settings::new("gpt-5") });
    assert_eq!((info.context_tokens, info.price), (Some(400_000), price(1.0, 1.0, 1.0)));
}

#[test]
fn the_price_is_the_highest_that_a_request_can_meet() {
    let gemini = |window| {
        let settings = Settings { context_tokens: Some(window), ..Settings::new("gemini-2.5-pro") };
        listed("https://generativelanguage.googleapis.com/v1beta/openai", settings).price
    };
    assert_eq!((gemini(200_000), gemini(1_000_000)), (price(1.25, 0.125, 10.0), price(2.5, 0.25, 15.0)), "by size");
    let by_hour = listed("https://api.deepseek.com/v1", Settings::new("deepseek-chat"));
    assert_eq!(by_hour.price, price(0.27, 0.07, 1.1));
    let cache_writes = listed("https://api.anthropic.com/v1", Settings::new("claude-haiku-4-5"));
    assert_eq!(cache_writes.price, price(1.25, 0.1, 5.0));
    let priority = OpenAi::builder("gpt-5").body_field("service_tier", "priority").settings;
    assert_eq!(listed(OPENAI, priority).price, price(2.5, 0.25, 20.0));
}

#[test]
fn an_unknown_model_or_host_has_no_price() {
    assert_eq!(listed(OPENAI, Settings::new("unheard-of")), ModelInfo::new("unheard-of"));
    assert_eq!(listed("https://models.test/v1", Settings::new("gpt-5")), ModelInfo::new("gpt-5"));
    let local = OpenAi::builder("gpt-5").base_url("http://127.0.0.1:1/v1").build().unwrap();
    assert_eq!(local.info(), ModelInfo::new("gpt-5"));
}
