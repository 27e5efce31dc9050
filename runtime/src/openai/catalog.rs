//! Windows and prices of hosted models, from the table that `genai-prices` bundles.

use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use troupe_rules::{ModelInfo, Price};

use super::{Settings, target::Target};
use crate::http_client::is_loopback;

/// What the settings say of a model, then what the table says, then the defaults.
pub(super) fn describe(settings: &Settings, target: &Target) -> ModelInfo {
    // Decoding the table is slow, and it lists only public HTTPS hosts.
    let worth_asking = target.url.scheme() == "https"
        && !is_loopback(&target.url)
        && (settings.price.is_none() || settings.context_tokens.is_none());
    complete(settings, worth_asking.then_some(Listing { settings, url: &target.shown }))
}

pub(super) fn complete(settings: &Settings, listing: Option<Listing<'_>>) -> ModelInfo {
    let mut info = ModelInfo::new(settings.name.as_str());
    info.context_tokens = settings.context_tokens.or_else(|| listing?.window()).or(info.context_tokens);
    let window = info.context_tokens.unwrap_or(u64::MAX);
    info.max_output_tokens = settings.max_output_tokens.unwrap_or(info.max_output_tokens.min(window.div_ceil(4)));
    info.price = settings.price.or_else(|| listing?.price(window));
    info.retries = settings.retries.unwrap_or(info.retries);
    info
}

/// A model's place in the table. The URL chooses the provider, so a name alone never gives a price.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pub(super) settings: &'a Settings,
    pub(super) url: &'a str,
}

impl Listing<'_> {
    fn window(self) -> Option<u64> {
        let found = self.quote(&Usage::new(), SystemTime::now())?;
        // A provider that resells another's model has no entry of its own for it.
        let table = Calculator::bundled();
        let own = table.providers().filter(|provider| provider.id() == found.provider_id);
        let mut models = own.chain(table.providers()).flat_map(|provider| provider.models());
        models.find(|model| model.id() == found.model_id)?.context_window()
    }

    /// The highest rates that a request can meet, since budgets are ceilings: those of a full window, at any hour.
    fn price(self, window: u64) -> Option<Price> {
        let tokens = window as f64;
        let input = (UsageKey::INPUT_TOKENS, tokens);
        let now = SystemTime::now();
        let rate = |usage: Usage, part: fn(PriceCalculation) -> f64| {
            let mut quotes = (0..24).map(|hour| self.quote(&usage, now + Duration::from_hours(hour)));
            quotes.try_fold(0.0, |most: f64, quote| Some(most.max(part(quote?) * 1e6 / tokens)))
        };
        let plain = rate(Usage::from([input.clone()]), |quote| quote.input_price)?;
        let written =
            rate(Usage::from([input.clone(), (UsageKey::CACHE_WRITE_TOKENS, tokens)]), |quote| quote.input_price)?;
        let cached =
            rate(Usage::from([input.clone(), (UsageKey::CACHE_READ_TOKENS, tokens)]), |quote| quote.input_price)?;
        let output = rate(Usage::from([input, (UsageKey::OUTPUT_TOKENS, tokens)]), |quote| quote.output_price)?;
        // An entry with no rates for tokens may be free, or only unpriced.
        (plain + output > 0.0).then(|| Price::per_million(plain.max(written), output).cached_input(cached))
    }

    fn quote(self, usage: &Usage, at: SystemTime) -> Option<PriceCalculation> {
        let mut request =
            PriceRequest::new(&self.settings.name, usage).with_provider_api_url(self.url).with_timestamp(at);
        if let Some(tier) = self.settings.body.get("service_tier").and_then(|tier| tier.as_str()) {
            request = request.with_price_context("service_tier", tier);
        }
        Calculator::bundled().calculate(&request).ok()
    }
}
