//! A server at a URL, over streamable HTTP.

use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use reqwest::{Client, Url};
use rmcp::transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig};

use super::secrets::{Secrets, Setting};
use crate::{define::repeated, http_client, size::RESULT_BYTES};

/// The headers that the protocol sets, beside those that start with `mcp-`.
const RESERVED: [&str; 5] = ["accept", "content-length", "content-type", "last-event-id", "transfer-encoding"];

pub(super) fn check(url: &str, headers: &[(String, Setting)]) -> Result<(), (&'static str, String)> {
    parse(url).map_err(|fault| ("url", fault))?;
    let mut names = Vec::new();
    for (name, value) in headers {
        let given = if let Setting::Given(given) = value { given } else { "" };
        names.push(header(name, given).map_err(|fault| (value.header_key(), fault))?.0);
    }
    repeated(names.iter()).map_or(Ok(()), |twice| Err(("headers", format!("`{twice}` is set twice; remove one"))))
}

/// A transport that has sent nothing yet.
pub(super) fn transport(
    url: &str,
    headers: &[(String, Setting)],
    secrets: &mut Secrets,
) -> Result<StreamableHttpClientTransport<Client>, String> {
    let url = parse(url)?;
    secrets.add(url.query().unwrap_or_default());
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_sse_event_size(RESULT_BYTES)
        .max_json_response_size(RESULT_BYTES)
        // The runtime has its own cap on calls.
        .max_concurrent_requests(usize::MAX)
        // Only a request that was refused for its session, and so did not run, is sent again.
        .reinit_on_expired_session(true);
    for (name, setting) in headers {
        let text = secrets.read(setting)?;
        let (name, value) = header(name, &text)?;
        if name == AUTHORIZATION {
            secrets.add(&text);
        }
        config.custom_headers.insert(name, value);
    }
    Ok(StreamableHttpClientTransport::with_client(client(&url)?, config))
}

/// The URL is never quoted, since it may hold a key.
fn parse(url: &str) -> Result<Url, String> {
    match Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Some(_) => Err("`url` has a user name or password in it; remove that, and use `token_env`".into()),
        None => Err("`url` is not an http or https URL; write it like http://127.0.0.1:8000/mcp".into()),
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name = HeaderName::try_from(name).map_err(|_| "a header's name has only letters, digits and `-`")?;
    if RESERVED.contains(&name.as_str()) || name.as_str().starts_with("mcp-") {
        return Err(format!("Troupe sets the header `{name}` itself; remove it"));
    }
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| format!("the header `{name}` has a line break or control character; remove it"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// A client for requests to `url`. For HTTPS it reads the system's certificates.
fn client(url: &Url) -> Result<Client, String> {
    // A kept connection may close under a request. Only a TLS handshake costs enough to be worth that risk.
    let kept = if url.scheme() == "https" { usize::MAX } else { 0 };
    let client = http_client::builders(url).and_then(|builder| Ok(builder().pool_max_idle_per_host(kept).build()?));
    client.map_err(|error| http_client::root_cause(&*error))
}
