//! The HTTP client of models and MCP servers. It follows no redirect and never retries.

use std::{error::Error, net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Url};
use rustls_platform_verifier::BuilderVerifierExt;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

/// Makes builders of clients for `url`, which share one reading of the certificates.
pub(crate) fn builders(url: &Url) -> Result<impl Fn() -> ClientBuilder + use<>, Box<dyn Error>> {
    let is_https = url.scheme() == "https";
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build than aws-lc")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = rustls::ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    // Plain HTTP has to work on a machine with no certificates.
    let tls = match is_https {
        true => tls.with_platform_verifier()?,
        false => tls.with_root_certificates(rustls::RootCertStore::empty()),
    };
    let (tls, is_loopback) = (tls.with_no_client_auth(), is_loopback(url));
    Ok(move || {
        let builder = Client::builder()
            .tls_backend_preconfigured(tls.clone())
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_LIMIT);
        if is_loopback { builder.no_proxy() } else { builder }
    })
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub(crate) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
